"""More rows than the search takes: in memory, from files, on threads and on devices."""

import io
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import array_api_strict
import formulas
import numpy as np
import pandas as pd
import pytest
import tables
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from tables import classify, fit, make_classes, make_mixed, make_table, rmse
from threadpoolctl import threadpool_limits

import skrr
from skrr.cli.main import main
from skrr.data.files import delimited, parquet
from skrr.data.files.drawing import draw_rows
from skrr.data.files.sources import Source
from skrr.data.rows import devices, engine, streamed
from skrr.data.rows.memory import MemoryRows
from skrr.fit import pipeline
from skrr.fit.surveying import survey
from skrr.runtime.threads import Threads

pytestmark = pytest.mark.usefixtures("small_samples")
X_NEW = make_table(4000, seed=999)[0]


@pytest.fixture
def unrefined(monkeypatch):
    """Each model as it was found on the sample."""
    models = []
    monkeypatch.setattr(
        pipeline, "survey", lambda fit, *rest: models.append(fit.model) or survey(fit, *rest)
    )
    return models


def test_rows_beyond_the_sample_make_a_regression_better(unrefined):
    # Least squares on all the rows cannot fit those rows worse than weights found on some of them.
    X, y = make_table(100_000, noise=0.3)
    model = fit(X, y)
    before, after = (rmse(each.predict(X).ravel(), y) for each in (*unrefined, model))
    assert after < before
    assert model.model_.n_rows == 100_000
    assert model.with_centers(model.n_centers_).model_ is model.model_


@pytest.mark.parametrize("count", [2, 3])
def test_rows_beyond_the_sample_make_a_classifier_better(count, unrefined):
    X, y, _ = make_classes(60_000, count)
    model = classify(X, y)
    before, after = (log_loss(y, each.predict_proba(X)) for each in (*unrefined, model))
    assert after < before


def test_weights_a_rare_class_and_a_wild_target_beyond_the_sample():
    X, y = make_table(50_000)
    spoiled = np.arange(50_000) % 4 == 0
    y = np.where(spoiled, y + 2, y)
    y[-1] = 1e12
    model = fit(X, np.column_stack([y, 0 * y]), np.where(spoiled, np.arange(50_000) % 8 * 1e-7, 1))
    assert rmse(model.predict(X_NEW), np.outer(tables.signal(X_NEW), [1, 0])) < 0.02
    labels = np.append(np.where(y[:-1] > 0, "a", "b"), "c")
    assert classify(X, labels, max_centers=4).predict_proba(X_NEW).mean(axis=0)[2] < 1e-3


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK", 2**16)
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 10_000)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("form", ["csv", "parquet", "folder"])
def test_a_sorted_file_is_as_good_as_a_shuffled_one(form, tmp_path, capfd):
    X, y = make_mixed(20_000)
    table = X.assign(y=y).sort_values(["alloy", "y"])  # so "tin" first appears late
    path = tmp_path / "table"
    if form == "folder":
        table.to_parquet(path, partition_cols=["alloy"], index=False)
    else:
        getattr(table, f"to_{form}")(path, index=False)
    assert main(["fit", str(path), "-t", "y", "-o", str(tmp_path / "model")]) == 0
    assert "20,000" in capfd.readouterr().out
    X_new, y_new = make_mixed(4000, seed=999)
    model = skrr.load(tmp_path / "model")
    assert rmse(model.predict(X_new), y_new) < 1.04 * tables.NOISE

    assert main(["predict", str(tmp_path / "model"), str(path), "--id", "serial"]) == 0
    found = pd.read_csv(io.StringIO(capfd.readouterr().out))
    assert list(found["serial"]) == list(table["serial"])
    assert_allclose(found["prediction"], model.predict(table), atol=1e-9)


@pytest.mark.usefixtures("small_batches")
def test_a_file_of_classes_whose_last_row_has_its_own(tmp_path):
    X, y, _ = make_classes(20_000)
    pd.DataFrame(X).add_prefix("x").assign(y=np.append(y[:-1], 7)).to_csv(
        tmp_path / "t", index=False
    )
    assert (
        main(
            [
                "fit",
                str(tmp_path / "t"),
                "-t",
                "y",
                "--task",
                "classification",
                "-o",
                str(tmp_path / "m"),
            ]
        )
        == 0
    )
    model, (X_new, y_new, true) = skrr.load(tmp_path / "m"), make_classes(4000, seed=999)
    assert model.classes.tolist() == [0, 1, 2, 7]
    assert np.mean(model.predict(X_new) == y_new) > np.mean(true.argmax(axis=1) == y_new) - 0.015


