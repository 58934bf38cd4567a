"""Changes to a table that must not change its model."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tables import NOISE, both_estimators, fit, make_table

seeds = st.integers(0, 1000)
factors = st.floats(-100, 100).map(lambda power: 10.0**power)
offsets = st.floats(-1000, 1000)
X_NEW = make_table(100, seed=999)[0]


def assert_same(predicted, expected):
    assert_allclose(predicted, expected, atol=0.01 * NOISE, rtol=0)


@both_estimators
@given(seeds, st.lists(st.tuples(factors, offsets), min_size=4, max_size=4))
def test_units_and_offsets_of_columns(fit, seed, changes):
    X, y = make_table(80, seed=seed)
    factor, offset = np.array(changes).T
    changed = fit((X + offset) * factor, y)
    assert_same(changed.predict((X_NEW + offset) * factor), fit(X, y).predict(X_NEW))


@both_estimators
@given(seeds, factors, offsets)
def test_unit_and_offset_of_the_target(fit, seed, factor, offset):
    X, y = make_table(80, seed=seed)
    plain, changed = fit(X, y), fit(X, (y + offset) * factor)
    assert changed.n_centers_ == plain.n_centers_
    assert_same(changed.predict(X_NEW) / factor - offset, plain.predict(X_NEW))
    assert_same(changed.estimated_rmse_ / factor, plain.estimated_rmse_)


@both_estimators
@given(seeds, factors)
def test_weights_are_relative(fit, seed, factor):
    X, y = make_table(80, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.1, 3, 80)
    assert_same(fit(X, y, factor * weights).predict(X_NEW), fit(X, y, weights).predict(X_NEW))


@given(seeds)
def test_integer_weights_repeat_rows_and_zeros_leave_them_out(seed):
    X, y = make_table(100, seed=seed)
    counts = np.random.default_rng(seed).integers(0, 4, 100)
    X[counts == 0], y[counts == 0] = 50.0, -1e6
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same(fit(X, y, counts).predict(X_NEW), repeated.predict(X_NEW))


@both_estimators
@given(seeds)
def test_rows_sorted_by_target(fit, seed):
    X, y = make_table(80, seed=seed)
    order = np.argsort(y)
    assert_same(fit(X[order], y[order]).predict(X_NEW), fit(X, y).predict(X_NEW))
