"""A student with every part, and the ways to take one part from it.

The parts are a curve for each column, a rotation, and widths for each centre.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from skrr.data.prepared.ranges import warp
from skrr.fit.losses import SoftmaxLoss
from skrr.fit.seeding import pairwise_distances, spread_out
from skrr.fit.student.goal import Goal
from skrr.fit.student.model import Student
from skrr.runtime.arrays import Floats, Indices

MOST_COLUMNS = 256  # beyond which the rows cannot settle a projection
_KNOTS = 17  # which halve to 9, 5 and 3
_MOST_DIRECTIONS, _SEEDING_ROWS = 16, 1500
_WARPS = np.array([0, 1, -1, 2, -2, 3.5, -3.5, 5, -5, 7, 9, 12])
_WARP_PRICE = 0.15  # in entropy: what a logarithm must add to be worth computing
# The points' length, in kernel widths, and how far the centres' log precisions start above 0.
# Training changes widths only slowly, so there must be broad and narrow centres from the start.
_START, _CLASS_START = (3.0, 4.0), (1.6, 3.0)
_WEAKEST_SHARE = 0.25  # of the curves, directions or columns, which one step takes

Removal = Callable[[Student], Student]


def with_every_part(goal: Goal, count: int, rng: np.random.Generator) -> Student:
    unit, width = goal.fitted.unit[:_SEEDING_ROWS], len(goal.space)
    space = replace(goal.space, warps=_even_warps(unit))
    points, knots = space.points(unit), np.linspace(-1, 1, _KNOTS)
    lines = (knots - points.mean(axis=0)[:, None]) / np.maximum(points.std(axis=0), 0.05)[:, None]
    # Halfway between the column itself and its ranks, each with a spread of about 1.
    ranks = 3.4 * ((points[:, :, None] < knots).mean(axis=0) - 0.5)
    curves = np.where((space.columns.levels > 2)[:, None], (lines.clip(-4, 4) + ranks) / 2, lines)
    # The teacher has seen few of the rows, so its scales are believed only halfway.
    scales = np.sqrt(goal.scales / goal.space.standardising)
    length, narrowest = _CLASS_START if isinstance(goal.loss, SoftmaxLoss) else _START
    scales *= length / np.linalg.norm(scales)
    student = replace(goal.of_terms(np.eye(width, dtype=np.intp)), space=space, curves=curves)
    u, rotation = student.encode(unit), np.diag(scales)
    if width > _MOST_DIRECTIONS:
        rotation = rotation @ np.linalg.eigh(np.cov((u * scales).T))[1][:, -_MOST_DIRECTIONS:]
    none = np.empty((0, rotation.shape[1]))
    student = replace(student, projection=rotation, centers=none, log_precisions=none)
    return with_more_centers(student, u, np.ones(len(u)), count, (0, narrowest), rng)


def grown(student: Student, goal: Goal, count: int, rng: np.random.Generator) -> Student:
    """Add narrow centres where the student errs most."""
    lesson = goal.fitted.take(rng.permutation(len(goal.fitted))[: 2 * _SEEDING_ROWS])
    u = student.encode(lesson.unit)
    errors = goal.loss.deviance(student.outputs(u.T), lesson.targets.T).sum(axis=0) * lesson.weights
    worst = np.argsort(-errors)[:_SEEDING_ROWS]
    logs = np.asarray(student.log_precisions).mean(axis=1)
    span = float(np.median(logs)), float(logs.max()) + 1
    return with_more_centers(student, u[worst], np.abs(errors[worst]) + 1e-12, count, span, rng)


def with_more_centers(
    student: Student,
    u: Floats,
    odds: Floats,
    count: int,
    log_precisions: tuple[float, float],
    rng: np.random.Generator,
) -> Student:
    chosen = spread_out(pairwise_distances(student.project(u.T).T), odds, count, rng)
    more = student.with_more(u[chosen], student.powers)
    np.asarray(more.log_precisions)[student.n_centers :] += np.linspace(
        *log_precisions, len(chosen)
    )[:, None]
    return more


def removals(student: Student, goal: Goal, unit: Floats) -> Iterator[Removal]:
    """Yield each way to make a student smaller, other than deleting centres and terms.

    Each leaves the others possible, so long as they are applied in this order.
    """
    u, effects = student.encode(unit), goal.effects(student, 256).sum(axis=1)
    if len(curved := np.flatnonzero(student.curved)):
        straight = _resampled(student, unit, 2).encode(unit)
        bent = effects * (u - straight).var(axis=0) / (u.var(axis=0) + 1e-12)
        yield lambda own: _resampled(own, unit, 2, _weakest(bent, curved))
        if (knots := np.asarray(student.curves).shape[1]) > 3:
            yield lambda own: _resampled(own, unit, knots // 2 + 1)
    if student.is_rotated and student.projection.shape[0] == student.projection.shape[1]:
        yield lambda own: _unrotated(own, u)
    if student.is_rotated and student.projection.shape[1] > 1:
        yield lambda own: _with_fewer_directions(own, u)
    if student.log_precisions is not None:
        yield _with_shared_widths
    if len(student.space) > 1:
        yield lambda own: _without_columns(own, u, _weakest(effects, np.arange(len(effects))))


def _even_warps(unit: Floats) -> Floats:
    """Return the warps that spread each column's rows most evenly among the knots."""
    width, entropies = unit.shape[1], []
    for each in _WARPS[:, None]:
        knots = np.minimum(warp(unit, each) * (_KNOTS - 1), _KNOTS - 2).astype(np.intp)
        counts = np.bincount((knots + _KNOTS * np.arange(width)).ravel(), minlength=_KNOTS * width)
        shares = counts.reshape(width, _KNOTS) / len(unit)
        entropies.append(-(shares * np.log(shares + 1e-12)).sum(axis=1) - _WARP_PRICE * bool(each))
    return _WARPS[np.argmax(entropies, axis=0)]


