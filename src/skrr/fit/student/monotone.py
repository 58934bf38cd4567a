"""Make a student rise or fall with some columns, all over the box that the training rows span.

A slope is linear in the weights, so the nearest weights that keep it positive at some points solve
a quadratic programme. The points are found by exchange: search for the lowest slopes, add their
places, and solve again.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from skrr.data.prepared.expansion import Expansion
from skrr.fit.student.goal import Goal
from skrr.fit.student.model import Student
from skrr.fit.student.slopes import QUICK, THOROUGH, Box, lowest_slopes, slopes_of_design
from skrr.papers.linalg import cholesky
from skrr.runtime.arrays import Floats, Indices

# Slopes are held this far above 0, as a share of the error, so that none dips below it between the
# points. Across a whole range, that moves a prediction by a tenth of its error at most.
_MARGIN, _LEAST_MARGIN = 0.05, 1e-5
_MOST_ROUNDS = 30  # a bound on the time


@dataclass(frozen=True, eq=False)
class Monotone:
    goal: Goal
    expansion: Expansion
    signs: Indices  # for each of the user's columns: 1 to rise, -1 to fall, or 0

    def __call__(self, given: Student) -> Student:
        """Return the nearest student that obeys, which is the given one if it does."""
        student = self._with_monotone_coordinates(given)
        signs = self._directions(student)
        if not len(held := np.flatnonzero(signs * student.used)):
            return student
        box, outputs = self._box(student), range(student.weights.shape[1])
        if all(_lowest(student, t, held, signs, box, 0)[1] >= 0 for t in outputs):
            return student

        # With a line in each such coordinate, there are always weights that obey.
        lines = np.eye(len(signs), dtype=np.intp)[held]
        student = student.with_more(np.empty((0, len(signs))), lines)
        system = self.goal.system(student, known=True)[0]
        error = np.abs(self.goal.errors(student) * self.goal.loss.unit)
        margins = np.maximum(_MARGIN * np.sqrt(error.clip(max=1)), _LEAST_MARGIN)
        lower, weights = np.tril(cholesky(system.hessian)), student.weights.copy()
        for t in outputs:
            own = replace(student, weights=student.weights[:, [t]])
            weights[:-1, t] = _exchange(own, held, signs, box, lower, margins[t])
        weights[-1] -= system.column_means @ (weights - student.weights)[:-1]
        return replace(student, weights=weights)

    @cached_property
    def _of_finite(self) -> Indices:
        """The signs of the finite columns. A flag for a gap has no slope."""
        return self.signs[self.expansion.source] * ~self.expansion.is_tabled

    def _directions(self, student: Student) -> Indices:
        signs = self._of_finite[student.space.columns.source]
        if student.curves is None:
            return signs
        return np.where(student.curves[:, -1] < student.curves[:, 0], -signs, signs)

    def _with_monotone_coordinates(self, given: Student) -> Student:
        """A date's cycles go, and a curve loses its dips."""
        student, source = given, given.space.columns.source
        cyclic = np.array([self.expansion.made[at].cycle is not None for at in source])
        barred = cyclic & (self._of_finite[source] != 0)
        if (barred & student.used).any():
            if not student.seen[~barred].any():
                student = student.without(np.arange(student.n_centers))
            needy = np.flatnonzero(student.powers[:, barred].any(axis=1))
            student = student.without(student.n_centers + needy)
            student = student if barred.all() else student.only(np.flatnonzero(~barred))
        if student.curves is not None:
            ways = np.where(student.curves[:, -1:] < student.curves[:, :1], -1, 1)
            rising = student.curves * ways
            below = np.minimum.accumulate(rising[:, ::-1], axis=1)[:, ::-1]
            level = (np.maximum.accumulate(rising, axis=1) + below) / 2 * ways
            curves = np.where(self._directions(student)[:, None], level, student.curves)
            if (curves != student.curves).any():
                student = replace(student, curves=curves.astype(student.curves.dtype))
        if student is given:
            return given
        return replace(student, weights=self.goal.system(student, known=True)[0].solve())

    def _box(self, student: Student) -> Box:
        source, made = student.space.columns.source, self.expansion.made
        tables = {
            at: np.append(table, made[own].missing)
            for at, own in enumerate(source.tolist())
            if (table := made[own].table) is not None
        }
        return Box.of(student, self.goal.fitted.unit, tables, self.expansion.source[source])


def _lowest(
    student: Student, output: int, held: Indices, signs: Indices, box: Box, enough: float
) -> tuple[dict[int, tuple[Floats, Floats]], float]:
    """Return each held coordinate's lowest slopes with their places, and the least of all."""
    for effort in (QUICK, THOROUGH):
        found = {
            at: lowest_slopes(student, output, at, signs[at], box, effort) for at in held.tolist()
        }
        if (least := min(slopes.min() for _, slopes in found.values())) < enough:
            break
    return found, least


def _exchange(
    student: Student, held: Indices, signs: Indices, box: Box, lower: Floats, margin: float
) -> Floats:
    """Return the weights of a student with one output, apart from its intercept."""
    start, limits = student.weights[:-1, 0], np.empty((0, len(lower)))
    for remaining in reversed(range(_MOST_ROUNDS)):
        found, least = _lowest(student, 0, held, signs, box, margin / 2 if remaining else -np.inf)
        if not remaining or least >= margin / 2:
            break
        for at, (u, slopes) in found.items():
            rows = signs[at] * slopes_of_design(student, u[:, slopes < margin], at)[:-1].T
            limits = np.vstack([limits, rows])
        step, active = _least_step(lower, limits, margin - limits @ start)
        student = replace(student, weights=np.append(start + step, 0)[:, None])
        limits = limits[active | (np.arange(len(limits)) >= len(limits) - 2 * len(lower))]
    # If the rounds have run out, the lines make up what is still lacking.
    weights = student.weights[:-1, 0].copy()
    for at, (_, slopes) in found.items():
        line = np.argmax((student.powers[:, at] == 1) & (student.powers.sum(axis=1) == 1))
        lacking = max(margin / 2 - slopes.min(), 0)
        weights[student.n_centers + line] += signs[at] * lacking / student.gains[line]
    return weights


def _least_step(lower: Floats, limits: Floats, least: Floats) -> tuple[Floats, Floats]:
    """Minimise |lower.T @ step| with limits @ step >= least. Tell also which limits bind.

    This is least distance programming, by non-negative least squares (Lawson and Hanson).
    """
    normals = solve_triangular(lower, limits.T, lower=True)
    stacked = np.vstack([normals, least]) / np.linalg.norm(normals, axis=0)
    unit = np.abs(stacked[-1].max()) or 1.0
    stacked[-1] /= unit
    target = np.eye(len(stacked))[-1]
    duals = nnls(stacked, target, maxiter=100 * sum(stacked.shape))[0]
    left = stacked @ duals - target
    return solve_triangular(lower.T, -unit * left[:-1] / min(left[-1], -1e-15)), duals > 0
