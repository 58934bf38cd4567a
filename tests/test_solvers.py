"""Each fast path against a plain dense version, and each gradient against finite differences."""

from dataclasses import replace

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from tables import make_classes, make_table

from skrr.data.prepared.groups import solve_within_groups
from skrr.data.prepared.ranges import find_columns
from skrr.data.prepared.sample import merge_repeats
from skrr.data.rows.memory import MemoryRows
from skrr.fit.student import joint
from skrr.fit.student.basis import Basis, Fitted, lift
from skrr.fit.student.effects import coordinate_effects
from skrr.fit.student.moving import design, loss_and_gradient, move
from skrr.fit.student.ridge import mean_squared_errors, ridge_system
from skrr.fit.student.softmax import SoftmaxLoss
from skrr.fit.teacher.likelihood import Likelihood, outline_of, split
from skrr.fit.teacher.logistic import fit_logistic_path
from skrr.fit.teacher.model import fit_teacher
from skrr.fit.teacher.prior import Prior
from skrr.fit.teacher.tuning import Tuning


def kernel(rows, centers):
    return np.exp(-cdist(rows, centers, "sqeuclidean"))


def differences(function, at, step=1e-5):
    moves = step * np.eye(at.size).reshape(-1, *at.shape)
    slopes = [(function(at + move) - function(at - move)) / (2 * step) for move in moves]
    return np.reshape(slopes, at.shape)


@pytest.fixture(params=[1, 2], ids=["one target", "two targets"])
def table(request):
    X, y = make_table(60, 3)
    targets = np.column_stack([y, X[:, 0] ** 2 - 1])[:, : request.param]
    return X, targets, np.random.default_rng(1).uniform(0.2, 2, 60)


@pytest.fixture
def basis():
    return Basis(np.random.default_rng(2).normal(size=(6, 3)), np.array([0.8, 0.5, 0.3]))


def strict_rows(table, block_rows=25):
    """Rows on a device that refuses to mix with NumPy, in a library with only the standard."""
    device = array_api_strict.Device("device1")
    blocks = MemoryRows.of(*table, block_rows=block_rows).blocks
    return MemoryRows(
        tuple(
            tuple(array_api_strict.asarray(each, device=device) for each in block)
            for block in blocks
        )
    )


def whole_rows(table):
    return MemoryRows.of(*table)


SOURCES = [whole_rows, lambda table: MemoryRows.of(*table, block_rows=7), strict_rows]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(("single", "tolerance"), [(False, 1e-9), (True, 1e-4)])
def test_blocked_ridge_equals_scikit_learn(table, basis, source, single, tolerance):
    X, y, weights = table
    features = kernel(X * basis.scales, basis.centers * basis.scales)
    plain = Ridge(0.1).fit(features, y, weights)
    squares = weights @ (plain.predict(features).reshape(y.shape) - y) ** 2

    rows = lift(source(table), single)
    solved = ridge_system(design(rows, basis), 0.1).solve()
    assert_allclose(solved[:-1], np.atleast_2d(plain.coef_).T, atol=tolerance)
    assert_allclose(solved[-1], plain.intercept_, atol=tolerance)
    errors = mean_squared_errors(design(rows, basis), solved)
    assert_allclose(errors, squares / weights.sum(), rtol=tolerance)
    loss = loss_and_gradient(rows, basis, 0.1)[0]
    assert loss == pytest.approx(squares.sum() + 0.1 * np.sum(plain.coef_**2), rel=tolerance)


@pytest.mark.parametrize("source", SOURCES)
def test_gradient_of_the_moving_loss(table, basis, source):
    def loss(**changes):
        return loss_and_gradient(lift(whole_rows(table), False), replace(basis, **changes), 0.1)[0]

    _, by_centers, by_scales = loss_and_gradient(lift(source(table), False), basis, 0.1)
    assert_allclose(by_centers, differences(lambda c: loss(centers=c), basis.centers), atol=1e-6)
    by_logs = differences(lambda logs: loss(scales=np.exp(logs)), np.log(basis.scales))
    assert_allclose(by_scales, by_logs, atol=1e-6)


@pytest.mark.parametrize("source", SOURCES)
def test_moving_lowers_the_loss_and_leaves_a_dropped_column_out(table, basis, source):
    rows, basis = lift(source(table), False), replace(basis, scales=basis.scales * [1, 1, 0])
    moved = move(rows.head(55), basis, 0.01, 30)
    assert loss_and_gradient(rows, moved, 0.01)[0] < 0.9 * loss_and_gradient(rows, basis, 0.01)[0]
    assert moved.scales[2] == 0


@pytest.mark.parametrize("source", [whole_rows, lambda table: strict_rows(table, 60)])
def test_effects_equal_those_of_swapping_each_column(table, basis, source):
    X, y, weights = table
    coefficients = np.random.default_rng(3).normal(size=(7, y.shape[1]))

    def predict(X):
        return kernel(X * basis.scales, basis.centers * basis.scales) @ coefficients[:-1]

    swapped = [np.where(np.arange(3) == column, np.roll(X, 1, axis=0), X) for column in range(3)]
    expected = [weights @ (predict(Z) - predict(X)) ** 2 / (2 * 60) for Z in swapped]
    assert_allclose(coordinate_effects(lift(source(table), False), basis, coefficients), expected)


