"""Each fast path against a plain dense version, and each gradient against finite differences."""

from dataclasses import replace
from math import factorial

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from tables import make_classes, make_table

from skrr.data.prepared.groups import solve_within_groups
from skrr.data.prepared.ranges import find_columns
from skrr.data.prepared.sample import Sample
from skrr.data.rows.memory import MemoryRows
from skrr.fit.losses import SoftmaxLoss, SquaredLoss, TweedieLoss
from skrr.fit.results.assembly import write_formula
from skrr.fit.student import adam, lbfgs
from skrr.fit.student.effects import coordinate_effects, moved_centers, moved_trend
from skrr.fit.student.goal import Lesson
from skrr.fit.student.model import Student
from skrr.fit.student.ridge import deviances, newton_system, penalised, solve
from skrr.fit.student.space import Space
from skrr.fit.student.terms import candidate_terms
from skrr.fit.supervision import HoldOut
from skrr.fit.teacher import likelihood
from skrr.fit.teacher.likelihood import Likelihood, outline_of
from skrr.fit.teacher.logistic import fit_logistic_path
from skrr.fit.teacher.model import fit_teacher
from skrr.fit.teacher.prior import Prior
from skrr.fit.teacher.tuning import Tuning
from skrr.papers.linalg import cholesky, inverse_triangle
from skrr.runtime.formula import Formula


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


def make_student(X, outputs, rich=False):
    """Six centres and three terms; if `rich`, with curves, a rotation and their own widths."""
    rng = np.random.default_rng(2)
    space = Space.of(find_columns(X), np.array([0, 2.0, -1]))
    powers, scales = np.array([[1, 0, 0], [0, 2, 1], [0, 0, 3]]), np.array([0.8, 0.5, 0.3])
    student = Student(
        space, scales, rng.normal(size=(6, 3)), powers, rng.normal(size=(10, outputs)) / 3
    )
    student.weights[6:9] /= student.gains[:, None] if not rich else student.gains[0]
    if not rich:
        return student
    curves = np.linspace(-1, 1, 5) + rng.normal(size=(3, 5)) * [[0.3], [0], [0.3]]
    return replace(
        student,
        powers=np.eye(3, dtype=np.intp),
        projection=rng.normal(size=(3, 2)) / 2,
        centers=student.centers[:, :2],
        log_precisions=rng.normal(size=(6, 2)),
        curves=curves,
    )


def features(student, u):
    z = u @ student.projection if student.is_rotated else u * student.projection
    centers = np.exp(-(student.precisions * (z[:, None] - student.centers) ** 2).sum(axis=2))
    return np.hstack([centers, student.gains * (u[:, None] ** student.powers).prod(axis=2)])


def outputs_of(student, u):
    return features(student, u) @ student.weights[:-1] + student.weights[-1]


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
@pytest.mark.parametrize("rich", [False, True])
def test_blocked_ridge_equals_scikit_learn(table, source, rich):
    X, y, weights = table
    student, loss = make_student(X, y.shape[1], rich), SquaredLoss(np.full(y.shape[1], 2.0), 0.1)
    plain = Ridge(0.1).fit(features(student, X), y, weights)
    squares = weights @ (plain.predict(features(student, X)).reshape(y.shape) - y) ** 2
    solved = solve(source(table), loss, student)
    assert_allclose(solved.weights[:-1], np.atleast_2d(plain.coef_).T, atol=1e-7)
    assert_allclose(solved.weights[-1], plain.intercept_, atol=1e-7)
    assert_allclose(deviances(source(table), loss, solved)[0][0], squares / 2)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("power", [0, 1, 1.5, 2])
@pytest.mark.parametrize("start", [0, 1000])
def test_a_log_link_equals_scikit_learns(source, power, start):
    X, y = make_table(60, 3)
    X, y, student = X / 2, np.exp(y / 2), make_student(X, 1)
    plain = TweedieRegressor(power=power, link="log", alpha=0.5 / 60, tol=1e-10, max_iter=5000)
    plain.fit(features(student, X), y)
    rows, loss = (
        source((X, y[:, None], np.ones(60))),
        TweedieLoss(np.full(1, 1e-9), 0.5, np.ones(1), power),
    )
    solved = solve(rows, loss, replace(student, weights=start * student.weights), 30)
    assert_allclose(
        np.exp(outputs_of(solved, X)[:, 0]), plain.predict(features(student, X)), rtol=2e-3
    )
    expected = 60 * mean_tweedie_deviance(y, np.exp(outputs_of(solved, X)[:, 0]), power=power)
    assert deviances(rows, loss, solved)[0] * 1e-9 == pytest.approx(expected)


