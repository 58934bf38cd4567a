"""Where sums run during a fit: on some threads, or on a GPU.

A fit is thousands of small products, which BLAS's own threads slow down, badly so beside other
work. So BLAS gets one thread, and as many as it had take a block each. Results are added in a
fixed order, so the model does not depend on their number.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from skrr.model.arrays import Array, Floats

_In = TypeVar("_In")
_Out = TypeVar("_Out")
Place = Callable[[Floats], Array]  # copies an array to a device
# More batches than this under way would cost memory, and the reading could not keep up anyway.
_MOST_AHEAD = 8
_KEPT_BYTES = 30 * 2**20


@dataclass(frozen=True)
class Engine:
    pool: ThreadPoolExecutor | None = None
    threads: int = 1
    place: Place | None = None  # None leaves arrays in NumPy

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

        helpers = [self.pool.submit(work) for _ in range(min(self.threads, len(items)) - 1)]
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
            if len(running) > min(self.threads, _MOST_AHEAD):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _next_turn(waiting: deque[_In]) -> _In | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


_SERIAL = Engine()
# The pool's own threads see the serial engine, so work that they split cannot wait on itself.
_current: ContextVar[Engine] = ContextVar("engine", default=_SERIAL)
current_engine = _current.get


@contextmanager
def computing(device: str = "cpu") -> Iterator[None]:
    """Run this thread's sums on the device, or on as many threads as BLAS was allowed."""
    place = open_device(device)
    # glibc hands freed memory back to the system unless it has seen larger blocks freed. Without
    # this one, which is never touched, page faults take a quarter of each pass.
    np.empty(_KEPT_BYTES, np.uint8)
    with _one_blas_thread() as threads, ThreadPoolExecutor(threads, "skrr") as pool:
        token = _current.set(Engine(pool if threads > 1 else None, threads, place))
        try:
            yield
        finally:
            _current.reset(token)


def open_device(device: str) -> Place | None:
    """Return a function that copies to the device, or None for the CPU."""
    if not (isinstance(device, str) and re.fullmatch(r"cpu|cuda(:\d+)?", device)):
        raise ValueError(f"device must be 'cpu', 'cuda' or such as 'cuda:1', not {device!r}")
    return None if device == "cpu" else _open_cuda(device)


def _open_cuda(device: str) -> Place:
    index, faults = int(device.partition(":")[2] or 0), []
    for name, opener in (("torch", _open_torch), ("cupy", _open_cupy)):
        if find_spec(name):
            count, place = opener(import_module(name), index)
            if index < count:
                return place
            faults.append(f"{name} finds {count} GPU{'s' * (count != 1)}")
    fault = (
        " and ".join(faults)
        or "neither PyTorch nor CuPy is installed (skrr's extra [gpu] brings PyTorch)"
    )
    raise ValueError(f"device {device!r} is not there: {fault}")


def _open_torch(torch: Any, index: int) -> tuple[int, Place]:
    return torch.cuda.device_count(), lambda array: torch.asarray(
        np.array(array), device=f"cuda:{index}"
    )


def _open_cupy(cupy: Any, index: int) -> tuple[int, Place]:
    count = cupy.cuda.runtime.getDeviceCount() if cupy.cuda.is_available() else 0
    if index < count:
        cupy.cuda.Device(index).use()
    return count, cupy.asarray


_controller = cache(lambda: ThreadpoolController().select(user_api="blas"))
_lock, _limit = Lock(), ExitStack()
_running, _allowed = 0, 1


@contextmanager
def _one_blas_thread() -> Iterator[int]:
    # The limit is the whole process's, so only the last of several concurrent fits lifts it.
    global _running, _allowed
    with _lock:
        if not _running:
            _allowed = min((each["num_threads"] for each in _controller().info()), default=1)
            _limit.enter_context(_controller().limit(limits=1))
        _running += 1
        threads = max(1, _allowed // _running)
    try:
        yield threads
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limit.close()
