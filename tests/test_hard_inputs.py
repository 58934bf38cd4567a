"""Inputs on which kernel libraries tend to fail. Units and weights are in test_invariances.py."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import NOISE, both_estimators, fit, fresh_error, make_table, rmse, signal
from threadpoolctl import threadpool_limits

X_NEW, Y_NEW = make_table(2000, seed=999)


def frame(X, library=pd):
    return library.DataFrame(dict(zip("abcd", X.T, strict=True)))


@both_estimators
def test_a_timestamp_column(fit):
    fitted = fit(*make_table())
    X, y = make_table()
    scale, offset = np.array([100, 1, 1, 1]), np.array([1.7e9, 0, 0, 0])
    error = rmse(fit(X * scale + offset, y).predict(X_NEW * scale + offset), Y_NEW)
    assert error < 1.05 * fresh_error(fitted)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.float32),
        lambda X: (50 * X).astype(np.int8),
        lambda X: (50 * X + 120).astype(np.uint8),
        lambda X: X > 0,
        read_only,
        np.asfortranarray,
    ],
)
@both_estimators
def test_array_types_behave_as_float64(fit, convert):
    X, y = make_table()
    given = convert(X)
    plain = np.array(given, dtype=np.float64, order="C")
    predicted = fit(given, y).predict(given)
    assert predicted.dtype == np.float64
    assert_allclose(predicted, fit(plain, y).predict(plain), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@both_estimators
def test_constant_columns_are_ignored_even_if_their_last_bits_vary(fit, dtype):
    X, y = (array.astype(dtype) for array in make_table())
    last_bits = np.where(y > 0, dtype(0.3), np.nextafter(dtype(0.3), dtype(1)))
    model = fit(np.column_stack([X, 0 * y, last_bits]), y)
    assert max(model.model_.used_columns) < 4
    assert_allclose(model.predict(np.hstack([X_NEW, X_NEW[:, :2]])), fit(X, y).predict(X_NEW))


@both_estimators
def test_a_constant_target(fit):
    model = fit(make_table()[0], np.full(200, 0.1))
    assert (model.n_centers_, model.estimated_rmse_) == (0, 0)
    assert_array_equal(model.predict(X_NEW), 0.1)


@pytest.mark.parametrize("shape", [(50, 3), (300, 10), (30, 200), (3000, 4)])
@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gives_the_mean(shape, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    model = fit(X, y)
    assert model.n_centers_ == 0
    assert_allclose(model.predict(X), y.mean())
    assert model.estimated_rmse_ == pytest.approx(y.std(), rel=0.05)


@pytest.mark.parametrize("copies", [5, 40])
@pytest.mark.parametrize("jitter", [0, 0.01, 0.3])
def test_repeated_rows_do_not_flatter_the_estimate(copies, jitter):
    X, y = make_table(100, noise=0.3, seed=3)
    y = np.tile(y, copies) + jitter * np.random.default_rng(0).normal(size=100 * copies)
    model = fit(np.tile(X, (copies, 1)), y)
    assert fresh_error(model, noise=0.3) < 0.45
    assert model.estimated_rmse_ > 0.85 * fresh_error(model, noise=0.3)


@both_estimators
def test_repeated_columns(fit):
    fitted = fit(*make_table())
    X, y = make_table()
    assert rmse(fit(np.tile(X, 3), y).predict(np.tile(X_NEW, 3)), Y_NEW) < 1.1 * fresh_error(fitted)


@pytest.mark.parametrize("noise", [0, 0.2])
@both_estimators
def test_a_repeated_truth_table_is_learned(fit, noise):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(300, 2))
    truth = X[:, 0] ^ X[:, 1]
    model = fit(X, truth + noise * rng.normal(size=300))
    assert rmse(model.predict(X), truth) < 1e-3 + noise / 4
    assert model.estimated_rmse_ == pytest.approx(noise, rel=0.2, abs=1e-3)


@pytest.mark.parametrize("encode", [lambda ids: ids[:, None], lambda ids: np.eye(30)[ids]])
def test_replicated_levels_with_unrelated_effects_are_learned(encode):
    rng = np.random.default_rng(0)
    ids, effects = rng.integers(30, size=900), rng.normal(size=30)
    model = fit(encode(ids), effects[ids] + NOISE * rng.normal(size=900))
    assert rmse(model.predict(encode(ids)), effects[ids]) < NOISE / 2


@pytest.mark.parametrize("rows", [300, 3000])
def test_no_noise_gives_a_near_exact_fit(rows):
    assert fresh_error(fit(*make_table(rows, noise=0)), noise=0) < 3e-3


@both_estimators
def test_a_fast_oscillation_is_not_taken_for_noise(fit):
    x = np.random.default_rng(0).uniform(-2, 2, (300, 1))
    model = fit(x, np.sin(20 * x[:, 0]) + NOISE * np.random.default_rng(1).normal(size=300))
    assert rmse(model.predict(X_NEW[:, :1]), np.sin(20 * X_NEW[:, 0])) < NOISE


def test_a_column_that_spans_decades_needs_few_centres():
    x = np.exp(3 * make_table(400)[0])
    model = fit(x[:300], np.log(x[:300, 0]) + NOISE * np.random.default_rng(1).normal(size=300))
    assert rmse(model.predict(x[300:]), np.log(x[300:, 0])) < 0.05
    assert model.n_centers_ <= 6


@pytest.mark.parametrize("wild", [15, -1e3, 1e12, 1e300])
def test_one_wild_value(wild, fitted):
    X, y = make_table()
    X[7, 0] = wild
    assert fresh_error(fit(X, y)) < 1.1 * fresh_error(fitted)


def test_a_code_for_missing_in_several_rows(fitted):
    X, y = make_table()
    X[:6, 0] = -9999
    assert fresh_error(fit(X, y)) < 1.35 * fresh_error(fitted)


@pytest.mark.parametrize("errors", [[4, -4, 4, 5], [1000]])
def test_a_few_outlying_targets(errors, fitted):
    def spoiled_error(seed):
        X, y = make_table(seed=seed)
        y[: len(errors)] += errors
        return fresh_error(fit(X, y))

    # Outliers that happen to lie together can pass for a feature, so one table may go worse.
    assert sorted(map(spoiled_error, range(5)))[-2] < 1.15 * fresh_error(fitted)


def test_rare_large_targets_still_count_toward_the_mean():
    X = make_table(500)[0]
    y = 10.0 * (np.random.default_rng(1).random(500) < 0.04)
    assert fit(X, y).predict(X_NEW).mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize("distance", [3, 1e6, 1e307])
def test_rows_far_outside_the_data_are_finite_and_flagged(distance, fitted):
    far = distance * X_NEW[np.abs(X_NEW[:, :3]).min(axis=1) > 0.7]
    assert np.isfinite(fitted.predict_interval(far)).all()
    assert not fitted.in_range(far).any()


@pytest.mark.parametrize("rows", [1, 2])
def test_one_or_two_rows_give_the_mean(rows):
    X, y = make_table(rows)
    assert_allclose(fit(X, y).predict(X_NEW), y.mean())


@both_estimators
def test_five_rows_give_a_line(fit):
    x = np.arange(5.0)[:, None]
    assert_allclose(fit(x, 2 * x[:, 0]).predict(x[:4] + 0.5), [1, 3, 5, 7], atol=0.1)


@pytest.mark.parametrize(
    ("truth", "limit"),
    [(lambda X: X[:, 0], 0.3), (lambda X: X.sum(axis=1) / np.sqrt(X.shape[1]), 0.85)],
)
def test_more_columns_than_rows(truth, limit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1080, 100))
    y = truth(X) + NOISE * rng.normal(size=1080)
    model = fit(X[:80], y[:80])
    error = rmse(model.predict(X[80:]), y[80:])
    assert error < limit
    assert model.estimated_rmse_ > 0.7 * error


@pytest.mark.parametrize("form", [lambda X: X, lambda X: frame(X).astype({"b": np.float32})])
@pytest.mark.parametrize("threads", [1, 2])
def test_predicting_many_rows_needs_the_output_and_a_block_for_each_thread(form, threads):
    X, y = make_table()
    fitted, X = fit(form(X), y), form(np.ones((10_000_000, 4), np.int8))
    tracemalloc.start()
    with threadpool_limits(threads):
        predicted = fitted.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < predicted.nbytes + 8e6 * threads
    assert_allclose(predicted[[0, -1]], signal(np.ones((2, 4))), atol=3 * NOISE)


@both_estimators
def test_pickling_and_threads_give_the_same_answers(fit):
    fitted = fit(*make_table())
    expected = fitted.predict(X_NEW)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X_NEW), expected)
    with ThreadPoolExecutor(4) as pool:
        for predicted in pool.map(fitted.predict, [X_NEW] * 16):
            assert_array_equal(predicted, expected)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(("bad", "word"), [(np.inf, "infinite"), (np.nan, "missing")])
@both_estimators
def test_bad_values_are_named_by_column_and_row(fit, library, bad, word):
    X, y = make_table()
    model = fit(frame(X, library), y)
    with pytest.raises(ValueError, match=f"target 'out' has an? {word}.*row 5"):
        fit(X, library.DataFrame({"out": np.where(np.arange(200) == 5, bad, y)})["out"])
    X[17, 2], word = np.inf, "infinite"
    for call in (lambda table: fit(table, y), model.predict, model.model_.predict):
        with pytest.raises(ValueError, match=f"column 'c' has an? {word}.*row 17"):
            call(frame(X, library))


@both_estimators
def test_bad_weights_are_refused(fit):
    with pytest.raises(ValueError, match="negative in row 1"):
        fit(*make_table(3), sample_weight=[1, -1, 1])


@pytest.mark.parametrize("library", [pd, pl])
@both_estimators
def test_columns_are_never_matched_by_position(fit, library):
    X, y = make_table()
    table = frame(X, library)
    model = fit(table, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[list("dcba")])
    assert_array_equal(model.model_.predict(table[list("dcba")]), model.predict(table))
    for predict in (model.predict, model.model_.predict):
        with pytest.raises(ValueError, match=r"- b\n|'b'"):
            predict(table[list("acd")])


@both_estimators
def test_columns_labelled_by_integers_are_matched_by_label(fit):
    X, y = make_table()
    table = pd.DataFrame(X)
    model = fit(table, y)
    assert_array_equal(model.predict(table[[3, 2, 1, 0]]), model.predict(table))
