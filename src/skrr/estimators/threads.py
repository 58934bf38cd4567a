"""Keep BLAS on one thread during a fit.

A fit is thousands of small products. Threads slow those down, collapse beside other work, and
would make the model depend on the number of cores.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock = Lock()
_limit = ExitStack()
_running = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    # The limit is the whole process's, so only the last of several concurrent fits lifts it.
    global _running
    with _lock:
        if not _running:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limit.close()
