"""Calibrations, designs and costs: trends, links and set points."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import NOISE, classify, fit, fresh_error, make_table, rmse

import skrr
from skrr.cli.main import main
from skrr.reports.equation import equations

seeds = pytest.mark.parametrize("rng", [0, 1], indirect=True)


@pytest.fixture
def rng(request):
    return np.random.default_rng(getattr(request, "param", 0))


def column(*values):
    return np.concatenate([np.ravel(own) for own in values]).astype(float)[:, None]


def coverage(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


def test_six_points_on_a_parabola():
    x, grid = column(np.arange(6)), column(np.linspace(0, 5, 50))
    model = fit(x, 3 + 2 * x[:, 0] - x[:, 0] ** 2)
    assert (model.n_terms_, model.n_centers_) == (2, 0)
    assert_allclose(model.predict(grid), 3 + 2 * grid[:, 0] - grid[:, 0] ** 2, atol=1e-4)


@pytest.mark.parametrize("rows", [40, 3000])
def test_a_line_is_a_line_and_is_followed_beyond_the_data(rows, rng):
    X = rng.uniform(0, 10, (rows, 3))
    model = fit(X, 3 * X[:, 0] - 2 * X[:, 1] + NOISE * rng.normal(size=rows))
    assert (model.n_terms_ <= 3, model.n_centers_) == (True, 0)
    assert model.predict([[50, -20, 5]])[0] == pytest.approx(190, abs=2)
    assert model.in_range([[50, -20, 5], [5, 5, 5]]).tolist() == [False, True]


def test_a_wave_is_held_at_the_edge(rng):
    x = rng.uniform(0, 10, (200, 1))
    model = fit(x, np.sin(2 * x[:, 0]) + NOISE * rng.normal(size=200))
    assert np.abs(model.predict(column(-1e6, -20, 30, 1e6))).max() < 4


def test_in_range_knows_categories_and_gaps(mixed):
    rows = pd.DataFrame(
        {"load": 0.0, "alloy": ["tin", "zinc", "tin", "tin"], "gap": [0, 0, np.nan, 0]}
    )
    rows = rows.assign(made=pd.Timestamp("2024-01-01"), load=[0, 0, 0, np.nan])
    assert mixed.model_.in_range(rows).tolist() == [True, False, True, False]


def test_a_response_surface_is_its_few_terms_and_its_equation(rng):
    levels = np.stack(np.meshgrid([10, 20, 30], [1, 2, 3], [-1, 0, 1]), axis=-1).reshape(-1, 3)
    table = pd.DataFrame(levels, columns=["heat", "time", "pH"], dtype=float)
    model = fit(table, table.eval("5 + 2 * heat - 3 * time ** 2 + heat * pH").rename("gain"))
    assert model.n_terms_ <= 5
    ((name, text),) = (line.split(" = ") for line in equations(model.model_))
    between = pd.DataFrame(rng.uniform([10, 1, -1], [30, 3, 1], (50, 3)), columns=table.columns)
    expected = between.eval("5 + 2 * heat - 3 * time ** 2 + heat * pH")
    assert name == "gain"
    assert_allclose(between.eval(text.replace("^", "**")), expected, atol=2e-3)
    assert_allclose(model.predict(between), expected, atol=2e-3)


def test_a_power_law_over_many_decades_and_its_equation(rng):
    X = pd.DataFrame(10 ** rng.uniform(-3, 4, (100, 2)), columns=["a", "b"])
    model = fit(X[:50], X.eval("7 * a ** 1.5 / b")[:50])
    assert_allclose(model.predict(X), X.eval("7 * a ** 1.5 / b"), rtol=2e-3)
    assert_allclose(X.eval(equations(model.model_)[0].split(" = ")[1]), model.predict(X), rtol=1e-4)


def test_a_power_law_with_relative_noise_nearly_always_gets_its_link(rng):
    tables = rng.uniform(0.1, 1, (25, 100, 2))
    models = [fit(X, X[:, 0] ** 1.7 / X[:, 1] * rng.lognormal(0, 0.05, 100)) for X in tables]
    assert sum(own.model_.formula.logarithmic == (0,) for own in models) >= 19


def test_each_target_has_its_own_link(rng):
    x = column(np.linspace(0, 10, 40))
    y = np.hstack([np.exp(x), 2 * x, x - 5])
    model = fit(x, y)
    assert model.model_.formula.logarithmic == (0,)
    assert_allclose(model.predict(x), y, rtol=1e-3, atol=1e-3)


def test_a_column_of_ten_decades_is_as_good_as_its_logarithm(rng):
    logs = rng.uniform(0, 10, (1200, 1))
    y = np.sin(logs[:, 0]) + NOISE * rng.normal(size=1200)
    model = fit(10 ** logs[:200], y[:200])
    assert rmse(model.predict(10 ** logs[200:]), y[200:]) < 1.2 * NOISE


@seeds
@pytest.mark.parametrize("rows", [1500, 6000])
@pytest.mark.parametrize("kind", ["costs", "counts", "claims"])
def test_skewed_targets_get_their_mean_and_nothing_negative(kind, rows, rng):
    X = rng.uniform(size=(rows, 3))
    mean = np.exp(3 * X[:, 0] - 1)
    y = {
        "costs": mean * rng.lognormal(-0.5, 1, rows),
        "counts": rng.poisson(mean),
        "claims": mean * (rng.random(rows) < 0.2) * rng.exponential(5, rows),
    }[kind]
    model = fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.12)
    assert rmse(model.predict(X), mean) < 0.5 * mean.std()
    assert model.predict_interval(X).min() >= 0
    assert len(model.typos_) == 0


def test_a_line_from_zero_stays_a_line(rng):
    x = column(np.arange(30))
    model = fit(x, 2 * x[:, 0])
    assert (model.n_terms_, model.model_.formula.logarithmic) == (1, ())
    assert model.predict_interval(x).min() >= 0


@seeds
def test_set_points_give_no_staircase(rng):
    y, between = np.linspace(0, 1000, 6).repeat(50), np.linspace(0, 1000, 500)
    model = fit(column(y + 2 * rng.normal(size=300)), y)
    readings = column(between + 2 * rng.normal(size=500))
    assert rmse(model.predict(readings), between) < 2.5
    assert model.estimated_rmse_ == pytest.approx(2, rel=0.3)
    assert coverage(model, readings, between) > 0.8


@seeds
def test_set_points_beside_a_column_that_drifts_freely(rng):
    def readings(kpa):
        celsius = rng.uniform(0, 50, len(kpa))
        return np.column_stack([kpa * (1 + celsius / 500) + rng.normal(size=len(kpa)), celsius])

    y, between = np.linspace(0, 1000, 6).repeat(40), np.linspace(0, 1000, 500)
    assert rmse(fit(readings(y), y).predict(readings(between)), between) < 3


def test_exact_data_are_fitted_to_a_ten_thousandth():
    X, y = make_table(400, 3, noise=0)
    assert fresh_error(fit(X, y), noise=0) < 1e-4 * y.std()


@pytest.mark.parametrize("rows", [400, 5000])
def test_a_linear_boundary_costs_a_few_numbers(rows, rng):
    X = rng.normal(size=(rows + 3000, 5))
    y = X[:, 0] + X[:, 1] > 2.4
    model = classify(X[:rows], y[:rows])
    assert model.n_bytes_ < 600
    assert model.score(X[rows:], y[rows:]) > 0.965


def test_condensing_a_polynomial_gives_its_terms(rng):
    small = skrr.condense(
        lambda X: X[:, 0] * X[:, 1] + X[:, 2], rng.normal(size=(200, 3)), tolerance=1e-3
    )
    assert (small.n_terms_ <= 4, small.n_centers_) == (True, 0)


@pytest.mark.parametrize(
    ("step", "task"), [(200, "regression"), (0.5, "regression"), (1, "classif")]
)
def test_the_command_takes_set_points_as_a_regression(step, task, rng, tmp_path, capfd):
    y = step * np.arange(6).repeat(10)
    pd.DataFrame({"x": y / step + 0.01 * rng.normal(size=60), "y": y}).to_csv(
        tmp_path / "t", index=False
    )
    assert main(["fit", str(tmp_path / "t"), "-t", "y", "-o", str(tmp_path / "m")]) == 0
    assert task in capfd.readouterr().out.splitlines()[0]


def test_a_plateau_does_not_swing_away_past_the_data():
    misses = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-5, 5, (80, 1))
        model = fit(x, 1 / (1 + np.exp(-x[:, 0])) + 0.03 * rng.normal(size=80))
        misses.append(np.abs(model.predict(column(-7, 7)) - [0, 1]))
    assert np.mean(misses) < 0.1


def test_one_high_setting_does_not_raise_every_mean(rng):
    cells = np.arange(320) % 16
    means = np.where(cells == 3, 20, rng.uniform(0.3, 2, 16)[cells])
    X, y = pd.DataFrame({"site": cells // 2, "shift": cells % 2}).astype(str), rng.poisson(means)
    assert fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.1)


def test_a_peak_whose_tails_nearly_underflow():
    x = column(np.linspace(-1, 1, 101))
    y = np.exp(-700 * x[:, 0] ** 2)
    with np.errstate(divide="raise", over="raise", invalid="raise"):
        assert_allclose(fit(x, y).predict(x), y, atol=0.02)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_an_equation_that_would_overflow_is_left_out(unit):
    x = column(np.linspace(-1, 1, 30))
    assert equations(fit(unit * x, x[:, 0] ** 4 - x[:, 0]).model_) == []


@pytest.mark.parametrize("rows", [100, 300, 1000, 1800])
def test_a_few_claims_among_zeros_are_not_taken_for_peaks(rows):
    for rng in map(np.random.default_rng, range(3)):
        X = rng.uniform(size=(rows, 4))
        mean = np.exp(2 * X[:, 0] + X[:, 1])
        y = 20 * mean * (rng.random(rows) < 0.05) * rng.lognormal(-0.5, 1, rows)
        assert fit(X, y).predict(rng.uniform(size=(2000, 4))).max() < 2 * y.max() + 1e-9


def test_intervals_hold_between_levels_that_repeat_exactly():
    x, between = column(np.linspace(0, 1, 5).repeat(3)), column(np.linspace(0, 1, 200))
    assert coverage(fit(x, np.sin(4 * x[:, 0])), between, np.sin(4 * between[:, 0])) > 0.8


def test_a_constant_target_in_groups():
    model = skrr.SparseKernelRidge().fit(make_table()[0], np.ones(200), groups=np.arange(200) % 5)
    assert model.predict(make_table(3)[0]).tolist() == [1, 1, 1]


def test_only_counts_are_recorded_as_whole(rng):
    X = np.column_stack(
        [rng.integers(4096, size=200), rng.integers(5, size=200), rng.uniform(size=200)]
    )
    X[:2, 2] = 0, 999
    assert fit(X, X @ [1e-3, 1, 1]).model_.schema.whole == (0,)
