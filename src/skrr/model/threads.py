"""Work on blocks of rows on several threads.

The work is thousands of small products, which BLAS's own threads slow down, badly so beside other
work. So BLAS gets one thread, and as many as it had take a block each. Results come back in a
fixed order, so nothing depends on their number.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

_In = TypeVar("_In")
_Out = TypeVar("_Out")
# More items than this under way would cost memory, and the reading could not keep up anyway.
_MOST_AHEAD = 8

# glibc hands freed memory back to the system until it has seen a larger block freed. Without this
# one, which is never touched, page faults take a quarter of each pass over the rows.
np.empty(30 * 2**20, np.uint8)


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
    with _one_blas_thread() as count, ThreadPoolExecutor(count, "skrr") as pool:
        yield Threads(pool if count > 1 else None, count)


@cache
def _blas(with_scipy: bool) -> Any:
    """Find the BLAS libraries, slowly. SciPy brings its own, so its import calls for a new look."""
    return ThreadpoolController().select(user_api="blas")


_lock, _limit = Lock(), ExitStack()
_running, _allowed = 0, 1


@contextmanager
def _one_blas_thread() -> Iterator[int]:
    # The limit is the whole process's, so only the last of several concurrent callers lifts it.
    global _running, _allowed
    with _lock:
        if not _running:
            libraries = _blas("scipy.linalg" in sys.modules)
            _allowed = min((each["num_threads"] for each in libraries.info()), default=1)
            _limit.enter_context(libraries.limit(limits=1))
        _running += 1
        threads = max(1, _allowed // _running)
    try:
        yield threads
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limit.close()
