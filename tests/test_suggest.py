"""The runs that `suggest` chooses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from scipy.stats import norm

from skrr import suggest
from skrr.cli.main import main
from skrr.fit.acquisition import log_expected_improvement

SQUARE = [(0, 1), (0, 1)]


def runs(count=15, seed=0):
    return np.random.default_rng(seed).random((count, 2))


def bowl(X):
    return (X[:, 0] - 0.7) ** 2 + 2 * (X[:, 1] - 0.4) ** 2


def well(X):
    """Least at (0.7, 0.4), and no polynomial."""
    return -np.exp(-8 * bowl(X))


def test_expected_improvement_is_that_of_the_formula_and_stays_in_order():
    z = np.linspace(-5, 5, 21)
    expected = 2 * (z * norm.cdf(z) + norm.pdf(z))
    assert_allclose(np.exp(log_expected_improvement(2 * z, 2 + 0 * z)), expected)
    assert (np.diff(log_expected_improvement(-np.logspace(0, 9, 30), np.ones(30))) < 0).all()


@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1e6)])
def test_a_search_finds_the_optimum_in_any_units(goal, sign):
    X, sides = runs(8), np.array([1e-3, 5e4])
    for _ in range(20):
        run = suggest(7 + X * sides, sign * well(X), 7 + SQUARE * sides[:, None], goal=goal)
        X = np.vstack([X, (run - 7) / sides])
    assert_allclose(X[well(X).argmin()], [0.7, 0.4], atol=0.01)


def test_noise_does_not_hold_the_search_at_a_lucky_run():
    X = runs(150)
    y = bowl(X) + np.random.default_rng(1).normal(0, 0.01, 150)
    assert_allclose(suggest(X, y), [[0.7, 0.4]], atol=0.08)


@pytest.mark.parametrize("function", [bowl, well])
@pytest.mark.parametrize("goal", ["minimize", "explore"])
def test_runs_made_together_are_spread_out(function, goal):
    X = runs()
    found = suggest(X, function(X), SQUARE, 5, goal)
    assert found.shape == (5, 2)
    assert pdist(found).min() > 0.09
    assert 0 <= found.min() <= found.max() <= 1
    assert_array_equal(suggest(X, function(X), SQUARE, 5, goal), found)


def test_exploring_goes_where_there_are_no_runs():
    X = runs(40) * [0.5, 1]
    assert suggest(X, well(X), SQUARE, 2, "explore")[:, 0].min() > 0.6


def test_bounds_may_be_absent_wider_narrower_or_shut():
    X = runs(20) * [0.5, 1]
    assert_allclose(suggest(X, bowl(X)), [[X[:, 0].max(), 0.4]], atol=0.01)
    assert_allclose(suggest(X, bowl(X), {0: (0, 1)}), [[0.7, 0.4]], atol=0.01)
    assert_allclose(suggest(X, bowl(X), [(0, 0.1), (0.8, 1)]), [[0.1, 0.8]], atol=0.01)
    assert_allclose(suggest(X, bowl(X), {0: (0.2, 0.2)}), [[0.2, 0.4]], atol=0.01)


@pytest.mark.parametrize("result", [np.nan, 0], ids=["failed", "optimal"])
def test_a_run_is_not_suggested_twice(result):
    X = runs()
    again = suggest(np.vstack([X, [0.7, 0.4]]), np.append(bowl(X), result), SQUARE)
    assert cdist(again, [[0.7, 0.4]]) > (0.09 if result else 0)


@pytest.mark.parametrize("y", [[1.0], [1, 2], [3, 3, 3, 3], [np.nan] * 3])
def test_with_nothing_to_learn_from_runs_fill_the_box(y):
    X = 0.1 * runs(len(y))
    assert pdist(np.vstack([X[:1], suggest(X, y, SQUARE, 3)])).min() > 0.7


def test_categories():
    X = runs(36)
    table = pd.DataFrame({"a": X[:, 0], "alloy": ["tin", "=zinc", "iron"] * 12, "b": X[:, 1]})
    ((a, alloy, b),) = suggest(table, bowl(X) + [1, 0, 2] * 12)
    assert alloy == "=zinc"
    assert_allclose([a, b], [0.7, 0.4], atol=0.05)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"goal": "best"}, "goal must"),
        ({"n": 0}, "at least 1, not 0"),
        ({"n": 2000}, "limit is 2,000"),
        ({"y": np.ones((15, 2))}, "one result for each of 15"),
        ({"y": np.full(15, np.inf)}, "'y' has an infinite"),
        ({"y": ["low"] * 15}, "not numbers"),
        ({"X": np.full((15, 2), np.nan)}, "column 0 has a missing"),
        ({"X": np.ones((15, 2))}, "no column may vary"),
        ({"X": pd.DataFrame({"run": list("abcdefghijklmno")})}, "'run' holds text"),
        ({"X": pd.DataFrame({"on": pd.date_range("2024", periods=15)})}, "'on' holds dates"),
        ({"bounds": [(0, 1)]}, "each of the 2 columns"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(ValueError, match=message):
        suggest(**{"X": runs(), "y": bowl(runs()), **changes})


def test_the_command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    X = runs(16)
    table = pd.DataFrame({"=a": X[:, 0], "alloy": ["tin", "=zinc"] * 8, "b": X[:, 1]})
    y = np.where(np.arange(16) == 3, np.nan, -bowl(X) - [1, 0] * 8)
    table.assign(run=range(16), lift=y).to_csv("runs.csv", index=False)
    command = "suggest runs.csv -t lift --maximize -n 3 --bounds B 0 0.3 --drop run -o next.csv"
    assert main(command.split()) == 0
    assert "1 of the runs have no result" in capfd.readouterr().err
    found, expected = pd.read_csv("next.csv"), suggest(table, y, {"b": (0, 0.3)}, 3, "maximize")
    assert (list(found), found["alloy"][0]) == (["'=a", "alloy", "b"], "'=zinc")
    assert_allclose(found["b"], expected[:, 2].astype(float), atol=1e-6)
    assert main([*command.split(), "--explore"]) == 2


def test_the_command_passes_over_units_and_totals(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    X = runs(16)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "drag": bowl(X)}).round(4)
    header, *lines = table.to_csv(index=False).splitlines()
    totals = ",".join(map(str, table.sum().round(4)))

    def run(*rows):
        (tmp_path / "runs.csv").write_text("\n".join([header, *rows]))
        return main(["suggest", "runs.csv", "-t", "drag"]), *capfd.readouterr()

    status, out, err = run("mm,mm,N", *lines, totals)
    assert (status, out) == run(*lines)[:2] == (0, out)
    assert "the columns' totals: row 19" in err
    assert "row 18: the setting 'b' is missing" in run(*lines, "0.5,,0.1")[2]