@pytest.mark.parametrize("source", SOURCES)
def test_softmax_loss_and_its_gradient(basis, source):
    X, y, _ = make_classes(60)
    X, row_weights = X[:, :3], np.random.default_rng(1).uniform(0.2, 2, 60)
    weights = np.random.default_rng(2).normal(size=(7, 3))

    def plain(centers=basis.centers, scales=basis.scales, weights=weights):
        logits = kernel(X * scales, centers * scales) @ weights[:-1] + weights[-1]
        losses = -log_softmax(logits, axis=1)[np.arange(60), y]
        return row_weights @ losses / 0.5 + 0.1 * np.sum(weights[:-1] ** 2)

    rows = lift(source((X, np.eye(3)[y] * row_weights[:, None], np.ones(60))), False)
    loss, by_weights, by_exponents = joint.loss_and_gradient(
        SoftmaxLoss(0.1, 0.5), rows, Fitted(basis, weights)
    )
    by_centers, by_scales = basis.gradients(by_exponents)
    assert loss == pytest.approx(plain())
    assert_allclose(by_weights, differences(lambda w: plain(weights=w), weights), atol=1e-6)
    assert_allclose(by_centers, differences(lambda c: plain(centers=c), basis.centers), atol=1e-6)
    assert_allclose(
        by_scales, differences(lambda s: plain(scales=np.exp(s)), np.log(basis.scales)), atol=1e-6
    )


@pytest.mark.parametrize("groups", [None, np.arange(150) % 30])
def test_left_out_logits_are_near_those_of_refitting(groups):
    X, y, _ = make_classes(150, 2)
    points = X[:, :2] / 2
    found = list(fit_logistic_path(points, y[:, None], np.ones(150), groups, 1.0))[1]
    spectrum, vectors = np.linalg.eigh(kernel(points, points))
    features = vectors * np.sqrt(np.abs(spectrum))
    options = {"cv": LeaveOneGroupOut(), "groups": np.arange(150) if groups is None else groups}
    refitted = cross_val_predict(
        LogisticRegression(C=4), features, y, method="decision_function", **options
    )
    seen = LogisticRegression(C=4).fit(features, y).decision_function(features)
    assert np.abs(found.left_out[:, 0] - refitted).mean() < 0.2 * np.abs(seen - refitted).mean()


def test_grouped_likelihood_and_leaving_groups_out(table):
    X, y, weights = table
    columns = find_columns(X)
    sample = merge_repeats(
        columns.to_unit(X), y, weights, np.random.default_rng(0), np.arange(60) % 9
    )

    def covariances(at):
        scales, warps, ratio = split(at, 3)
        points, same = (
            scales * columns.warp(sample.unit, warps),
            np.equal.outer(*[sample.groups] * 2),
        )
        shared = kernel(points, points)
        own = same * (np.exp(at[-3]) * shared + np.exp(at[-2])) + np.diag(ratio / sample.weights)
        return shared, shared + own

    def plain(at):
        whole = covariances(at)[1]
        squares = np.sum(sample.targets * np.linalg.solve(whole, sample.targets), axis=0)
        return (
            np.sum(
                60 * np.log(squares / 60)
                + np.linalg.slogdet(whole)[1]
                + np.log(sample.weights).sum()
            )
            / 2
        )

    at = np.insert(parameters(-10), 6, [-1.0, -2.0])
    fast = Likelihood(at, columns, sample)
    assert fast.value == pytest.approx(plain(at), abs=1e-5)
    assert_allclose(fast.slope().gradient, differences(plain, at, 1e-4), atol=1e-4)
    residuals = (
        solve_within_groups(fast.inverse, fast.dual, sample.groups)[0]
        / np.sqrt(sample.weights)[:, None]
    )
    (shared, whole), out = covariances(at), sample.groups == 4
    predicted = shared[out][:, ~out] @ np.linalg.solve(whole[~out][:, ~out], sample.targets[~out])
    assert_allclose(residuals[out], sample.targets[out] - predicted, atol=1e-6)


def prepare(X, y, weights):
    columns = find_columns(X)
    return columns, merge_repeats(columns.to_unit(X), y, weights, np.random.default_rng(0))


def parameters(log_noise):
    return np.array([-0.3, -0.8, -1.2, 1.5, 0.0, -2.0, log_noise])


