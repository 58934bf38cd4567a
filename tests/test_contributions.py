"""Shapley values against their definition."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hand_built import PARTS, built, of_formula, plain_encoding, polynomial, rows
from numpy.testing import assert_allclose, assert_array_equal
from tables import fit, fit_published, make_classes, make_mixed, make_table

from skrr.runtime import shapley
from skrr.runtime.background import typical_rows
from skrr.runtime.formula import Formula
from skrr.runtime.ops import Centers


def by_definition(outputs, row, background):
    gains = np.zeros((len(row), *outputs(background).shape[1:]))
    orders = list(permutations(range(len(row))))
    for order in orders:
        mixed = background.copy()
        for column in order:
            before = outputs(mixed).mean(axis=0)
            mixed[:, column] = row[column]
            gains[column] += outputs(mixed).mean(axis=0) - before
    return gains / len(orders)


def tangled(width=11):
    rng = np.random.default_rng(0)
    centers, weights = Centers(rng.uniform(-1, 1, (5, width))), rng.normal(size=(5, 1))
    encoding = plain_encoding(width).scaled(np.linspace(0.2, 1, width))
    return of_formula(Formula(np.zeros(1), encoding, centers=centers, weights=weights), width)


@pytest.mark.parametrize("parts", PARTS)
def test_exact_values(parts):
    model, X, background = built(parts), rows(2, reach=2), rows(3, seed=1)
    outputs = model.decision_function if parts == "classes" else model.predict
    found = model.contributions(X, background)
    for row, shares in zip(X, found, strict=True):
        assert_allclose(shares[:-1], by_definition(outputs, row, background), atol=1e-10)
        assert_allclose(shares[-1], outputs(background).mean(axis=0))
    many = rows(300)
    assert_allclose(model.contributions(many).sum(axis=1), outputs(many), atol=1e-10)


def test_sampled_values_are_within_their_stated_error(monkeypatch):
    model, X = tangled(), np.random.default_rng(1).uniform(-1, 1, (26, 11))
    sampled = model.contributions(X[6:], X[:6])
    assert_allclose(sampled.sum(axis=1), model.predict(X[6:]), atol=1e-12)
    assert_allclose(model.contributions(X[9:10], X[:6]), sampled[3:4], atol=1e-12)
    monkeypatch.setattr(shapley, "MOST_EXACT", 11)
    exact = model.contributions(X[6:], X[:6])
    errors = (sampled - exact) / np.abs(exact[:, :-1]).max(axis=1, keepdims=True)
    assert 1e-6 < np.sqrt(np.mean(errors**2)) < shapley.TOLERANCE


def test_a_larger_error_is_stated(monkeypatch):
    monkeypatch.setattr(shapley, "_MOST_ORDERS", 8)
    X = np.random.default_rng(1).uniform(-1, 1, (20, 11))
    with pytest.warns(UserWarning, match=r"standard error is up to \d+\.\d%"):
        tangled().contributions(X[1:], X[:1])


def test_pairwise_interactions_are_exact_however_many_columns():
    powers = np.eye(12, dtype=int) + np.roll(np.eye(12, dtype=int), 1, axis=1)
    found = polynomial(powers, np.arange(12)).contributions(np.ones((1, 12)), np.zeros((1, 12)))
    assert_allclose(found[0, :-1], (np.arange(12) + np.roll(np.arange(12), 1)) / 2)


def test_the_default_background_is_the_anchors_or_the_medians():
    model = built("all")
    assert_allclose(typical_rows(model), rows(5)[1:, model.source], atol=1e-5)
    assert_allclose(typical_rows(built("classes")), [[np.nan, np.nan, 0.25, 0.25, np.nan]], 1e-5)


def test_a_fitted_models_contributions_tell_its_effects(mixed):
    table, y = make_mixed()
    found = mixed.contributions(table)
    assert_allclose(found.sum(axis=1), mixed.predict(table))
    assert abs(found[0, -1] - y.mean()) < 0.6 * y.std()
    assert np.corrcoef(found[:, 0], np.sin(table["load"]))[0, 1] > 0.95
    assert not found[:, 5].any()


def test_a_classifiers_baseline_is_the_row_of_medians(classifier):
    X = make_classes()[0]
    found = classifier.contributions(X[:5])
    assert_allclose(found.sum(axis=1), classifier.decision_function(X[:5]))
    assert_allclose(found[:1, -1], classifier.decision_function([np.median(X, axis=0)]), atol=0.05)


def test_other_models_and_bad_backgrounds(fitted):
    X, y = make_table(40)
    assert_array_equal(fit(X, np.full(40, 3)).contributions(X[:1]), [[0, 0, 0, 0, 3]])
    published = fit_published(X, y, kernel="laplacian")
    assert_allclose(published.contributions(X).sum(axis=1), published.predict(X))
    old = replace(fitted.model_, ranges=None)
    assert_array_equal(old.contributions(X, X[:3]), fitted.contributions(X, X[:3]))
    assert old.contributions(X[:0], X).shape == (0, 5)
    for background, message in ((None, "fit it again"), (X[:0], "no rows"), (X[:, :2], "4 col")):
        with pytest.raises(ValueError, match=message):
            old.contributions(X, background)
