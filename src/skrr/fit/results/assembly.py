"""Write a student as a formula, in the table's own units."""

from dataclasses import replace

import numpy as np

from skrr.fit.student.effects import in_chunks, moved_centers, moved_trend
from skrr.fit.student.model import Student
from skrr.fit.student.space import EDGE
from skrr.runtime.arrays import Array, Floats
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula, Trend
from skrr.runtime.ops import Centers

REACH = 1e6  # in training ranges: how far a trend is followed, which keeps its sums finite
# A trend is continued if its tangents foretell the outer quarter of the range, up to this share of
# the squared change there.
_INNER, _TOLERATED_SHARE, _TESTED_ROWS = 0.5, 0.1, 48
# A polynomial that mimics a plateau swings away just past the data. It is held a fiftieth of the
# range out, if it would change this many times as much across the margin as just inside it.
_NEAR_EDGE, _RUNAWAY_RATIO = 1.04, 2.0


def write_formula(
    student: Student, base: Formula, weights: Floats, unit: Floats, free: Array
) -> Formula:
    """`base` has the intercept and the link, and `weights` are the others in its units.

    `unit` are some training rows. `free` tells which of their columns may be followed far out.
    """
    if not len(weights):
        return base
    # The centres see the leading coordinates.
    order = np.argsort(~student.seen, kind="stable")
    student = student.only(order[student.used[order]])
    seen, count = student.seen, student.n_centers
    inner = slice(None) if student.is_rotated else seen
    gain = np.where(
        seen & (not student.is_rotated),
        student.projection.T[0] if student.is_rotated else student.projection,
        1,
    )
    continued, runs_away = _beyond_the_ends(student, unit[:_TESTED_ROWS])
    continued &= free[student.space.kept]
    logs, factors = student.log_precisions, student.gains / np.prod(gain**student.powers, axis=1)
    held = np.where(runs_away, _NEAR_EDGE, EDGE)
    formula = replace(base, encoding=encode(student, np.where(continued, REACH, held)).scaled(gain))
    if continued.any():
        formula = replace(formula, edges=np.outer([-EDGE, EDGE], gain))
    if len(student.powers):
        formula = replace(formula, trend=Trend(student.powers, weights[count:] * factors[:, None]))
    if not count:
        return formula
    positions = np.ascontiguousarray(student.centers[:, inner])
    return replace(
        formula,
        rotation=student.projection[seen] if student.is_rotated else None,
        centers=Centers(positions, None if logs is None else student.precisions[:, inner]),
        weights=weights[:count],
    )


def encode(student: Student, reach: Floats | float = EDGE) -> Encoding:
    """Return the student's u, followed so far below and above the middle of each range."""
    space, ones = student.space, np.ones(len(student.space))
    if student.curves is None:
        return space.encoding(ones, 0 * ones, np.outer([-1, 1], ones) * reach)
    # A straight curve is only a gain and an offset. The others are looked up by their place.
    curved, (first, last) = student.curved, student.curves[:, [0, -1]].T.astype(np.float64)
    middle = (student.curves.shape[1] - 1) / 2
    gain = np.where(curved, middle, (last - first) / 2)
    encoding = space.encoding(
        gain, np.where(curved, middle, (last + first) / 2), np.outer([-1, 1], ones)
    )
    curves = [
        own if bent else None
        for own, bent in zip(student.curves.astype(np.float64), curved, strict=True)
    ]
    return replace(encoding, curves=tuple(curves))


def _beyond_the_ends(student: Student, unit: Floats) -> tuple[Array, Array]:
    """Tell two things for each end of each coordinate.

    The first is whether the trend may go on along its tangent, and the second whether a high power
    takes over beyond the data.
    """
    continued, runs_away = np.zeros((2, 2, len(student.space)), dtype=bool)
    if student.curves is not None:  # which hold their ends
        return continued, runs_away
    u, ends = student.encode(unit).T, [0, 3, 4, 5]
    stations = np.outer([-1, 1], [_INNER, _INNER + 1e-4, EDGE - 1e-4, EDGE, 1, 2 - EDGE])
    size = stations.size * len(unit) * student.weights.shape[1]
    for own in in_chunks(np.flatnonzero(student.powers.any(axis=0)), size):
        shape = (student.weights.shape[1], len(own), 2, -1, len(unit))  # by end, station and row
        trend = moved_trend(student, u, own, stations.reshape(1, -1, 1)).reshape(shape)
        rest = moved_centers(student, u, own, stations[:, ends].reshape(1, -1, 1)).reshape(shape)
        inner, edge, end, inside = (trend[:, :, :, ends] + rest).transpose(3, 0, 1, 2, 4)
        tangents = (trend[:, :, :, 1:4:2] - trend[:, :, :, :3:2]) * ((EDGE - _INNER) / 1e-4)
        misses = _squares(tangents - (edge - inner)[:, :, :, None]).max(axis=2)
        continued[:, own] = (misses < _TOLERATED_SHARE * _squares(edge - inner)).T
        runs_away[:, own] = (_squares(edge - end) > _RUNAWAY_RATIO**2 * _squares(end - inside)).T
    return continued, runs_away & (student.powers > 2).any(axis=0)


def _squares(changes: Floats) -> Floats:
    return (changes * changes).sum(axis=(0, -1))
