"""Slips and loggers' codes, and the true values that look like them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import NOISE, fit, fresh_error, make_table, signal

from skrr.cli.main import main


@pytest.fixture
def rng(request):
    return np.random.default_rng(getattr(request, "param", 0))


def column(*values):
    return np.concatenate([np.ravel(own) for own in values]).astype(float)[:, None]


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("curve", [lambda x: 2 * x, lambda x: 2 * x / (1 + x / 500)])
def test_a_high_standard_counts(curve, copies, rng):
    x = column(np.arange(9), 100).repeat(copies, axis=0)
    model = fit(x, curve(x[:, 0]) + 0.05 * rng.normal(size=len(x)))
    assert len(model.typos_) == 0
    assert model.predict([[100]])[0] == pytest.approx(curve(100), rel=0.01)


@pytest.mark.parametrize("rows", [150, 3000, 20_000])
@pytest.mark.parametrize("fault", ["slip", "code", "slip in a column", "code in a column"])
@pytest.mark.usefixtures("small_samples")
def test_typos_and_codes_do_not_spoil_the_rest_and_are_named(fault, rows):
    X, y = make_table(rows)
    bad = np.arange(7, rows, 25) if "code" in fault else np.array([7])
    (X[:, 0] if "column" in fault else y)[bad] = -9999 if "code" in fault else 400
    model = fit(X, y)
    assert fresh_error(model) < 1.45 * NOISE
    assert_array_equal(model.typos_, bad)


def test_a_slip_in_a_short_calibration(rng):
    x = column(np.arange(1, 21))
    y = 5 * x[:, 0] + 0.02 * rng.normal(size=20)
    y[14] /= 10
    model = fit(x, y)
    assert model.typos_.tolist() == [14]
    assert_allclose(model.predict(x), 5 * x[:, 0], atol=0.1)


@pytest.mark.parametrize("shape", [np.abs, np.sign, lambda x: np.sqrt(x + 1)])
def test_a_kink_or_a_step_is_no_typo(shape):
    x = column(np.linspace(-1, 1, 100))
    assert len(fit(x, shape(x[:, 0])).typos_) == 0


@pytest.mark.usefixtures("small_samples")
def test_a_rare_flag_is_found_though_the_fit_samples_rows(rng):
    X, y = make_table(100_000)
    X[:, 3] = np.isin(np.arange(100_000), rng.choice(100_000, 20, replace=False))
    model = fit(X, y + 30 * X[:, 3])
    assert len(model.typos_) == 0
    assert_allclose(model.predict(X[X[:, 3] > 0]), signal(X[X[:, 3] > 0]) + 30, atol=1.5)


@pytest.mark.parametrize("rows", [100, 8000])
@pytest.mark.usefixtures("small_samples")
def test_the_command_names_typos_and_shows_the_equation(rows, rng, tmp_path, capfd):
    x = rng.uniform(0, 10, rows)
    y = 2 * x + 1 + 1e-3 * rng.normal(size=rows)
    y[[3, 40]] = np.nan, 5000
    pd.DataFrame({"x": x, "y": y}).to_csv(tmp_path / "t", index=False)
    assert main(["fit", str(tmp_path / "t"), "-t", "y", "-o", str(tmp_path / "m")]) == 0
    assert "1 row (a typo or a code: row 42)" in capfd.readouterr().out
    assert main(["show", str(tmp_path / "m")]) == 0
    (line,) = (own for own in capfd.readouterr().out.splitlines() if own.startswith("Equation"))
    assert_allclose(pd.DataFrame({"x": x}).eval(line.split(" = ")[1]), 2 * x + 1, atol=3e-3)


@pytest.mark.parametrize("amounts", [[0.02, 0.9, 5], [0.07, 1.2, 1.3, 2, 30]])
def test_a_few_amounts_among_zeros_are_no_typos(amounts, rng):
    y = rng.permutation(np.append(np.zeros(4 * len(amounts)), amounts))
    assert len(fit(rng.uniform(size=(len(y), 2)), y).typos_) == 0


def test_a_step_of_a_rounded_target_is_no_typo(rng):
    X = rng.integers(5, size=(500, 2))
    y = X.sum(axis=1) + np.append([1, -1, 1], np.zeros(497))
    assert len(fit(X, y).typos_) == 0