def _weakest(strengths: Floats, among: Indices) -> Indices:
    return among[np.argsort(strengths[among])[: max(1, int(_WEAKEST_SHARE * len(among)))]]


def _resampled(student: Student, unit: Floats, knots: int, only: Indices | None = None) -> Student:
    """Fit curves of fewer knots to the student's. With two, they are lines on the same knots."""
    curves, points = np.asarray(student.curves), student.space.points(unit)
    old, new = np.linspace(-1, 1, curves.shape[1]), np.linspace(-1, 1, knots)
    found = curves.copy() if knots == 2 else np.empty((len(curves), knots))
    for index in range(len(curves)) if only is None else only:
        at = np.append(points[:500, index], old)  # the knots count where there are no rows
        hats = np.maximum(1 - np.abs(at[:, None] - new) * (knots - 1) / 2, 0)
        values = np.linalg.solve(hats.T @ hats, hats.T @ np.interp(at, old, curves[index]))
        found[index] = np.interp(old, new, values) if knots == 2 else values
    return replace(student, curves=found)


def _unrotated(student: Student, u: Floats) -> Student:
    scales = np.abs(student.projection.diagonal()) + 1e-3
    places = student.centers @ np.linalg.pinv(student.projection, rcond=0.02)
    return replace(
        student, projection=scales, centers=places.clip(u.min(axis=0), u.max(axis=0)) * scales
    )


def _with_fewer_directions(student: Student, u: Floats) -> Student:
    if not student.is_rotated:
        return student
    z, sizes = student.project(u.T).T, np.abs(student.weights[: student.n_centers]).sum(axis=1)
    strengths = z.var(axis=0) * (sizes @ student.precisions)
    kept = np.delete(np.arange(len(strengths)), _weakest(strengths, np.arange(len(strengths))))
    logs = None if student.log_precisions is None else student.log_precisions[:, kept]
    return replace(
        student,
        projection=student.projection[:, kept],
        centers=student.centers[:, kept],
        log_precisions=logs,
    )


def _with_shared_widths(student: Student) -> Student:
    factors = np.exp(np.asarray(student.log_precisions).mean(axis=0) / 2)
    return replace(
        student,
        projection=student.projection * factors,
        centers=student.centers * factors,
        log_precisions=None,
    )


def _without_columns(student: Student, u: Floats, idle: Indices) -> Student:
    if student.is_rotated:  # the centres move as the rows do
        student = replace(
            student, centers=student.centers - u[:, idle].mean(axis=0) @ student.projection[idle]
        )
    return student.only(np.delete(np.arange(len(student.space)), idle))
