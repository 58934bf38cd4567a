"""Rows that are not independent, and orders that only look as if they were not."""

import numpy as np
import pytest
from scipy.signal import lfilter
from tables import fit, fresh_error, make_table, rmse

from skrr.data.prepared.dependence import serial_blocks


@pytest.fixture
def rng(request):
    return np.random.default_rng(getattr(request, "param", 0))


def coverage(model, X, y):
    lower, upper = model.predict_interval(X).T
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize("rows", [150, 3000])
@pytest.mark.parametrize("jitter", [1e-7, 3e-3])
def test_near_copies_do_not_flatter_the_estimate(jitter, rows, rng):
    X, y = make_table(rows, noise=0.5)
    order = rng.permutation(3 * rows)
    X = X.repeat(3, axis=0) + jitter * rng.normal(size=(3 * rows, 4))
    model, new = fit(X[order], y.repeat(3)[order]), make_table(2000, noise=0.5, seed=999)
    assert model.estimated_rmse_ == pytest.approx(fresh_error(model, 0.5), rel=0.25)
    assert coverage(model, *new) > 0.8


@pytest.mark.parametrize("rows", [600, 4000])
def test_rows_in_time_order_with_correlated_errors(rows):
    figures = []
    for seed in range(4):
        shocks = np.random.default_rng(seed).normal(size=(rows + 4000, 4))
        slow = lfilter([(1 - 0.95**2) ** 0.5], [1, -0.95], shocks, axis=0)
        X, y = slow[:, :3], slow[:, 0] + np.tanh(slow[:, 1]) + 0.4 * slow[:, 3]
        model = fit(X[:rows], y[:rows])
        error = rmse(model.predict(X[rows:]), y[rows:])
        figures.append((error, model.estimated_rmse_ / error, coverage(model, X[rows:], y[rows:])))
    error, honesty, covered = np.mean(figures, axis=0)
    assert (error < 0.6, honesty > 0.8, covered > 0.8) == (True, True, True), figures


def test_widely_spread_weights():
    found = []
    for seed in range(4):
        X, y = make_table(300, noise=0.3, seed=seed)
        model = fit(X, y, np.random.default_rng(seed).lognormal(0, 3, 300))
        error = fresh_error(model, 0.3)
        found.append(
            (model.estimated_rmse_ / error, coverage(model, *make_table(2000, 4, 0.3, 999)))
        )
    honesty, covered = np.mean(found, axis=0)
    assert (0.75 < honesty < 1.5, covered > 0.8) == (True, True), found


def record(rng, rows=600):
    """Three slow inputs, and slow errors."""
    slow = lfilter([(1 - 0.9**2) ** 0.5], [1, -0.9], rng.normal(size=(rows, 4)), axis=0)
    return slow[:, :3], slow[:, [0]] + slow[:, [3]]


def test_a_rare_flag_does_not_hide_a_record(rng):
    X, y = record(rng)
    flag = np.arange(600) % 200 == 50
    assert serial_blocks(np.column_stack([X, flag]), y, np.arange(0)) is not None


@pytest.mark.parametrize("order", ["by a column", "by the target", "by place", "a grid"])
def test_an_arranged_table_is_no_record(order, rng):
    X = rng.uniform(size=(600, 2))
    if order == "by place":
        X = X[::15].repeat(15, axis=0) + 0.03 * rng.normal(size=X.shape)
    elif order == "a grid":
        X = np.mgrid[:20, :30].reshape(2, -1).T / 30
    y = np.sin(12 * X[:, [0]]) + np.cos(9 * X[:, [1]]) + 0.1 * rng.normal(size=(600, 1))
    key = {"by a column": X[:, 0], "by the target": y[:, 0]}.get(order, np.arange(600))
    assert serial_blocks(X[key.argsort()], y[key.argsort()], np.arange(0)) is None
