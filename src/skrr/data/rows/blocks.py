"""What a source of rows offers, and helpers for the functions that are applied to its blocks.

A block is a tuple of arrays with the same number of rows, from any library that follows the
array API. Sums come back as NumPy arrays, so only small results ever leave a device.
"""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device, is_cupy_array, is_torch_array, to_device

from skrr.runtime.arrays import Array, Floats

Block: TypeAlias = tuple[Array, ...]
BlockFunction: TypeAlias = Callable[..., Block]
Combine: TypeAlias = Callable[[Iterable[Block]], tuple[Floats, ...]]


class Rows(Protocol):
    """Functions get a block's arrays as their arguments."""

    def sum(self, function: BlockFunction, combine: Combine = ...) -> tuple[Floats, ...]:
        """Add up each of the function's results over all blocks, or else `combine` them."""


def add_up(results: Iterable[Block]) -> tuple[Floats, ...]:
    """Add results in the order given, and in double precision. An empty one counts as 0."""
    totals: tuple[Floats, ...] = ()
    for result in filter(len, results):
        parts = tuple(map(_to_host, result))
        totals = tuple(map(np.add, totals, parts)) if totals else parts
    return totals


def join_up(results: Iterable[Block]) -> tuple[Floats, ...]:
    """Concatenate small results in the order given."""
    by_place = zip(*filter(len, results), strict=True)
    return tuple(np.concatenate(list(map(_to_host, parts))) for parts in by_place)


def namespace(array: Array) -> Array:
    """Return the array API functions for this array."""
    # NumPy follows the standard by itself, and the look-up would show in the time of small fits.
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def beside(values: Floats, array: Array, dtype: Array = None) -> Array:
    """Return small NumPy values with the library, device and precision of a block's array."""
    dtype = array.dtype if dtype is None else dtype
    if isinstance(array, np.ndarray):
        return np.asarray(values, dtype=dtype)
    # PyTorch takes neither a read-only array nor one that runs backward.
    return namespace(array).asarray(np.array(values), dtype=dtype, device=device(array))


def _to_host(array: Array) -> Floats:
    if not isinstance(array, np.ndarray | np.generic):
        on_gpu_library = is_torch_array(array) or is_cupy_array(array)
        array = to_device(array, "cpu") if on_gpu_library else np.from_dlpack(array, device="cpu")
    return np.asarray(array, dtype=np.float64)
