"""Dask collections, on a real cluster of worker processes on this machine."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
import tables
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from tables import NOISE, classify, fit, make_classes, make_mixed, make_table, rmse

import skrr
from skrr.cli.main import main

pytestmark = [pytest.mark.usefixtures("small_samples"), pytest.mark.xdist_group("cluster")]
X_NEW = make_table(4000, seed=999)[0]


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    # An idle worker may otherwise take over a partition, which would count as rows sent.
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        Client(cluster) as client,
    ):
        yield client


def error(model):
    return rmse(model.predict(X_NEW), tables.signal(X_NEW))


def bytes_sent(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def test_arrays_give_the_one_machine_quality_and_stay_on_the_workers(client):
    X = da.random.default_rng(0).uniform(-2, 2, (400_000, 4), chunks=(40_000, 4))
    y = tables.signal(X) + NOISE * 2**0.5 * da.sin(1e6 * X[:, 3])
    before = bytes_sent(client)
    model = fit(X, y)
    assert bytes_sent(client) - before < X.nbytes / 4
    assert model.model_.n_rows == 400_000
    assert error(model) < max(2 * error(fit(*client.gather(client.compute([X, y])))), 0.4 * NOISE)


def test_frames_with_text_weights_and_classes(client):
    X, y = make_mixed(12_000)
    frame = dd.from_pandas(
        X.assign(y=y, w=1.0 + (y > 0)).sort_values("alloy", ignore_index=True), 5
    )
    X_new, y_new = make_mixed(2000, seed=999)
    model = fit(frame[list(X)], frame["y"], frame["w"])
    assert rmse(model.predict(X_new), y_new) < 1.25 * NOISE
    assert_allclose(
        model.predict_interval(dd.from_pandas(X_new, 3)).compute(), model.predict_interval(X_new)
    )

    X, y, _ = make_classes(12_000)
    labels = np.append(np.array(list("abc"))[y[:-1]], "z")
    model = classify(da.from_array(X, (5000, 2)), labels)
    X_new, y_new, true = make_classes(4000, seed=999)
    assert model.classes_.tolist() == list("abcz")
    assert model.score(X_new, model.classes_[y_new]) > np.mean(true.argmax(axis=1) == y_new) - 0.04


def test_a_small_collection_gives_the_very_same_model(client, fitted):
    X, y = make_table()
    assert_array_equal(
        fit(da.from_array(X, 64), da.from_array(y, 50)).predict(X), fitted.predict(X)
    )


def test_predictions_are_lazy(client, fitted, classifier):
    def fail(block):
        raise AssertionError("this was computed")

    X = da.from_array(X_NEW, (1500, 3))
    assert fitted.predict(X.map_blocks(fail, meta=X._meta)).shape == (4000,)
    for method in (
        fitted.predict,
        fitted.predict_interval,
        classifier.predict,
        classifier.predict_proba,
    ):
        lazy, expected = method(X), method(X_NEW)
        assert lazy.shape == expected.shape
        assert_allclose(lazy.compute(), expected)
    with pytest.raises(ValueError, match="needs rows of 4 columns"):
        fitted.predict(X[:, :3])


def test_what_is_partitioned_otherwise_is_refused(client):
    X, y = make_mixed(100)
    with pytest.raises(ValueError, match="partitioned at the same rows"):
        fit(dd.from_pandas(X, chunksize=60), dd.from_pandas(X.assign(y=y), chunksize=70)["y"])
    with pytest.raises(ValueError, match="X has 100 rows"):
        fit(dd.from_pandas(X, 2), y[:90])


def test_the_command_uses_a_running_cluster(client, tmp_path):
    X, y = make_mixed(12_000)
    (tmp_path / "table").mkdir()
    for name, part in X.assign(y=y).groupby("alloy"):
        part.to_csv(tmp_path / "table" / f"{name}.csv", index=False, sep=";", decimal=",")
    before = bytes_sent(client)
    command = ["fit", str(tmp_path / "table"), "-t", "y", "-o", str(tmp_path / "model")]
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    assert bytes_sent(client) > before
    X_new, y_new = make_mixed(2000, seed=999)
    model = skrr.load(tmp_path / "model")
    assert (model.n_rows, rmse(model.predict(X_new), y_new) < 1.25 * NOISE) == (12_000, True)


def test_a_fit_survives_the_loss_of_a_worker(client, tmp_path):
    def read(block, block_id=None):
        # A block's second reading is in the pass over all rows, after the sampling.
        if block_id[0] == 3:
            with open(tmp_path / "readings", "a") as readings:
                readings.write("x")
            if (tmp_path / "readings").read_text() == "xx":
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    X, y = make_table(40_000)
    fragile = da.from_array(X, (5000, 4)).map_blocks(read, meta=X[:0])
    assert error(fit(fragile, y)) < 0.5 * NOISE
    assert len((tmp_path / "readings").read_text()) >= 3