def problem(kind):
    X, labels, _ = make_classes(60)
    X, weights = X[:, :3] / 2, np.random.default_rng(1).uniform(0.2, 2, 60)
    if kind == "classes":
        return X, np.eye(3)[labels], weights, SoftmaxLoss(np.full(1, 0.5), 0.1)
    if kind == "counts":
        return X, labels[:, None] * 1.0, weights, TweedieLoss(np.full(1, 0.5), 0.1, np.ones(1), 1.5)
    return X, np.column_stack([labels, X[:, 0] ** 2]), weights, SquaredLoss(np.array([0.5, 2]), 0.1)


KINDS = ["quantities", "counts", "classes"]


def test_the_softmax_deviance_is_twice_the_cross_entropy():
    X, y, weights, loss = problem("classes")
    student = make_student(X, 3)
    expected = -2 * weights @ (y * log_softmax(outputs_of(student, X), axis=1)).sum(axis=1)
    assert deviances(whole_rows((X, y, weights)), loss, student)[0] == pytest.approx(expected / 0.5)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("kind", KINDS)
def test_minibatch_gradients(kind, source):
    X, y, weights, loss = problem(kind)
    student = make_student(X, y.shape[1], rich=True)

    def total(u=X, **changes):
        rows = whole_rows((u, y, weights))
        return deviances(rows, loss, replace(student, **changes))[0].sum() * loss.unit.min() / 2

    for name, found in adam.mean_gradients(source((X, y, weights)), loss, student).items():
        expected = differences(lambda at, name=name: total(**{name: at}), getattr(student, name))
        assert_allclose(found * weights.sum(), expected, rtol=2e-3, atol=2e-3)
    by_u = adam.block_sums(student, loss, X.T, y.T, weights)[3]
    assert_allclose(by_u.T, differences(total, X), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_that_lbfgs_follows(kind, monkeypatch):
    X, y, weights, loss = problem(kind)
    checked = []

    def check(objective, size, passes):
        at = np.random.default_rng(0).normal(size=size) / 20
        expected = differences(lambda step: objective(step)[0], at, 1e-6)
        assert_allclose(objective(at)[1], expected, rtol=1e-4, atol=1e-5)
        checked.append(at)
        return 0 * at

    monkeypatch.setattr(lbfgs, "_minimise", check)
    lbfgs.train(make_student(X, y.shape[1]), loss, X, y, weights, 5)
    assert checked


@pytest.mark.parametrize("kind", KINDS)
def test_both_trainers_lower_the_loss_and_leave_what_is_fixed(kind):
    X, y, weights, loss = problem(kind)
    student, rows = make_student(X, y.shape[1]), whole_rows((X, y, weights))
    student = solve(rows, loss, replace(student, projection=student.projection * [1, 1, 0]))
    moved = solve(rows, loss, lbfgs.train(student, loss, X, y, weights, 30))
    assert penalised(rows, loss, moved) < 0.97 * penalised(rows, loss, student)
    assert moved.projection[2] == 0

    student = make_student(X, y.shape[1], rich=True)
    unit = student.space.columns.to_unit(X)
    batches = adam.Batches.of(student.space.points(unit), 5, y, weights)
    moved = adam.train(student, loss, batches, 0.1, 300, 0.03)
    before, after = (
        penalised(whole_rows((own.encode(unit), y, weights)), loss, own) for own in (student, moved)
    )
    assert after < 0.7 * before
    assert moved.curved.tolist() == [True, False, True]


@pytest.mark.parametrize("rich", [False, True])
def test_effects_equal_those_of_swapping_each_column(table, rich):
    X, y, weights = table
    student, loss = make_student(X, y.shape[1], rich), SquaredLoss(np.ones(y.shape[1]), 0)
    swapped = [np.where(np.arange(3) == column, np.roll(X, 1, axis=0), X) for column in range(3)]
    changes = [outputs_of(student, Z) - outputs_of(student, X) for Z in swapped]
    expected = [np.average(change**2, 0, weights) / 2 for change in changes]
    assert_allclose(coordinate_effects(student, loss, X, weights), expected)


def test_deletion_by_price_and_exchange_against_refitting(table):
    X, y, _ = table
    student, loss = make_student(X, y.shape[1]), SquaredLoss(np.ones(y.shape[1]), 0.1)
    rows, system = whole_rows(table), newton_system(whole_rows(table), loss, student, None)

    def loss_without(deleted):
        return penalised(rows, loss, solve(rows, loss, student.without(np.array(deleted, int))))[0]

    order, rises = system.deletions(loss, student.prices)
    each = np.array([loss_without([at]) - loss_without([]) for at in range(9)])
    assert order[0] == np.argmin(each / student.prices)
    assert rises[0] * y.shape[1] == pytest.approx(each[order[0]], rel=1e-5)
    deleted = system.exchange(loss, 3).tolist()
    kept = np.delete(np.arange(9), deleted)
    swaps = [[*deleted[:at], own, *deleted[at + 1 :]] for at in range(6) for own in kept]
    assert loss_without(deleted) < 1.01 * min(map(loss_without, swaps))


@pytest.mark.parametrize("rich", [False, True])
def test_the_written_formula_equals_the_student(rich):
    X = make_table(60, 3)[0] * [1e-6, 1e6, 100] + [0, 0, 1e9]
    student = make_student(X, 2, rich)
    student = (
        student
        if rich
        else replace(
            student, projection=student.projection * [0, 1, 1], centers=student.centers * [0, 1, 1]
        )
    )
    unit = student.space.columns.to_unit(X)
    formula = write_formula(
        student, Formula(student.weights[-1]), student.weights[:-1], unit, np.ones(3, bool)
    )
    assert_allclose(formula.of_table(X), outputs_of(student, student.encode(unit)), atol=1e-5)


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
    columns, sample = prepare(X, y, weights, np.arange(60) % 9)

    def covariances(at):
        scales, warps, ratio = split(at, 3)
        points, same = (
            scales * columns.standardise(sample.unit, warps),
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


def prepare(X, y, weights, groups=None):
    columns = find_columns(X)
    given = Sample.of(columns.to_unit(X), y, np.ones_like(y), weights, groups)
    return columns, given.merged(np.random.default_rng(0))


def split(at, count):
    return np.exp(at[:count]), at[count : 2 * count], np.exp(at[-1])


def summed(form, at, points, others):
    """The kernel of three columns, by its definition."""
    total, starts = 0, [0, *range(6, 6 + 4 * len(form), 4)]
    for degree, start in zip(form, starts, strict=False):
        a, b = (np.exp(at[start : start + 3]) * own for own in (points, others))
        series = sum((a @ b.T) ** power / factorial(power) for power in range(degree + 1))
        total = total + (np.exp(at[start + 3]) if start else 1) * (
            series if degree else kernel(a, b)
        )
    return total


@pytest.mark.parametrize("form", [(3,), (0, 1), (2, 0)])
def test_sums_of_kernels_with_their_gradients_and_variances(table, form, monkeypatch):
    monkeypatch.setattr(likelihood, "_SINGLE_PRECISION_RATIO", 1)
    columns, sample = prepare(*table)
    at = np.insert(parameters(-7), 6, [-0.5, -1, 0.2, -1.5] * (len(form) - 1))

    def covariance(at):
        points = columns.standardise(sample.unit, at[3:6])
        return summed(form, at, points, points) + np.diag(np.exp(at[-1]) / sample.weights)

    def plain(at):
        squares = np.sum(sample.targets * np.linalg.solve(covariance(at), sample.targets), axis=0)
        volume = np.linalg.slogdet(covariance(at))[1] + np.log(sample.weights).sum()
        return np.sum(60 * np.log(squares / 60) + volume) / 2

    fast, new = Likelihood(at, columns, sample, form), np.random.default_rng(0).normal(size=(5, 3))
    assert fast.value == pytest.approx(plain(at), abs=1e-4)
    assert_allclose(fast.slope().gradient, differences(plain, at, 1e-4), atol=2e-3, rtol=1e-3)
    cross = summed(form, at, new, fast.points)
    solved = np.linalg.solve(covariance(at), cross.T)
    assert_allclose(fast.predict(new), solved.T @ sample.targets, atol=0.01)
    left = np.diag(summed(form, at, new, new) - cross @ solved)
    assert_allclose(fast.variance(new), np.outer(left, fast.signal), rtol=0.02)


def parameters(log_noise):
    return np.array([-0.3, -0.8, -1.2, 1.5, 0.0, -2.0, log_noise])


@pytest.mark.parametrize(
    ("log_noise", "tolerance"), [(-10, 1e-5), (-2, 2e-3)], ids=["double", "single"]
)
@pytest.mark.parametrize("replicates", [0, 5])
def test_likelihood_and_its_gradient(table, log_noise, tolerance, replicates):
    columns, sample = prepare(*table)
    noise = np.full(sample.targets.shape[1], 0.02)
    repeats = (np.arange(60) < replicates).astype(int)
    sample = replace(sample, repeats=repeats, squares=np.outer(repeats, noise))

    def plain(at):
        scales, warps, ratio = split(at, 3)
        points = scales * columns.standardise(sample.unit, warps)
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
        points = scales * columns.standardise(sample.unit, warps)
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
        points, y = part.fit.points * part.scales, model.sample.targets[:, part.targets]
        gram = kernel(points, points) + np.diag(part.fit.noise / sample.weights)
        for row in range(60):
            rest = np.delete(np.arange(60), row)
            predicted = gram[row, rest] @ np.linalg.solve(gram[np.ix_(rest, rest)], y[rest])
            assert_allclose(model.left_out[row, part.targets], y[row] - predicted, atol=2e-3)
        expected = kernel(points, points) @ np.linalg.solve(gram, y) + model.offset[part.targets]
        assert_allclose(model.predict(sample.unit)[:, part.targets], expected, atol=2e-3)


@pytest.mark.parametrize("warp", [-14, -2, 0, 1e-9, 1e-3, 3, 14])
def test_the_saved_encoding_equals_the_solvers(warp):
    X = make_table()[0] * [1, 1e-6, 1e6, 100] + [0, 0, 0, 1e9]
    columns, warps, scales = find_columns(X), np.full(4, float(warp)), np.array([1, 2, 3, 4.0])
    space = Space.of(columns, warps)
    encoding = space.encoding(scales, scales / 4, np.outer([-1e6, 1e6], np.ones(4)))
    assert_allclose(
        encoding.encode(X), scales * (space.points(columns.to_unit(X)) + 0.25), atol=0.02
    )
    assert np.isfinite(encoding.encode(np.array([[-1e300] * 4, [1e300] * 4]))).all()


def test_an_outline_gives_the_likelihood_of_all_the_columns():
    rng = np.random.default_rng(0)
    columns, sample = prepare(rng.lognormal(size=(30, 200)), rng.normal(size=(30, 1)), np.ones(30))
    warps = rng.normal(size=200)
    at, outline = (
        np.r_[np.full(200, -3.0), warps, -10],
        outline_of(columns.standardise(sample.unit, warps)),
    )
    assert outline.shape == (30, 30)
    fast, plain = Likelihood(at, columns, sample, outline=outline), Likelihood(at, columns, sample)
    assert fast.value == pytest.approx(plain.value, abs=1e-8)
    assert_allclose(fast.predict(plain.points), plain.predict(plain.points), atol=1e-8)


@pytest.mark.parametrize("rich", [False, True])
def test_changes_along_coordinates_equal_those_of_moving_each(table, rich):
    u, coordinates, values = table[0] / 2, np.array([2, 0]), np.array([-1.2, 0.3, 1])
    student = make_student(u, table[1].shape[1], rich)
    arguments = student, u.T, coordinates, values[None, :, None]
    found = moved_trend(*arguments) + moved_centers(*arguments)
    for place, at in np.ndindex(2, 3):
        moved = np.where(np.arange(3) == coordinates[place], values[at], u)
        change = outputs_of(student, moved) - outputs_of(student, u)
        assert_allclose(found[:, place, at].T, change, atol=1e-10)


@pytest.mark.parametrize("size", [1, 80, 81, 333, 600])
def test_the_inverse_by_halves(size):
    root = np.random.default_rng(size).normal(size=(size, size))
    matrix = root @ root.T + np.eye(size)
    assert_allclose(inverse_triangle(cholesky(matrix)), np.tril(np.linalg.inv(matrix)), atol=1e-10)


def test_polynomials_that_share_one_sum_get_their_own_weights(table):
    X, y, weights = table
    space, loss = make_student(X, 1).space, SquaredLoss(np.full(y.shape[1], 1e-4), 0.1)
    lesson = Lesson(space.columns.to_unit(X), y, weights)
    terms = candidate_terms(np.ones(3), np.full(3, 3), 1)
    goal = HoldOut(lesson, lesson, loss, space, None, terms, None, None, 8, None, None, 1, None)
    straight = replace(space, warps=np.zeros(3))
    for own, powers in [(space, terms[[7, 0, 4]]), (straight, terms[:5]), (space, 5 * terms[:2])]:
        student = replace(goal.of_terms(powers), space=own)
        plain = Ridge(0.1).fit(features(student, own.points(lesson.unit)), y, weights)
        assert_allclose(
            goal.train(student, 1).weights[:-1], np.atleast_2d(plain.coef_).T, atol=1e-7
        )
