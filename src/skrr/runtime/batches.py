"""Apply a function to all the rows of a table, a block at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import chain
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats

# Values in one block: few enough to stay in the processor's cache, or many enough to outlast a
# thread's turns at Python's lock. Threads repay their start from this many values in all.
_BLOCK_VALUES, _THREADED_BLOCK_VALUES, _LEAST_THREADED_VALUES = 2**17, 2**18, 2**22
_BUFFER = 512


def map_blocks(
    function: Callable[[Floats, int], Any],
    reader: Callable[[int], Callable[[int], Floats]],
    count: int,
    width: int,
    may_thread: bool,
    tiled: int = 0,
) -> Any:
    """Join the results for `count` rows, each of `width` values, and `tiled` that are not held.

    `function` takes a block and its first row's number. `reader(step)(start)` gives that block.
    """
    # Where NumPy alone is installed, nothing can hold back BLAS's threads, so those do the work.
    many = count * (width + tiled) >= _LEAST_THREADED_VALUES
    threaded = may_thread and many and find_spec("threadpoolctl")
    step = max(64, (_THREADED_BLOCK_VALUES if threaded else _BLOCK_VALUES) // width)
    step = min(step, max(64, _LEAST_THREADED_VALUES // 4 // (tiled or 1)))
    read = reader(step)
    if count <= min(step, _BUFFER):
        return function(read(0), 0)

    def of_block(block: tuple[Floats, int]) -> Any:
        with short_buffers():
            return function(*block)

    blocks = ((read(start), start) for start in range(0, count, step))
    if not threaded:
        return _joined(map(of_block, blocks), count)
    from skrr.runtime.threads import open_threads

    with open_threads() as threads:
        return _joined(threads.streaming(of_block, blocks), count)


@contextmanager
def short_buffers() -> Iterator[None]:
    """NumPy copies a broadcast array whose rows are shorter than its buffer, at twice the cost."""
    with np.errstate():  # which restores the size
        np.setbufsize(_BUFFER)
        yield


def map_rows(function: Callable[[Floats], Any], values: Floats, width: int) -> Any:
    """The same for rows that are at hand, on this thread."""

    def reader(step: int) -> Callable[[int], Floats]:
        return lambda start: values[start : start + step]

    return map_blocks(lambda block, _: function(block), reader, len(values), width, False)


def _joined(parts: Iterable[Any], count: int) -> Any:
    """Concatenate without holding all the parts beside the result."""
    parts, start = iter(parts), 0
    first = next(parts)
    results = np.empty((count, *first.shape[1:]), first.dtype)
    for part in chain([first], parts):
        results[start : start + len(part)] = part
        start += len(part)
    return results
