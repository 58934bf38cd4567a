"""Deviations, gradients and Sobol indices, of fitted and of hand-built models."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hand_built import PARTS, built, polynomial, rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from tables import NOISE, fit, fit_published, make_classes, make_mixed, make_table

import skrr
from skrr.runtime.duals import jacobian
from skrr.runtime.kernels import NAMED_KERNELS
from skrr.runtime.numpy_ops import NUMPY


def differences(function, X, step=1e-6):
    """Central differences, as (rows, columns, outputs...)."""
    moves = np.eye(X.shape[1]) * step
    slopes = [(function(X + move) - function(X - move)) / (2 * move.sum()) for move in moves]
    return np.stack(slopes, axis=1)


@pytest.mark.parametrize("parts", PARTS[:-1])
def test_a_deviation_is_in_step_with_the_interval(parts):
    model, X = built(parts), rows(50, reach=2)
    predictions, std = model.predict(X, return_std=True)
    assert_array_equal(predictions, model.predict(X))
    assert_allclose(2 * 1.645 * std, np.diff(model.predict_interval(X))[..., 0], rtol=1e-3)
    floored = replace(model.intervals, floor=np.atleast_1d(predictions.min(axis=0)))
    assert_array_equal(replace(model, intervals=floored).predict(X, return_std=True)[1], std)


def test_a_deviation_holds_the_noise_and_grows_beyond_the_data(fitted):
    X, y = make_table(2000, seed=7)
    predictions, std = fitted.predict(X, return_std=True)
    assert 0.8 < np.mean(np.abs(y - predictions) < 1.645 * std) < 0.98
    assert 0.7 * NOISE < np.median(std) < 2 * NOISE
    assert fitted.predict([[6, 6, 6, 0]], return_std=True)[1] > 3 * np.median(std)


def test_only_a_model_with_intervals_has_deviations(classifier):
    X, y = make_table(30)
    for model in (classifier.model_, fit_published(X, y)):
        with pytest.raises(ValueError, match="no intervals"):
            model.predict(X, return_std=True)


@pytest.mark.parametrize("parts", PARTS)
@pytest.mark.parametrize("reach", [1, 4], ids=["inside", "beyond the edges"])
def test_gradients_of_every_part(parts, reach):
    model, X = built(parts), rows(40, reach=reach)
    outputs = model.decision_function if parts == "classes" else model.predict
    found, expected = model.gradient(X), differences(outputs, X)
    assert found.shape == expected.shape
    assert_allclose(found[:, :4], expected[:, :4], rtol=1e-5, atol=1e-6)
    assert np.abs(found[:, [0, 1, 3]]).max(axis=0).all()
    assert not np.any([found[:, 2].any(), found[:, 4].any(), found[::5, 3].any()])


def test_dual_numbers_serve_the_rest_of_the_model_too():
    X, classifier, model = rows(20), built("classes").on_numbers(), built("all")
    multipliers = model.intervals.multipliers(0.8)
    for function, source in (
        (classifier.probabilities, classifier.source),
        (lambda x, ops: model.bounds(x, *multipliers, ops)[1], model.interval_source),
    ):
        expected = differences(lambda X, f=function, at=source: f(X[:, at], NUMPY), X)
        found = jacobian(function, X[:, source], source)
        assert_allclose(found[:, :3], expected[:, [0, 1, 3]], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("kernel", NAMED_KERNELS)
def test_gradients_of_every_kernel(kernel):
    X, y = make_table(60, 3)
    model, new = (
        fit_published(X, y, kernel=kernel, sigma=1, alpha=0.01),
        make_table(20, 3, seed=1)[0],
    )
    assert_allclose(model.gradient(new), differences(model.predict, new), rtol=1e-4, atol=1e-5)
    assert np.isfinite(model.gradient(X)).all()  # at the centres themselves


def test_a_gradient_is_in_the_units_of_a_mixed_table(mixed):
    table = make_mixed(40, seed=1)[0]
    found = mixed.gradient(table)
    later = table.assign(made=table["made"] + pd.Timedelta(1, "s"))
    assert_allclose(found[:, 2], mixed.predict(later) - mixed.predict(table), rtol=1e-3, atol=1e-12)
    assert not found[:, [1, 5]].any()


def test_shapes_of_gradients(classifier, fitted):
    X, y, _ = make_classes(60, 2)
    assert classifier.gradient(X).shape == (60, 4, 3)
    assert skrr.SparseKernelClassifier().fit(X, y).gradient(X).shape == (60, 4)
    assert_array_equal(fit(X, np.ones(60)).gradient(X), np.zeros((60, 4)))
    lazy = da.from_array(X, chunks=25)
    assert_allclose(fitted.gradient(lazy).compute(), fitted.gradient(X), atol=1e-9)
    assert_allclose(fitted.predict(lazy, True)[1].compute(), fitted.predict(X, True)[1])
    with pytest.raises(ValueError, match="function has no exact gradient"):
        fit_published(X, X[:, 0], kernel=lambda A, B: A @ B.T).gradient(X)


def test_a_gradient_leads_an_optimiser_to_the_minimum():
    X = np.random.default_rng(0).uniform([0, 100], [1, 300], (80, 2))
    model = fit(X, (X[:, 0] - 0.3) ** 2 + (X[:, 1] / 200 - 1.2) ** 2)
    found = minimize(
        lambda x: model.predict([x])[0],
        [0.8, 150],
        jac=lambda x: model.gradient([x])[0],
        bounds=[(0, 1), (100, 300)],
        tol=1e-12,
    )
    assert_allclose(found.x, [0.3, 240], rtol=0.05)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_sobol_indices_of_a_polynomial(unit):
    model = polynomial([[1, 0, 0], [0, 1, 0], [1, 0, 1]], np.array([1, 2, 3]) * unit, 1e6 * unit)
    found = skrr.sobol_indices(model)  # the variances are 1/3, 4/3 and 1
    assert_allclose(found.first, [1 / 8, 4 / 8, 0], atol=0.002)
    assert_allclose(found.total, [4 / 8, 4 / 8, 3 / 8], atol=0.002)
    for bounds in ({2: (1, 1)}, [(-1, 1), None, (1, 1)]):
        held = skrr.sobol_indices(model, bounds)
        assert_allclose([held.first, held.total], [[0.8, 0.2, 0]] * 2, atol=0.002)


@pytest.mark.parametrize("parts", PARTS)
def test_sobol_indices_against_a_grid(parts):
    model, axis = built(parts), np.linspace(-1, 1, 41)[1::2]
    X = np.stack(np.meshgrid(axis, axis, [0], axis, range(3), indexing="ij"), axis=-1)
    outputs = model.formula.outputs(X.reshape(-1, 5)[:, model.source]).reshape(*X.shape[:5], -1)
    variance, found = outputs.var(axis=(0, 1, 2, 3, 4)), skrr.sobol_indices(model)
    for at in range(5):
        others = tuple(set(range(5)) - {at})
        assert_allclose(found.first[at], outputs.mean(others).var(axis=0) / variance, atol=0.01)
        assert_allclose(found.total[at], outputs.var(at).mean((0, 1, 2, 3)) / variance, atol=0.01)


def test_sobol_indices_take_names_and_dates(mixed):
    wide = skrr.sobol_indices(mixed)
    narrow = skrr.sobol_indices(mixed, {"made": ("2023-06-01", pd.Timestamp("2023-06-08"))})
    assert narrow.total[2] < 0.01 < wide.first[2]
    assert not skrr.sobol_indices(fit(make_table()[0], np.ones(200))).total.any()


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ({"lod": (0, 1)}, "no column 'lod'; did you mean 'load'"),
        ({"alloy": (0, 1)}, "'alloy' holds text"),
        ({"load": (1, 0)}, "'load' must be a finite low and high"),
        ({"load": (0, np.inf)}, "'load' must be a finite low and high"),
        ({"load": 3}, "'load' must be a finite low and high"),
        ({"made": (0, 1)}, "not a date"),
        ([(0, 1)], "each of the 6 columns"),
    ],
)
def test_bad_bounds(bounds, message, mixed):
    with pytest.raises(ValueError, match=message):
        skrr.sobol_indices(mixed, bounds)


def test_a_model_without_ranges_needs_bounds():
    old = replace(polynomial([[1]], [1]), ranges=None)
    assert_allclose(skrr.sobol_indices(old, [(0, 1)]).first, 1, atol=0.002)
    with pytest.raises(ValueError, match="fit it again"):
        skrr.sobol_indices(old)
