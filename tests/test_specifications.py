"""A fit keeps within a largest error, and rises or falls with the columns that it is told to."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skrr
from skrr.cli.main import main


def make(n_rows, function, noise, width=2):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (n_rows, width))
    return X, function(*X.T) + noise * rng.normal(size=n_rows)


def smooth(a, b):
    return np.exp(2 * a) * np.cos(2 * b) + np.sqrt(1 + a * b) + np.sin(3 * a + b)


def dipping(a, b, c=0):
    return 2 * a + 0.5 * np.sin(9 * a) * b - np.tanh(9 * b - 4) + np.sin(5 * c)


def test_a_looser_limit_takes_a_smaller_model():
    X, y = make(200, smooth, 0.001)
    new, sizes = np.random.default_rng(1).uniform(0.05, 0.95, (500, 2)), []
    for limit in (20, 2, 0.2, 0.02):
        model = skrr.SparseKernelRidge(max_error=limit).fit(X, y)
        assert (
            model.largest_error_ == np.abs(model.left_out_.actual - model.left_out_.predicted).max()
        )
        assert model.largest_error_ <= limit
        assert np.abs(model.predict(new) - smooth(*new.T)).max() < 1.5 * limit
        sizes.append(model.n_bytes_)
    assert sizes == sorted(set(sizes))


def test_every_size_is_tried():
    """The usual path steps over most sizes. Here each term takes away an error of its own size."""
    X = np.random.default_rng(0).choice([-1.0, 1.0], (300, 10))
    y = X @ 2.0 ** np.arange(10)
    for dropped in (3, 4, 6):
        model = skrr.SparseKernelRidge(max_error=1.45 * 2**dropped, max_centers=0).fit(X, y)
        assert model.n_terms_ == 10 - dropped


def test_a_limit_that_cannot_be_met_says_what_can():
    X, y = make(150, smooth, 0.05)
    with pytest.raises(ValueError, match=r"within 0\.01; the least") as caught:
        skrr.SparseKernelRidge(max_error=0.01).fit(X, y)
    reached = float(re.search(r"reached is ([\d.]+),", str(caught.value))[1])
    assert skrr.SparseKernelRidge(max_error=reached).fit(X, y).largest_error_ > 0.9 * reached
    with pytest.raises(ValueError, match="no model"):
        skrr.SparseKernelRidge(max_error=reached, max_bytes=50).fit(X, y)


def test_the_search_goes_beyond_its_usual_size():
    """Exact data is usually followed to 1e-4 of its spread, and no further."""
    X, y = make(300, smooth, 0)
    usual = skrr.SparseKernelRidge().fit(X, y)
    model = skrr.SparseKernelRidge(max_error=0.9 * usual.largest_error_).fit(X, y)
    assert model.largest_error_ < usual.largest_error_


def test_each_target_may_have_its_own_limit():
    X, y = make(150, smooth, 0.001)
    model = skrr.SparseKernelRidge(max_error=[0.1, 500]).fit(X, np.c_[y, 1000 * X[:, 0] ** 2])
    assert (model.largest_error_ <= [0.1, 500]).all()


def assert_monotone(estimator, X, signs):
    """Along lines through the whole box, on its faces too, and for every size."""
    rng, low, high = np.random.default_rng(1), X.min(axis=0), X.max(axis=0)
    starts = (low + (high - low) * rng.uniform(-0.2, 1.2, (150, len(low)))).clip(low, high)
    for at in np.flatnonzero(signs):
        lines = starts.repeat(200, axis=0)
        lines[:, at] = np.tile(np.linspace(low[at], high[at], 200), len(starts))
        for model in estimator.path_.model:
            steps = np.diff(model.predict(lines).reshape(len(starts), 200, -1), axis=1)
            assert (signs[at] * steps).min() > -1e-9


@pytest.mark.parametrize(("n_rows", "streamed"), [(150, False), (3000, False), (5000, True)])
def test_directions_hold_everywhere(n_rows, streamed, request):
    if streamed:
        request.getfixturevalue("small_samples")
    X, y = make(n_rows, dipping, 0.1, 3)
    X[-3:, :2] = [[-0.1, 0.5], [1.1, 0.9], [0.5, 1.1]]  # which a sample may miss
    y[-3:] = dipping(*X[-3:].T)
    model = skrr.SparseKernelRidge(monotonic_cst=[1, -1, 0]).fit(X, y)
    assert_monotone(model, X, [1, -1, 0])
    assert model.score(X, y) > 0.93
    with pytest.raises(AssertionError):
        assert_monotone(skrr.SparseKernelRidge().fit(X, y), X, [1, -1, 0])


def test_directions_with_a_log_link():
    X, y = make(200, lambda a, b: 8 * (a - 0.1) ** 2 + 3 * b, 0.1)
    model = skrr.SparseKernelRidge(monotonic_cst={0: 1}).fit(X, np.exp(y))
    assert model.model_.formula.logarithmic
    assert_monotone(model, X, [1, 0])


def test_directions_with_several_targets_and_a_limit():
    X, y = make(200, dipping, 0.02)
    model = skrr.SparseKernelRidge(monotonic_cst={0: 1}, max_error=[np.inf, 1])
    model.fit(X, np.c_[-y, y])
    assert_monotone(model, X, [1, 0])


def test_directions_hold_in_each_category_and_beside_gaps():
    X, y = make(300, lambda a, b: a * np.where(b < 0.3, -1, 3) + b, 0.02)
    kinds = np.array(["p", "q", "r"])[np.digitize(X[:, 1], [0.3, 0.6])]
    frame = pd.DataFrame({"a": np.where(np.arange(300) < 30, np.nan, X[:, 0]), "kind": kinds})
    model = skrr.SparseKernelRidge(monotonic_cst={"a": 1}).fit(frame, y)
    line = np.linspace(frame["a"].min(), frame["a"].max(), 300)
    for kind in ("p", "q", "r", "new", None):
        found = model.predict(pd.DataFrame({"a": line, "kind": kind}))
        assert np.diff(found).min() > -1e-9
        assert kind != "r" or np.ptp(found) > 2


def test_a_monotonic_date_has_no_cycles():
    hours = np.arange(500)
    frame = pd.DataFrame({"when": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")})
    model = skrr.SparseKernelRidge(monotonic_cst=[1]).fit(
        frame, hours / 50 + np.sin(hours / 12 * np.pi)
    )
    assert np.diff(model.predict(frame)).min() > -1e-9
    assert np.ptp(model.predict(frame)) > 8


def test_a_direction_that_already_holds_changes_nothing():
    X, y = make(100, lambda a, b: a**2 + a - b, 0.01)
    free, held = (skrr.SparseKernelRidge(monotonic_cst=own).fit(X, y) for own in (None, [1, -1]))
    assert_array_equal(free.predict(X), held.predict(X))


def test_a_direction_against_the_data_gives_a_constant():
    X, y = make(100, lambda a: a, 0.01, 1)
    assert np.ptp(skrr.SparseKernelRidge(monotonic_cst=[-1]).fit(X, y).predict(X)) < 0.01


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": [1]}, "each of the 2 columns"),
        ({"monotonic_cst": "up"}, "each of the 2 columns"),
        ({"monotonic_cst": [0.5, 0]}, "-1, 0 or 1 for column 'a'"),
        ({"monotonic_cst": {"b": 1}}, "no column 'b'"),
        ({"monotonic_cst": {"kind": 1}}, "holds text"),
        ({"monotonic_cst": {"a": 1}, "periodic": {"a": 3}}, "is periodic"),
        *(({"max_error": own}, "positive number") for own in (0, np.nan, "1", [1, 2], True)),
    ],
)
def test_bad_values(parameters, message):
    frame = pd.DataFrame({"a": np.arange(8.0), "kind": list("pq") * 4})
    with pytest.raises(ValueError, match=message):
        skrr.SparseKernelRidge(**parameters).fit(frame, np.arange(8.0))


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = make(150, dipping, 0.02)
    pd.DataFrame(X, columns=["a", "b"]).assign(y=y, high=y > 1).to_csv("table.csv", index=False)

    def run(options):
        return main(f"fit table.csv -o m.skrr {options}".split()), "".join(capsys.readouterr())

    status, printed = run("-t y --drop high --increasing a --decreasing b --max-error 0.8")
    assert (status, "within 0.8" in printed) == (0, True)
    assert (skrr.load("m.skrr").gradient(X)[:, :2] * [1, -1]).min() >= 0
    for options, message in [
        ("-t y --max-error 1e-4", "the least that can be reached"),
        ("-t y --increasing a --decreasing a", "both"),
        ("-t high --increasing a", "for quantities"),
    ]:
        status, printed = run(options)
        assert (status, message in printed) == (1, True)
