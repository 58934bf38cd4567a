"""Work on blocks of rows on several threads.

The work is thousands of small products, which BLAS's own threads slow down, badly so beside other
work. So BLAS gets one thread, and as many as it had take a block each. Results come back in a
fixed order, so nothing depends on their number.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

_In = TypeVar("_In")
_Out = TypeVar("_Out")
# More items than this under way would cost memory, and the reading could not keep up anyway.
_MOST_AHEAD = 8


@dataclass(frozen=True)
class Threads:
    pool: ThreadPoolExecutor | None = None
    count: int = 1

    def each(self, function: Callable[[_In], _Out], items: Sequence[_In]) -> list[_Out]:
        """Map over items that are at hand.

        Waking a thread takes about as long as a small block. So this thread works too, and each
        takes the next item as it comes free.
        """
        if self.pool is None or len(items) < 2:
            return list(map(function, items))
        waiting, results = deque(enumerate(items)), {}

        def work() -> None:
            try:
                while turn := _next_turn(waiting):
                    results[turn[0]] = function(turn[1])
            finally:
                waiting.clear()  # after an error or an interrupt, the others stop too

        helpers = [self.pool.submit(work) for _ in range(min(self.count, len(items)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[at] for at in range(len(items))]

    def streaming(self, function: Callable[[_In], _Out], items: Iterable[_In]) -> Iterator[_Out]:
        """Map in order as items arrive, with few enough under way that memory stays bounded."""
        if self.pool is None:
            yield from map(function, items)
            return
        running: deque[Future[_Out]] = deque()
        for item in items:
            running.append(self.pool.submit(function, item))
            if len(running) > min(self.count, _MOST_AHEAD):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _next_turn(waiting: deque[_In]) -> _In | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@contextmanager
def open_threads() -> Iterator[Threads]:
    """Yield as many threads as BLAS was allowed, and hold BLAS to one meanwhile."""
    with _held_for_the_process() as (libraries, count):
        # MKL and OpenMP keep a limit for each thread, so each sets its own as well.
        hold = partial(libraries.limit, limits=1)
        with hold(), ThreadPoolExecutor(count, "skrr", hold) as pool:
            yield Threads(pool if count > 1 else None, count)


@cache
def _blas(with_scipy: bool) -> Any:
    """Find the BLAS libraries, slowly. SciPy brings its own, so its import calls for a new look."""
    return ThreadpoolController().select(user_api="blas")


def _allowed_threads(libraries: Any) -> int:
    # Some packages bring a BLAS that is built without threads, which is no limit of the user's.
    threaded = (each for each in libraries.info() if each.get("threading_layer") != "disabled")
    if counts := [each["num_threads"] for each in threaded]:
        return int(min(counts))
    # threadpoolctl does not see Apple's Accelerate. joblib limits its workers by these variables.
    limits = (os.environ.get(name, "") for name in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"))
    return min([os.cpu_count() or 1, *(int(limit) for limit in limits if limit.isdecimal())])


def _on_a_passing_thread(function: Callable[[], _Out]) -> _Out:
    """threadpoolctl lets only one living thread change OpenBLAS's limit, and ignores the others."""
    with ThreadPoolExecutor(1) as passing:
        return passing.submit(function).result()


_lock, _running, _allowed = Lock(), 0, 1
_libraries: Any = None
_limit: Any = None


@contextmanager
def _held_for_the_process() -> Iterator[tuple[Any, int]]:
    """OpenBLAS has one limit for all threads, so only the last of overlapping callers lifts it."""
    global _running, _allowed, _libraries, _limit
    with _lock:
        if not _running:
            _libraries = _blas("scipy.linalg" in sys.modules)
            _allowed = _allowed_threads(_libraries)
            is_held = all(each["num_threads"] == 1 for each in _libraries.info())
            _limit = None if is_held else _on_a_passing_thread(partial(_libraries.limit, limits=1))
        _running += 1
        threads = max(1, _allowed // _running)
    try:
        yield _libraries, threads
    finally:
        with _lock:
            _running -= 1
            if not _running and _limit is not None:
                _on_a_passing_thread(_limit.restore_original_limits)