@pytest.mark.parametrize(
    ("log_noise", "tolerance"), [(-10, 1e-5), (-2, 2e-3)], ids=["double", "single"]
)
@pytest.mark.parametrize("replicates", [0, 5])
def test_likelihood_and_its_gradient(table, log_noise, tolerance, replicates):
    columns, sample = prepare(*table)
    noise = np.full(sample.targets.shape[1], 0.02)
    sample = replace(sample, replicates=replicates, replicate_noise=noise)

    def plain(at):
        scales, warps, ratio = split(at, 3)
        points = scales * columns.warp(sample.unit, warps)
        covariance = kernel(points, points) + np.diag(ratio / sample.weights)
        squares = np.sum(sample.targets * np.linalg.solve(covariance, sample.targets), axis=0)
        count = len(sample) + replicates
        volume = np.linalg.slogdet(covariance)[1] + np.log(sample.weights).sum()
        fit = count * np.log((squares + replicates * noise / ratio) / count)
        return np.sum(fit + volume + replicates * np.log(ratio)) / 2

    at = parameters(log_noise)
    fast = Likelihood(at, columns, sample)
    assert fast.dual.dtype == (np.float64 if log_noise < -5 else np.float32)
    assert fast.value == pytest.approx(plain(at), abs=tolerance)
    assert_allclose(fast.slope().gradient, differences(plain, at, 1e-4), atol=10 * tolerance)


def test_curvature_is_the_average_information(table):
    X, y, _ = table
    columns, sample = prepare(X, y[:, :1], np.ones(60))
    at, y = parameters(-10), sample.targets[:, 0]

    def covariance(at):
        scales, warps, ratio = split(at, 3)
        points = scales * columns.warp(sample.unit, warps)
        return kernel(points, points) + ratio * np.eye(60)

    inverse = np.linalg.inv(covariance(at))
    changes = [(covariance(at + h) - covariance(at - h)) / 2e-4 for h in 1e-4 * np.eye(7)]
    moves = np.column_stack([change @ inverse @ y for change in changes] + [y])
    joint = moves.T @ inverse @ moves / (2 * y @ inverse @ y / 60)
    expected = joint[:-1, :-1] - np.outer(joint[-1, :-1], joint[-1, :-1]) / joint[-1, -1]
    root = Likelihood(at, columns, sample).slope().curvature_root
    assert_allclose(root.T @ root, expected, atol=1e-2, rtol=1e-4)


def test_prior_is_the_gaussian_of_its_factors():
    prior, at = Prior(find_columns(make_table(60, 3)[0])), parameters(-2)
    loadings = prior.to_factors(np.eye(7))
    covariance = loadings / prior.precision @ loadings.T
    assert_allclose(prior.gradient(at), np.linalg.solve(covariance, at - prior.mean))
    assert_allclose(prior.gradient(at), differences(prior.value, at), atol=1e-8)
    assert_allclose(prior.from_factors(np.arange(8.0)), loadings @ np.arange(8.0))


def test_left_out_residuals_equal_refitting_without_each_row(table):
    columns, sample = prepare(*table)
    model = fit_teacher(columns, sample, Tuning())
    for part in model.parts:
        points, y = model.points * part.scales / model.scales, model.sample.targets[:, part.targets]
        gram = kernel(points, points) + np.diag(part.noise / sample.weights)
        for row in range(60):
            rest = np.delete(np.arange(60), row)
            predicted = gram[row, rest] @ np.linalg.solve(gram[np.ix_(rest, rest)], y[rest])
            assert_allclose(model.left_out[row, part.targets], y[row] - predicted, atol=2e-3)
        expected = kernel(points, points) @ np.linalg.solve(gram, y) + model.offset[part.targets]
        assert_allclose(model.predict(model.points)[:, part.targets], expected, atol=2e-3)


@pytest.mark.parametrize("warp", [-14, -2, 0, 1e-9, 1e-3, 3, 14])
def test_the_saved_encoding_equals_the_solvers(warp):
    X = make_table()[0] * [1, 1e-6, 1e6, 100] + [0, 0, 0, 1e9]
    columns, warps, scales = find_columns(X), np.full(4, float(warp)), np.array([1, 2, 3, 4.0])
    encoding = columns.encoding(warps, scales)
    assert_allclose(encoding.encode(X), scales * columns.warp(columns.to_unit(X), warps), atol=5e-3)
    assert np.isfinite(encoding.encode(np.array([[-1e300] * 4, [1e300] * 4]))).all()


def test_blocked_prediction_equals_the_formula(fitted):
    model, X = fitted.model_, make_table(20_000, seed=5)[0]
    code = model.encoding
    points = code.scale * np.log1p(code.warp * (X[:, code.source] - code.origin))
    expected = kernel(points, model.centers) @ model.weights + model.intercept
    assert_allclose(model.predict(X), expected[:, 0], atol=1e-10)


def test_an_outline_gives_the_likelihood_of_all_the_columns():
    rng = np.random.default_rng(0)
    columns, sample = prepare(rng.lognormal(size=(30, 200)), rng.normal(size=(30, 1)), np.ones(30))
    warps = rng.normal(size=200)
    at, outline = (
        np.r_[np.full(200, -3.0), warps, -10],
        outline_of(columns.warp(sample.unit, warps)),
    )
    assert outline.shape == (30, 30)
    fast, plain = Likelihood(at, columns, sample, outline), Likelihood(at, columns, sample)
    assert fast.value == pytest.approx(plain.value, abs=1e-8)
    assert_allclose(fast.predict(plain.points), plain.predict(plain.points), atol=1e-8)
