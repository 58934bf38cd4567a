"""Tables with many useless columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from tables import classify, fit, fresh_error, make_table, rmse, signal

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.table import prepare
from skrr.fit.teacher.plans import make_plans
from skrr.fit.teacher.tuning import Tuning
from skrr.runtime.schema import Schema
from skrr.training.checks import generator


@pytest.mark.parametrize("shape", [(400, 30), (400, 500), (200, 300), (2500, 60)])
def test_useless_columns_are_dropped_at_no_cost_in_error(shape):
    X, y = make_table(*shape)
    model = fit(X, y)
    assert model.model_.used_columns == [0, 1, 2]
    assert_array_equal(model.feature_importances_[3:], 0)
    assert fresh_error(model) < 1.1 * fresh_error(fit(X[:, :3], y))


def test_a_dropped_column_is_not_needed_to_predict():
    X, y = make_table(400, 50)
    table = pd.DataFrame(X).add_prefix("x")
    model = fit(table, y)
    assert_array_equal(model.model_.predict(table[["x2", "x0", "x1"]]), model.predict(table))


@pytest.mark.parametrize("columns", [12, 24, 500])
def test_xor_is_found(columns):
    X = np.random.default_rng(0).normal(size=(2500, columns))
    y = X[:, 3] * X[:, 11] > 0
    model = classify(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.93
    assert model.feature_importances_[[3, 11]].sum() > 0.98


def test_a_weak_interaction_is_found_behind_a_strong_effect():
    X = make_table(600, 200)[0]
    y = 10 * X[:, 0] + X[:, 50] * X[:, 150] + 0.1 * np.random.default_rng(1).normal(size=600)
    assert fit(X, y).model_.used_columns == [0, 50, 150]


def test_an_effect_that_shows_only_on_many_rows():
    X, y = make_table(20_000, 40, noise=1)
    assert 30 in fit(X, y + 0.1 * X[:, 30]).model_.used_columns


def test_a_signal_too_faint_for_the_tuning_rows_is_found_on_many():
    X = make_table(30_000, 30)[0]
    y = 0.1 * X[:, 7] + np.random.default_rng(1).normal(size=30_000)
    assert rmse(fit(X, y, max_centers=4).predict(X), 0.1 * X[:, 7]) < 0.025
    found = classify(X, y > 0, max_centers=4).predict_proba(X)[:, 1]
    assert np.corrcoef(found, X[:, 7])[0, 1] > 0.9


def test_classes_where_only_some_rows_are_cross_validated():
    X, y = make_table(290, 100)
    X_new, y_new = make_table(1000, 100, seed=999)
    table = prepare(Examples.of(X, y[:, None]), Schema(), classes=False)
    (plan,) = make_plans(table, y[:, None], np.ones((290, 1)), False, Tuning(), generator(0))
    rows = np.argsort(~np.isnan(plan.crossed[:, 0]), kind="stable")  # those in no fold come first
    assert np.isnan(plan.crossed[rows[0], 0])
    assert classify(X[rows], y[rows] > 0).score(X_new, y_new > 0) > 0.85


def test_copies_of_a_column_are_dropped():
    X, y = make_table(400)
    assert len(fit(np.tile(X[:, :3], 30), y).model_.used_columns) == 3


def test_many_columns_that_each_matter_a_little_are_kept():
    X = np.random.default_rng(0).normal(size=(1400, 100))
    y = X.sum(axis=1) / 10 + 0.1 * np.random.default_rng(1).normal(size=1400)
    assert rmse(fit(X[:400], y[:400]).predict(X[400:]), y[400:]) < 0.2


@pytest.mark.parametrize("shape", [(40, 2000), (120, 500), (400, 500)])
@pytest.mark.parametrize("strength", [0, 0.7], ids=["pure noise", "a faint signal"])
def test_screening_does_not_flatter_the_estimate_or_the_intervals(shape, strength):
    figures = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (shape[0] + 500, shape[1]))
        y = strength * signal(X) + rng.normal(size=len(X))
        model, X, y = fit(X[500:], y[500:]), X[:500], y[:500]
        low, high = model.predict_interval(X).T
        error = rmse(model.predict(X), y)
        figures.append(
            (error / y.std(), model.estimated_rmse_ / error, np.mean((low < y) & (y < high)))
        )
    error, honesty, coverage = np.mean(figures, axis=0)
    assert error < 1.05
    assert honesty > 0.9
    assert coverage > 0.86


def test_a_class_of_one_row_in_a_wide_table():
    X = np.random.default_rng(0).normal(size=(12, 40))
    with np.errstate(invalid="raise"):
        assert np.isfinite(classify(X, np.arange(12) == 3).predict_proba(X)).all()
