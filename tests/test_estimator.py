"""scikit-learn's protocol, and what SparseKernelRidge offers beyond it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from tables import NOISE, fit, fresh_error, make_bumps, make_table, rmse, signal

from skrr import BackwardDeletionRidge, SparseKernelClassifier, SparseKernelRidge

NAMES = ["a", "b", "c", "d"]


def excused_checks(estimator):
    if getattr(estimator, "kernel", None) != "precomputed":
        return {}
    reason = "its matrix has the wrong width as well as a NaN, and the width is reported first"
    return {"check_estimators_nan_inf": reason}


@parametrize_with_checks(
    [
        SparseKernelRidge(),
        SparseKernelClassifier(),
        BackwardDeletionRidge(),
        BackwardDeletionRidge("precomputed"),
    ],
    expected_failed_checks=excused_checks,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_scikit_learn_column_name_check():
    check_dataframe_column_names_consistency("SparseKernelRidge", SparseKernelRidge())


def test_default_fit_is_small_accurate_and_honest(fitted):
    assert fitted.n_centers_ <= 20
    assert fresh_error(fitted) < 1.25 * NOISE
    assert fitted.estimated_rmse_ == pytest.approx(fresh_error(fitted), rel=0.15)


def test_importances_match_the_known_total_effects():
    model = fit(*make_table(600))
    # sin(2 x0) has variance 0.438, and x1 x2 / 2 has 0.444, which counts for both columns.
    assert_allclose(model.feature_importances_, [0.33, 0.335, 0.335, 0], atol=0.04)
    assert model.feature_importances_[3] == 0
    assert model.model_.used_columns == [0, 1, 2]


def test_path_runs_from_the_mean_to_the_chosen_size(fitted):
    path = pd.DataFrame(fitted.path_).set_index("n_bytes")["rmse"]
    assert path.index.is_monotonic_increasing
    assert path[4] == pytest.approx(make_table()[1].std(), rel=0.02)
    assert path[fitted.n_bytes_] == pytest.approx(fitted.estimated_rmse_)
    assert path[path.index < fitted.n_bytes_].min() > fitted.estimated_rmse_


@pytest.mark.parametrize("budget", [0, 1, 4])
def test_a_budget_binds_and_its_error_is_still_estimated(budget):
    X, y = make_bumps()
    model = fit(X[:400], y[:400], max_centers=budget)
    assert model.path_.n_centers.max() == budget
    assert model.estimated_rmse_ == pytest.approx(rmse(model.predict(X[400:]), y[400:]), rel=0.3)


@pytest.mark.parametrize("rows", [400, 3000])
def test_a_budget_of_bytes_is_kept_and_more_bytes_do_better(rows):
    X, y = make_bumps(rows + 2000)
    models = [fit(X[:rows], y[:rows], max_bytes=budget) for budget in (4, 120, 400)]
    errors = [rmse(model.predict(X[rows:]), y[rows:]) for model in models]
    assert [model.path_.n_bytes.max() <= model.max_bytes for model in models] == [True] * 3
    assert errors[0] > 1.1 * errors[1] > 1.5 * errors[2]
    assert models[2].with_bytes(120).n_bytes_ <= 120
    with pytest.raises(ValueError, match="smallest model on the path has 4 bytes"):
        models[2].with_bytes(3)
    with pytest.raises(ValueError, match="a constant takes 8"):
        fit(X, np.column_stack([y, y]), max_bytes=4)


def test_a_generous_budget_is_not_spent(fitted):
    assert fit(*make_table(), max_centers=10_000).n_centers_ == fitted.n_centers_


@pytest.mark.parametrize("budget", [-1, 2.5, "many"])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises((ValueError, TypeError), match="max_centers"):
        fit(*make_table(), max_centers=budget)


def test_random_state_decides_the_model(fitted):
    X, y = make_table()
    assert_array_equal(clone(fitted).fit(X, y).predict(X), fitted.predict(X))
    assert (fit(X, y, random_state=1).predict(X) != fitted.predict(X)).any()


def test_each_target_is_fitted_to_its_own_noise():
    def targets(X):
        return np.column_stack([signal(X), 1000 * X[:, 3], np.full(len(X), 7.0)])

    X, X_new = make_table(300)[0], make_table(1000, seed=1)[0]
    noise = np.random.default_rng(2).normal(size=(300, 3)) * [0.02, 1000, 0]
    model = fit(X, targets(X) + noise)
    errors = np.sqrt(np.mean((model.predict(X_new) - targets(X_new)) ** 2, axis=0))
    assert (errors <= [0.03, 250, 0]).all()
    assert model.estimated_rmse_[1:] == pytest.approx([1000, 0], rel=0.15)
    assert model.model_.formula.weights.shape == (model.n_centers_, 3)


def test_many_rows_are_fitted_directly_with_weights():
    X, y = make_table(6000)
    spoiled = np.arange(6000) % 4 == 0
    model = fit(X, y + 2 * spoiled, sample_weight=np.where(spoiled, 1e-6, 1))
    assert fresh_error(model) < 1.08 * NOISE
    assert model.estimated_rmse_ == pytest.approx(fresh_error(model), rel=0.1)
    assert model.n_centers_ <= 40


def test_a_rare_flag_is_learned_from_many_rows():
    X, y = make_table(6000)
    X[:, 3] = np.arange(6000) % 400 == 0
    X_new = make_table(200, seed=1)[0]
    X_new[:, 3] = 1
    assert np.mean(fit(X, y + 10 * X[:, 3]).predict(X_new) - signal(X_new)) == pytest.approx(
        10, abs=1
    )


def test_pipeline_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), SparseKernelRidge())
    search = GridSearchCV(pipeline, {"sparsekernelridge__max_centers": [1, 20]}, cv=2)
    assert search.fit(*make_bumps(400)).best_params_ == {"sparsekernelridge__max_centers": 20}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_names(frame, fitted):
    X, y = make_table()
    table = frame(dict(zip(NAMES, X.T, strict=True)))
    model = pickle.loads(pickle.dumps(fit(table, frame({"out": y})["out"])))
    assert list(model.feature_names_in_) == NAMES
    assert model.model_.target_names == ("out",)
    assert_allclose(model.predict(table), fitted.predict(X), atol=1e-12)
