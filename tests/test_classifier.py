"""SparseKernelClassifier: its accuracy, its probabilities, and awkward labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss
from tables import classify, make_classes

import skrr

X, Y, _ = make_classes()
X_NEW, Y_NEW, TRUE = make_classes(4000, seed=999)


def assert_consistent(model, X):
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (len(X), len(model.classes_))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert_array_equal(model.predict(X), model.classes_[probabilities.argmax(axis=1)])
    return probabilities


@pytest.mark.parametrize(("rows", "excess"), [(600, 0.04), (5000, 0.015)])
@pytest.mark.parametrize("count", [2, 4])
def test_probabilities_are_near_the_true_ones(rows, excess, count):
    model = classify(*make_classes(rows, count)[:2])
    X_new, y_new, true = make_classes(4000, count, seed=999)
    found = assert_consistent(model, X_new)
    assert log_loss(y_new, found) < log_loss(y_new, true) + excess * np.log2(count)
    assert found.max(axis=1).mean() == pytest.approx(model.score(X_new, y_new), abs=0.03)
    assert model.estimated_error_ == pytest.approx(1 - model.score(X_new, y_new), abs=0.04)
    assert model.estimated_log_loss_ == pytest.approx(log_loss(y_new, found), abs=0.08)
    assert model.n_centers_ <= 20
    assert model.feature_importances_[2:].sum() < 0.02


def test_decision_function_gives_the_logits(classifier):
    assert_allclose(softmax(classifier.decision_function(X), axis=1), classifier.predict_proba(X))
    binary = classify(X, Y == 0)
    probabilities = binary.predict_proba(X)
    assert_allclose(binary.decision_function(X), np.log(probabilities[:, 1] / probabilities[:, 0]))


@pytest.mark.parametrize("budget", [0, 1, 3])
def test_a_budget_binds(budget):
    assert classify(X, Y, max_centers=budget).path_.n_centers.max() <= budget


def test_another_size_comes_from_the_path(classifier):
    for size, error in zip(classifier.path_.n_bytes, classifier.path_.error, strict=True):
        other = classifier.with_bytes(size)
        assert other.n_bytes_ == size
        assert 1 - other.score(X_NEW, Y_NEW) == pytest.approx(error, abs=0.08)


@pytest.mark.parametrize(
    "labels",
    [["b", "=a", "é"], [-5, 0, 7], [2.0, -1.0, 30.0], [True, False, True], [0.5, 1.5, 0.5]],
)
@pytest.mark.parametrize("form", [np.array, list, pd.Series, pl.Series, pd.Categorical])
def test_labels_of_any_kind_are_kept_and_saved(labels, form, tmp_path):
    y = np.array(labels)[Y]
    model = classify(X[:100], form(y[:100].tolist()))
    assert model.classes_.tolist() == sorted(set(labels))
    assert np.mean(model.predict(X) == y) > 0.6
    skrr.save(model, tmp_path / "model")
    loaded = skrr.load(tmp_path / "model")
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert_array_equal(loaded.predict_proba(X), assert_consistent(model, X))


def test_a_class_with_one_row(classifier):
    model = classify(X, np.append(Y[:-1], 9))
    assert assert_consistent(model, X_NEW)[:, 3].mean() < 0.02
    assert model.score(X_NEW, Y_NEW) > classifier.score(X_NEW, Y_NEW) - 0.02


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("absent", [0, 1])
def test_a_class_with_no_weight(count, absent):
    X, y, _ = make_classes(200, count)
    for model in classify(X, y, y != absent), classify(X, y, class_weight={absent: 0}):
        assert len(model.classes_) == count
        assert assert_consistent(model, X_NEW)[:, absent].max() < 1e-20


@pytest.mark.parametrize("rows", [1000, 6000])
def test_one_positive_in_a_hundred(rows):
    rng = np.random.default_rng(0)
    y = np.arange(rows + 5000) % 100 == 0
    X = rng.normal(size=(len(y), 3)) + np.outer(y, [2.5, 2.5, 0])
    found = assert_consistent(classify(X[:rows], y[:rows], max_centers=16), X[rows:])[:, 1]
    assert found.mean() == pytest.approx(0.01, rel=0.35)
    assert log_loss(y[rows:], found) < 0.45 * log_loss(y[rows:], np.full(5000, 0.01))
    balanced = classify(X[:rows], y[:rows], class_weight="balanced", max_centers=8)
    assert balanced.predict(X[rows:])[y[rows:]].mean() > 0.75


def test_classes_too_rare_to_be_among_the_tuning_rows():
    X, y, _ = make_classes(6000)
    model = classify(X, np.append(y[:-3], [7, 8, 9]), max_centers=8)
    assert model.score(X_NEW, Y_NEW) > np.mean(TRUE.argmax(axis=1) == Y_NEW) - 0.02
    X = np.random.default_rng(0).uniform(-2, 2, (120_000, 4))
    y = np.hypot(X[:, 0] - 1, X[:, 1]) < 0.08
    model = classify(X[:20_000], y[:20_000], max_centers=8)
    assert log_loss(y, model.predict_proba(X)) < 0.4 * log_loss(y, np.full(len(y), y.mean()))


def test_class_weights_are_row_weights():
    by_class = classify(X, Y, class_weight={0: 5})
    assert_allclose(by_class.predict_proba(X), classify(X, Y, 1 + 4 * (Y == 0)).predict_proba(X))
    assert by_class.predict_proba(X)[:, 0].mean() > 1.15 * np.mean(Y == 0)


def test_units_order_and_scale_of_weights_change_nothing(classifier):
    order = np.argsort(Y)
    changed = classify(X[order] * 1e3 + 1e9 * np.eye(4)[3], Y[order], np.full(len(Y), 1000))
    found = changed.predict_proba(X_NEW * 1e3 + 1e9 * np.eye(4)[3])
    assert np.abs(found - classifier.predict_proba(X_NEW)).mean() < 0.02


@pytest.mark.parametrize("shape", [(60, 3), (400, 10), (40, 300), (400, 200), (3000, 4)])
def test_pure_noise_gives_the_classes_shares(shape):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=shape), rng.random(shape[0]) < 0.3
    model = classify(X, y)
    assert_allclose(model.predict_proba(X)[:, 1], y.mean())


@pytest.mark.parametrize("y", [[3], [0, 1], [0, 0, 1, 1, 1], [0, 1, 2, 3, 4], [7] * 5])
def test_a_handful_of_rows(y):
    assert_consistent(classify(np.arange(len(y))[:, None], y), X[:, :1])


def test_separable_classes_and_a_repeated_truth_table():
    assert classify(X, X[:, 0] > X[:, 1]).score(X_NEW, X_NEW[:, 0] > X_NEW[:, 1]) > 0.96
    bits = (X[:, :2] > 0).astype(int)
    model = classify(bits, bits[:, 0] ^ bits[:, 1])
    assert model.predict_proba(bits)[np.arange(len(X)), bits[:, 0] ^ bits[:, 1]].min() > 0.95


def test_copies_of_rows_do_not_flatter_the_estimate():
    model = classify(np.tile(X[:150], (20, 1)), np.tile(Y[:150], 20))
    assert model.estimated_error_ > 0.7 * (1 - model.score(X_NEW, Y_NEW))


def test_a_wild_value_and_far_rows(classifier):
    spoiled = X.copy()
    spoiled[7, 0] = 1e12
    assert classify(spoiled, Y).score(X_NEW, Y_NEW) > classifier.score(X_NEW, Y_NEW) - 0.02
    assert_consistent(classifier, 1e300 * X)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (X[:, 0], {}, "continuous"),
        (np.where(np.arange(300) == 4, None, "a"), {}, "missing value.*row 4"),
        (np.arange(300), {}, "300 classes, and the limit is 256"),
        (Y, {"class_weight": {"0": 2}}, "'0', which is not one of the classes"),
        (Y, {"class_weight": {0: -1}}, "not negative"),
        (Y, {"class_weight": "even"}, "class_weight must be"),
    ],
)
def test_bad_targets_and_weights_are_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        classify(X, y, **options)