@pytest.mark.usefixtures("small_batches")
def test_the_sample_is_uniform_and_a_late_fault_spares_the_old_model(tmp_path, capfd):
    path, model = tmp_path / "table.csv", tmp_path / "model"
    path.write_text("x,y\n" + "".join(f"{row},{row / 7}\n" for row in range(100_000)))
    drawn = draw_rows(Source(path).batches(), "y", np.random.default_rng(0))
    sample = drawn.table()
    assert (drawn.count, len(sample)) == (100_000, 2500)
    assert_array_equal(sample.origins[:, 1], sample.numbers(0) + 2)
    assert_allclose(np.histogram(sample.numbers(0), 5)[0], 500, atol=70)

    model.write_text("old")
    path.write_text(path.read_text() + "oops,1\n")
    assert main(["fit", str(path), "-t", "y", "-o", str(model), "--max-centers", "2"]) == 1
    assert "row 100002: column 'x' holds 'oops'" in capfd.readouterr().err
    assert model.read_text() == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_an_interrupted_fit_leaves_the_old_model_whole(tmp_path):
    (tmp_path / "model").write_text("old")
    command = [sys.executable, "-m", "skrr", "fit", "-", "-t", "y", "-o", tmp_path / "model"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"x,y\n" + b"1,2\n" * 100_000)  # returns once the command is reading
        process.send_signal(signal.SIGINT)
        assert b"interrupted" in process.communicate()[1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_threads_share_the_work_and_do_not_change_the_model():
    def where(values):
        time.sleep(0.01)
        names.add(threading.current_thread().name)
        return (values.sum(),)

    X, y = make_table(20_000)
    predictions = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            predictions.append(fit(X, y, max_centers=10).predict(X_NEW))
            with engine.computing():
                names = set()
                assert MemoryRows.of(np.ones(20_000)).sum(where) == (20_000,)
                assert len(names) == threads
    assert_allclose(*predictions, atol=1e-12)


def strict_device():
    device = array_api_strict.Device("device1")
    return lambda array: array_api_strict.asarray(array, device=device)


def torch_on_the_cpu():
    torch = pytest.importorskip("torch")
    return lambda array: torch.asarray(np.array(array))


def gpu_through(name):
    count, place = getattr(devices, f"_open_{name}")(pytest.importorskip(name), 0)
    if not count:
        pytest.skip(f"{name} finds no GPU")
    return place


def torch_on_a_gpu():
    return gpu_through("torch")


def cupy_on_a_gpu():
    return gpu_through("cupy")


@pytest.mark.parametrize("opener", [strict_device, torch_on_the_cpu, torch_on_a_gpu, cupy_on_a_gpu])
def test_a_device_gives_the_same_quality(opener, monkeypatch):
    place, placed = opener(), []
    monkeypatch.setattr(
        devices,
        "_open_cuda",
        lambda device: lambda array: placed.append(len(array)) or place(array),
    )
    for rows in (10_000,):
        X, y = make_table(rows)
        model = fit(X, y, device="cuda")
        assert rmse(model.predict(X_NEW), tables.signal(X_NEW)) < 1.3 * rmse(
            fit(X, y).predict(X_NEW), tables.signal(X_NEW)
        )
        assert max(placed) >= rows
        X, y, _ = make_classes(rows)
        found, expected = (
            classify(X, y, device=each).predict_proba(X_NEW) for each in ("cuda", "cpu")
        )
        assert np.abs(found - expected).mean() < 0.015
    placed.clear()
    assert (
        skrr.SeparabilitySelector(3, device="cuda")
        .fit(*make_table(400, 12))
        .get_support()[:3]
        .all()
    )
    assert placed


@pytest.mark.parametrize(
    "kind", [skrr.SparseKernelRidge, skrr.SparseKernelClassifier, skrr.SeparabilitySelector]
)
def test_a_gpu_that_is_not_there_is_refused(kind):
    X, y, _ = make_classes(50)
    cause = "finds" if find_spec("torch") or find_spec("cupy") else "neither PyTorch nor CuPy"
    with pytest.raises(ValueError, match=f"'cuda:99' is not there.*{cause}"):
        kind(device="cuda:99").fit(X, y)
    with pytest.raises(ValueError, match="device must be"):
        kind(device="gpu").fit(X, y)


def test_a_large_batch_gives_what_its_pieces_do_on_any_threads(mixed, classifier):
    frame, rows = make_mixed(150_000)[0], make_classes(150_000)[0]
    for method, X in ((mixed.predict_interval, frame), (classifier.predict_proba, rows)):
        pieces = np.concatenate([method(X[at : at + 10_000]) for at in range(0, len(X), 10_000)])
        for threads in (1, 2):
            with threadpool_limits(threads):
                assert_allclose(method(X), pieces, atol=1e-11)
    rows[140_000, 0] = np.inf
    with pytest.raises(ValueError, match="infinite value in row 140000"):
        classifier.predict(rows)


def test_an_error_on_one_thread_reaches_the_caller_and_stops_the_rest():
    def work(item):
        done.append(item)
        time.sleep(0.005)
        return 1 / (item - 3)

    done = []
    with ThreadPoolExecutor(2) as pool, pytest.raises(ZeroDivisionError):
        Threads(pool, 2).each(work, range(1000))
    assert len(done) < 1000


@pytest.mark.parametrize(("room", "readings"), [(10**6, 1), (1000, 3)])
def test_a_device_keeps_the_rows_that_it_has_room_for(room, readings, monkeypatch):
    monkeypatch.setattr(devices, "_open_cuda", lambda device: strict_device())
    monkeypatch.setattr(streamed, "_MOST_RESIDENT_BYTES", room)
    batches, read = np.arange(500.0).reshape(5, 100), []
    rows = streamed.StreamedRows(lambda: read.append(1) or batches, lambda batch: (batch,))
    with engine.computing("cuda"):
        for factor in (1, 2, 3):
            found = rows.sum(lambda values, factor=factor: (factor * values @ values,))
            assert found == factor * np.sum(batches**2)
    assert len(read) == readings


def test_a_fit_after_a_large_prediction_still_holds_every_blas_to_one_thread(tmp_path):
    skrr.save(formulas.regression(), tmp_path / "model")
    program = """if True:
        import sys, numpy, skrr, threadpoolctl
        skrr.load(sys.argv[1]).predict(numpy.zeros((300_000, 5)))
        import scipy.linalg
        from skrr.data.rows.engine import computing
        with threadpoolctl.threadpool_limits(2), computing():
            print({each["num_threads"] for each in threadpoolctl.threadpool_info()})
    """
    command = [sys.executable, "-c", program, tmp_path / "model"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "{1}\n"


@pytest.mark.usefixtures("small_samples")
def test_a_budget_that_leaves_a_sampled_table_a_constant():
    X, y = make_table(6000)
    assert_allclose(fit(X, y, max_bytes=8).predict(X), y.mean(), atol=0.01)
