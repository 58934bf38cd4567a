"""Prediction intervals, and rows that come in groups."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import classify, fit, fit_published, make_table, rmse, signal

import skrr

X_NEW, Y_NEW = make_table(4000, seed=999)


def covered(bounds, y):
    return (bounds[..., 0] <= y) & (y <= bounds[..., 1])


def widths(model, X):
    return np.diff(model.predict_interval(X))[:, 0]


@pytest.mark.parametrize("rows", [40, 300, 3000])
def test_coverage_is_as_asked(rows):
    models = [fit(*make_table(rows, noise=0.3, seed=seed)) for seed in range(2 + 400 // rows)]
    X, y = make_table(4000, noise=0.3, seed=999)
    for coverage in (0.5, 0.8, 0.95):
        found = np.mean([covered(model.predict_interval(X, coverage), y) for model in models])
        assert coverage - 0.05 < found < coverage + 0.05 + 6 / rows


def test_intervals_are_nested_around_the_prediction(fitted):
    levels = (1e-9, 0.5, 0.9, 0.999, 1 - 1e-12)
    bounds = np.array([fitted.predict_interval(X_NEW, coverage) for coverage in levels])
    assert (np.diff(bounds, axis=0) * [-1, 1] > 0).all()
    assert covered(bounds[0], fitted.predict(X_NEW)).all()


@pytest.mark.parametrize("rows", [800, 4000])
@pytest.mark.parametrize("column", [0, 3], ids=["a used column", "a column that the mean ignores"])
@pytest.mark.parametrize("shape", [lambda x: x > 0.3, lambda x: (x + 2) / 4], ids=["step", "slope"])
def test_noise_that_varies_tenfold(rows, column, shape):
    def table(rows, seed):
        X = make_table(rows, seed=seed)[0]
        noise = 0.05 * 10.0 ** shape(X[:, column])
        return X, signal(X) + noise * np.random.default_rng(seed + 1).normal(size=rows)

    model, (X, y) = fit(*table(rows, 0)), table(8000, 5)
    quiet, loud = X[:, column] < -1, X[:, column] > 1
    for part in (quiet, loud):
        assert covered(model.predict_interval(X[part]), y[part]).mean() == pytest.approx(
            0.9, abs=0.05
        )
    assert widths(model, X[loud]).mean() > 3.5 * widths(model, X[quiet]).mean()
    assert column in model.model_.interval_columns


def test_skewed_noise_gets_a_lopsided_interval():
    X = make_table(1500)[0]
    model = fit(X, signal(X) + np.random.default_rng(1).exponential(0.5, 1500))
    below, above = np.abs(model.predict_interval(X_NEW) - model.predict(X_NEW)[:, None]).mean(
        axis=0
    )
    assert above > 1.4 * below


@pytest.mark.parametrize("truth", [np.sin, lambda x: x], ids=["a curve", "a line"])
def test_intervals_widen_in_a_gap_and_far_away(truth):
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(0, 5, 150), rng.uniform(12, 17, 150))
    model = fit(x[:, None], truth(x) + 0.05 * rng.normal(size=300))
    inside, gap, near, far, extreme = widths(model, [[2], [8.5], [22], [60], [1e300]])
    assert 2 * inside < gap
    assert 2 * inside < near < far <= extreme < np.inf
    bounds = model.predict_interval([[8.5], [22]], coverage=0.99)
    assert covered(bounds, truth(np.array([8.5, 22]))).all()


def test_intervals_hold_where_the_model_uses_only_a_flag():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(2500) < 0.05, rng.uniform(size=(2500, 2))])
    y = X[:, 0] + 0.01 * rng.normal(size=2500)
    assert covered(fit(X[:500], y[:500]).predict_interval(X[500:]), y[500:]).mean() > 0.82


def test_several_targets_units_and_the_file(tmp_path):
    X, y = make_table(400)
    model = fit(X, np.column_stack([y, 1000 * y + 5, np.ones(400)]))
    bounds = model.predict_interval(X_NEW)
    assert bounds.shape == (4000, 3, 2)
    assert covered(bounds[:, 1], 1000 * Y_NEW + 5).mean() == pytest.approx(0.9, abs=0.04)
    assert_allclose(1000 * bounds[:, 0] + 5, bounds[:, 1], atol=1)
    assert_array_equal(bounds[:, 2], 1)
    skrr.save(model, tmp_path / "model")
    assert_array_equal(skrr.load(tmp_path / "model").predict_interval(X_NEW), bounds)


def test_every_size_on_the_path_has_its_own_intervals(fitted):
    for size in fitted.path_.n_bytes:
        bounds = fitted.with_bytes(size).predict_interval(X_NEW)
        assert covered(bounds, Y_NEW).mean() == pytest.approx(0.9, abs=0.06)
    with pytest.raises(ValueError, match="none of 999"):
        fitted.with_centers(999)


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, "0.9"])
def test_a_bad_coverage_is_refused(coverage, fitted):
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted.predict_interval(X_NEW, coverage)


def test_a_model_without_intervals_says_so():
    for model in (fit(*make_table(2)), fit_published(*make_table(30))):
        with pytest.raises(ValueError, match="no intervals"):
            model.model_.predict_interval(X_NEW)


def make_runs(count, length, seed):
    """Each run has its own offset, and two settings that give it away but have no effect."""
    rng = np.random.default_rng(seed)
    runs = np.arange(count).repeat(length)
    X = np.column_stack([rng.uniform(-2, 2, len(runs)), rng.normal(size=(count, 2))[runs]])
    return (
        X,
        np.sin(2 * X[:, 0]) + rng.normal(0, 0.5, count)[runs] + rng.normal(0, 0.05, len(runs)),
        runs,
    )


@pytest.mark.parametrize(("count", "length", "tables"), [(25, 12, 6), (30, 100, 2), (500, 6, 2)])
def test_groups_make_the_estimate_and_the_intervals_hold_for_a_new_group(count, length, tables):
    X_new, y_new, _ = make_runs(3000, 1, 999)
    figures = []
    for seed in range(tables):
        X, y, runs = make_runs(count, length, seed)
        model = skrr.SparseKernelRidge().fit(X, y, groups=[f"run {run}" for run in runs])
        error = rmse(model.predict(X_new), y_new)
        inside = covered(model.predict_interval(X_new), y_new).mean()
        figures.append((error, model.estimated_rmse_ / error, inside))
    error, honesty, coverage = np.mean(figures, axis=0)
    assert error < 0.56
    assert honesty == pytest.approx(1, abs=0.15)
    assert coverage == pytest.approx(0.9, abs=0.09)  # 30 groups place it to within about 0.04


def test_runs_show_in_the_rows_order_and_without_that_the_estimate_is_plainly_optimistic():
    (X, y, _), (X_new, y_new, _) = make_runs(25, 12, 0), make_runs(3000, 1, 999)
    in_order, order = fit(X, y), np.random.default_rng(0).permutation(len(y))
    shuffled = fit(X[order], y[order])
    assert in_order.estimated_rmse_ > 0.7 * rmse(in_order.predict(X_new), y_new)
    assert shuffled.estimated_rmse_ < 0.4 * rmse(shuffled.predict(X_new), y_new)


def test_a_label_that_only_tells_the_groups_apart_is_not_learned():
    X, _, runs = make_runs(40, 10, 0)
    y = np.random.default_rng(1).integers(2, size=40)[runs]
    X += 0.01 * np.random.default_rng(2).normal(size=X.shape)
    order = np.random.default_rng(3).permutation(len(y))
    X, y, runs = X[order], y[order], runs[order]
    assert classify(X, y).estimated_error_ < 0.1
    assert skrr.SparseKernelClassifier().fit(X, y, groups=runs).estimated_error_ > 0.3


def test_groups_that_do_not_differ_cost_nothing(fitted):
    X, y = make_table()
    model = skrr.SparseKernelRidge().fit(X, y, groups=np.arange(200) % 20)
    assert rmse(model.predict(X_NEW), Y_NEW) < 1.05 * rmse(fitted.predict(X_NEW), Y_NEW)
    assert covered(model.predict_interval(X_NEW), Y_NEW).mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (np.arange(200) % 2, "at least 3 groups"),
        (np.arange(10), "but X has 200 rows"),
        (np.where(np.arange(200) == 8, np.nan, 1), "groups has a missing value.*row 8"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        skrr.SparseKernelRidge().fit(*make_table(), groups=groups)
