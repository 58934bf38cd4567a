"""Where the sums of the fit in progress run: on some threads, or on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from skrr.model.threads import Threads, open_threads
from skrr.rows.devices import Place, open_device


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
    with open_threads() as threads:
        token = _current.set(Engine(threads, place))
        try:
            yield
        finally:
            _current.reset(token)
