"""What a fit or a prediction borrows from the process: threads, a device, memory and modules."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import formulas
import numpy as np
import pytest
from numpy.testing import assert_allclose
from tables import fit, make_table
from threadpoolctl import ThreadpoolController

import skrr
from skrr.data.rows import devices, engine
from skrr.runtime import threads


def blas():
    return ThreadpoolController().select(user_api="blas")


def limits():
    return {each["num_threads"] for each in blas().info()}


@pytest.fixture
def three_threads():
    """Start BLAS on three threads, and leave any thread free to change that."""
    if not limits():
        pytest.skip("threadpoolctl does not see this BLAS")
    before = blas().limit(limits=3)
    with blas().limit():
        assert limits() == {3}
    yield
    with before:  # whose end restores the limits
        pass


def test_a_fit_restores_the_thread_limits(three_threads):
    with engine.computing():
        assert limits() == {1}
    fit(*make_table(30))
    assert limits() == {3}


def overlap(read):
    """Return what `read` gives in the second of two fits once the first has ended, then on both."""
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        fits = {first: engine.computing(), second: engine.computing()}
        for pool, context in fits.items():
            pool.submit(context.__enter__).result()
        first.submit(fits[first].__exit__, None, None, None).result()
        during = second.submit(read).result()
        second.submit(fits[second].__exit__, None, None, None).result()
        return during, [pool.submit(read).result() for pool in fits]


def test_the_last_of_overlapping_fits_restores_the_limits(three_threads):
    assert overlap(limits) == ({1}, [{3}, {3}])
    assert limits() == {3}


class PerThreadBlas(threading.local):
    """One library's controller, with a limit for each thread as MKL has."""

    user_api, prefix, filepath, num_threads = "blas", "mkl", "mkl", 4

    def info(self, *_, **__):
        return {"user_api": "blas", "prefix": "mkl", "num_threads": self.num_threads}

    def set_num_threads(self, count):
        self.num_threads = count


def pretend(monkeypatch, *libraries):
    controller = blas()
    controller.lib_controllers = list(libraries)
    monkeypatch.setattr(threads, "_blas", lambda with_scipy: controller)


def test_a_limit_for_each_thread_is_held_and_restored_on_each(monkeypatch):
    pretend(monkeypatch, library := PerThreadBlas())
    assert overlap(lambda: library.num_threads) == (1, [4, 4])
    with threads.open_threads() as opened:
        assert opened.pool.submit(lambda: library.num_threads).result() == 1


@pytest.mark.parametrize(
    ("variables", "count"),
    [({}, 6), ({"OMP_NUM_THREADS": "2"}, 2), ({"VECLIB_MAXIMUM_THREADS": "3"}, 3)],
)
def test_a_blas_that_threadpoolctl_does_not_see_leaves_all_cores(variables, count, monkeypatch):
    pretend(monkeypatch)
    monkeypatch.setattr(os, "cpu_count", lambda: 6)
    monkeypatch.setattr(os, "environ", variables)
    with threads.open_threads() as opened:
        assert opened.count == count


def test_cupys_current_device_is_set_for_the_fit_alone(monkeypatch):
    current = [0]

    @contextmanager
    def device(index):
        current.append(index)
        try:
            yield
        finally:
            current.pop()

    runtime = SimpleNamespace(getDeviceCount=lambda: 2)
    cuda = SimpleNamespace(is_available=lambda: True, runtime=runtime, Device=device)
    cupy = SimpleNamespace(
        cuda=cuda, asarray=lambda array: current[-1], __spec__=ModuleSpec("cupy", None)
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert devices.open_device("cuda:1")(np.zeros(1)) == 1
    assert current == [0]
    with engine.computing("cuda:1"):
        assert current[-1] == 1
    assert current == [0]


def run(program, *options, folder, **more):
    command = [sys.executable, *options, "-c", program]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True, **more).stdout


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_large_batch_is_predicted_where_only_numpy_is_installed(tmp_path):
    fitted = formulas.regression()
    for package in (np, skrr):
        (tmp_path / package.__name__).symlink_to(Path(package.__file__).parent)
    skrr.save(fitted, tmp_path / "model")
    np.save(tmp_path / "X.npy", X := formulas.make_rows(300_000))
    program = """if True:
        import importlib.util, numpy, skrr
        assert not importlib.util.find_spec("threadpoolctl")
        numpy.save("y.npy", skrr.load("model").predict(numpy.load("X.npy")))
    """
    run(program, "-S", "-E", folder=tmp_path)
    assert_allclose(np.load(tmp_path / "y.npy"), fitted.predict(X), atol=1e-9)


def test_only_a_fit_allocates_the_block_that_tunes_malloc(tmp_path):
    skrr.save(formulas.regression(), tmp_path / "model")
    program = f"""if True:
        import sys, tracemalloc, numpy, skrr, threadpoolctl
        X = numpy.zeros((300_000, 5))
        tracemalloc.start()
        skrr.load({str(tmp_path / "model")!r}).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
        print("skrr.runtime.threads" in sys.modules, peak > 30 * 2**20)
        from skrr.data.rows.engine import computing
        with computing():
            print(tracemalloc.get_traced_memory()[1] > 30 * 2**20)
    """
    printed = run(program, folder=None, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert printed.split() == [b"True", b"False", b"True"]


def test_a_blas_that_was_built_without_threads_sets_no_limit():
    serial = {"num_threads": 1, "threading_layer": "disabled"}
    usual = {"num_threads": 6, "threading_layer": "pthreads"}
    assert threads._allowed_threads(SimpleNamespace(info=lambda: [usual, serial])) == 6
    assert (
        threads._allowed_threads(SimpleNamespace(info=lambda: [usual, usual | {"num_threads": 2}]))
        == 2
    )


def test_a_stage_within_a_fit_has_all_the_fits_threads(three_threads):
    with engine.computing(), engine.computing():
        assert engine.current_engine().threads.count == 3
