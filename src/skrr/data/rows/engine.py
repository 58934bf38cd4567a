"""Where the sums of the fit in progress run: on some threads, or on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache

import numpy as np

from skrr.data.rows.devices import Place, made_current, open_device
from skrr.runtime.batches import short_buffers
from skrr.runtime.threads import Threads, open_threads


@dataclass(frozen=True)
class Engine:
    threads: Threads
    place: Place | None = None  # None leaves arrays in NumPy


_SERIAL = Engine(Threads())
# The pool's own threads see the serial engine, so work that they split cannot wait on itself.
_current: ContextVar[Engine] = ContextVar("engine", default=_SERIAL)
current_engine = _current.get


@contextmanager
def computing(device: str = "cpu") -> Iterator[None]:
    """Run this thread's sums on the device, or on as many threads as BLAS was allowed."""
    place = open_device(device)
    _keep_freed_memory()
    # A fit that turns to a device keeps its threads, and is no rival to itself for them.
    outer = _current.get()
    opened = open_threads() if outer is _SERIAL else nullcontext(outer.threads)
    with made_current(place), short_buffers(), opened as threads:
        token = _current.set(Engine(threads, place))
        try:
            yield
        finally:
            _current.reset(token)


@cache
def _keep_freed_memory() -> None:
    # glibc hands freed memory back to the system until it has seen a larger block freed. Without
    # this one, which is never touched, page faults take a quarter of each pass over the rows.
    np.empty(30 * 2**20, np.uint8)
