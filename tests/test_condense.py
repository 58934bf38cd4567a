import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import RBFInterpolator
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVR
from tables import make_table, rmse, signal

import skrr

pytestmark = pytest.mark.filterwarnings("error")
X, Y = make_table(400, 3)
X_NEW = make_table(1000, 3, seed=1)[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: SVR(C=10).fit(X, Y),
        lambda: KernelRidge(0.1, kernel="rbf").fit(X, Y),
        lambda: GaussianProcessRegressor(alpha=0.1, optimizer=None).fit(X, Y),
        lambda: make_pipeline(Nystroem(n_components=150, random_state=0), Ridge(0.1)).fit(X, Y),
        lambda: RBFInterpolator(X, Y, smoothing=1),
        lambda: signal,
    ],
    ids=["SVR", "KernelRidge", "Gaussian process", "RBF network", "RBFInterpolator", "function"],
)
def test_a_small_model_agrees_and_says_how_well(make):
    original = make()
    small = skrr.condense(original, X)
    expected = getattr(original, "predict", original)(X_NEW)
    assert small.n_centers_ <= 30
    assert small.agreement_.relative_rmse <= 0.06
    # The largest gaps are in the corners, where few of the checked rows fall.
    assert 0.45 < small.agreement_.rmse / rmse(small.predict(X_NEW), expected) < 1.4
    assert small.agreement_.max_error > small.agreement_.rmse


@pytest.mark.parametrize("rows", [30, 400])
def test_a_tighter_tolerance_is_met_with_more_bytes(rows):
    loose, tight = (skrr.condense(signal, X[:rows], tolerance=share) for share in (0.2, 0.003))
    assert loose.agreement_.relative_rmse <= 0.2
    assert tight.agreement_.relative_rmse <= 0.003
    assert loose.n_bytes_ < tight.n_bytes_


def waves(X):
    return np.sin(3 * X[:, 0]) * np.cos(3 * X[:, 1])


def test_a_size_alone_is_spent_on_agreement():
    few, many = (skrr.condense(waves, X, max_centers=size) for size in (3, 60))
    assert few.n_centers_ <= 3 < many.n_centers_ <= 60
    assert many.agreement_.relative_rmse < 0.02 < 0.1 < few.agreement_.relative_rmse


def test_a_missed_tolerance_is_reported():
    with pytest.warns(ConvergenceWarning, match="not the tolerance of 0.01"):
        assert skrr.condense(waves, X, max_centers=2, tolerance=0.01).n_centers_ <= 2


def test_the_agreement_is_not_measured_on_fitted_points():
    def unlearnable(X):
        return np.sin(1e6 * X.sum(axis=1))

    with pytest.warns(ConvergenceWarning):
        assert skrr.condense(unlearnable, X).agreement_.relative_rmse > 0.9


@pytest.mark.parametrize("library", [pd, pl])
def test_a_pipeline_gets_its_frame_and_only_known_codes(library, tmp_path):
    table = library.DataFrame({"x": X[:, 0], "code": np.arange(400) % 3})
    encode = make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough")
    pipeline = make_pipeline(encode, SVR()).fit(table, np.sin(X[:, 0]) + (np.arange(400) % 3 == 1))
    small = skrr.condense(pipeline, table)
    assert rmse(small.predict(table), pipeline.predict(table)) < 0.06
    skrr.save(small, tmp_path / "model")
    assert_array_equal(skrr.load(tmp_path / "model").predict(table), small.predict(table))


def test_several_outputs_in_their_own_units():
    def function(X):
        return np.column_stack([1e6 * np.sin(X[:, 0]), X[:, 1] / 1e6, np.ones(len(X))])

    small = skrr.condense(function, X, tolerance=0.01)
    errors = np.sqrt(np.mean((small.predict(X_NEW) - function(X_NEW)) ** 2, axis=0))
    assert (errors <= [2e4, 3e-8, 0]).all()
    assert small.model_.used_columns == [0, 1]


def test_a_function_is_asked_once_within_the_ranges_and_may_be_partial():
    inputs, asked = X[np.abs(X[:, 0]) > 0.3], []

    def partial(points):
        asked.append(points.copy())
        points *= 2  # which must reach neither X nor the fit
        return np.where(np.abs(points[:, 0]) > 0.6, points[:, 1], np.nan)

    assert_allclose(
        skrr.condense(partial, inputs, tolerance=0.005).predict(inputs), 2 * inputs[:, 1], atol=0.1
    )
    assert len(asked) == 1
    assert_array_equal(np.ptp(asked[0], axis=0), np.ptp(inputs, axis=0))


def test_a_constant_and_the_seed():
    assert_array_equal(skrr.condense(lambda X: np.full(len(X), 2.5), X).predict(X_NEW), 2.5)
    first, second = (skrr.condense(signal, X[:50], random_state=4).predict(X) for _ in range(2))
    assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (SVR(), {}, NotFittedError, "not fitted"),
        ("svr", {}, TypeError, "no predict method"),
        (LogisticRegression().fit(X, Y > 0), {}, TypeError, "classifier"),
        (lambda X: X.sum(), {}, ValueError, "a prediction for each row"),
        (lambda A: np.where(A[:, 0] == X[7, 0], np.nan, 1), {}, ValueError, "row 7"),
        (signal, {"tolerance": 0}, ValueError, "tolerance"),
        (signal, {"max_centers": -1}, ValueError, "max_centers"),
    ],
)
def test_bad_input(model, options, error, message):
    with pytest.raises(error, match=message):
        skrr.condense(model, X, **options)


@pytest.mark.parametrize("count", [3, 40])
def test_a_wide_table_keeps_the_columns_that_the_function_needs(count):
    def function(rows):
        return np.sin(rows[:, :count].sum(axis=1) / count**0.5)

    rows, new = np.random.default_rng(0).uniform(-1, 1, (2, 1000, 40))
    small = skrr.condense(function, rows, tolerance=0.15)
    assert small.model_.used_columns == list(range(count))
    assert rmse(small.predict(new), function(new)) < 0.17 * function(new).std()
