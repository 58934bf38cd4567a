"""Dask frames whose rows move, or come from Parquet: on threads, and on a cluster."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose
from tables import NOISE, classify, fit, make_table, rmse, signal

pytestmark = [pytest.mark.usefixtures("small_samples"), pytest.mark.xdist_group("dask")]
NAMES = list("abcd")
X, Y = make_table(6000)
RNG = np.random.default_rng(1)
SPOILED = RNG.random(6000) < 0.3
TABLE = pd.DataFrame(X, columns=NAMES).assign(
    y=Y + 5 * SPOILED, w=1.0 - SPOILED, key=RNG.integers(300, size=6000)
)
MOVES = {
    "merge": lambda frame: frame.merge(
        dd.from_pandas(pd.DataFrame({"key": range(300), "more": 1}), 4), on="key", broadcast=False
    ),
    "shuffle": lambda frame: frame.shuffle("key"),
    "set_index": lambda frame: frame.set_index("key"),
    # Dask's own shuffles may repeat their order by chance. This never does.
    "unseeded": lambda frame: frame.map_partitions(lambda part: part.sample(frac=1)),
}


@pytest.fixture(scope="module", params=["threads", "cluster"])
def scheduler(request):
    if request.param == "threads":
        with dask.config.set(scheduler="threads"):
            yield
        return
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1"}
    with Client(**options, dashboard_address="127.0.0.1:0"):
        yield


def check(frame, names=NAMES, rows=TABLE):
    model = fit(frame[names], frame["y"], frame["w"], max_centers=20)
    assert rmse(model.predict(rows[names]), signal(X)) < 2 * NOISE
    expected = model.score(rows[names], rows["y"], rows["w"])
    assert model.score(frame[names], frame["y"], frame["w"]) == pytest.approx(expected)
    return model


@pytest.mark.parametrize("move", MOVES)
def test_rows_that_move_keep_their_targets_and_weights(move, scheduler):
    frame = MOVES[move](dd.from_pandas(TABLE, 6))
    model = check(frame)
    recut = frame["y"].repartition(npartitions=2)
    assert model.score(frame[NAMES], recut) == pytest.approx(model.score(TABLE[NAMES], TABLE["y"]))


@pytest.mark.parametrize("partition_on", [None, ["site"], ["site", "year"]])
def test_a_folder_of_parquet(partition_on, scheduler, tmp_path):
    rows = TABLE.assign(site=np.where(X[:, 0] > 0, "north", "south"), year=2020 + TABLE["key"] % 2)
    dd.from_pandas(rows, 4).to_parquet(tmp_path, partition_on=partition_on)
    frame, names = dd.read_parquet(tmp_path), [*NAMES, "site", "year"]
    model = check(frame, names, rows)
    whole = frame.compute()
    assert_allclose(model.predict(frame[names]).compute(), model.predict(whole[names]), atol=1e-9)
    assert_allclose(model.predict(frame).compute(), model.predict(whole[names]), atol=1e-9)
    classifier = classify(frame[NAMES], frame["site"], max_centers=4)
    assert classifier.score(frame[NAMES], frame["site"]) > 0.9


@pytest.mark.parametrize("chunks", [1000, 700, (0, 6000, 0), None])
def test_arrays_are_scored_however_the_targets_are_cut(chunks, fitted, classifier):
    def lazy(values):
        return values if chunks is None else da.from_array(values, (chunks,))

    rows, weights, labels = da.from_array(X, (1000, 3)), 1.0 + SPOILED, (Y > 0).astype(int)
    assert fitted.score(rows, lazy(Y), lazy(weights)) == pytest.approx(fitted.score(X, Y, weights))
    assert classifier.score(rows, lazy(labels)) == classifier.score(X, labels)
