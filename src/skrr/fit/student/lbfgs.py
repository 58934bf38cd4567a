"""Train a plain student on a few thousand rows by L-BFGS, to high precision.

Centres and scales move, and u stays as it is. Under squared error the weights are solved exactly
at each step (variable projection). Under any other loss they step along with the rest.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from skrr.data.rows.exponential import bounded_exp
from skrr.fit.losses import Loss, SoftmaxLoss, SquaredLoss, in_units, probabilities
from skrr.fit.student.model import Student
from skrr.fit.student.ridge import RidgeSystem, rounding
from skrr.papers.linalg import cholesky, solve_lower
from skrr.runtime.arrays import Floats
from skrr.runtime.numpy_ops import aligned

_LONGEST_MOVE, _LONGEST_STRETCH = 10.0, 3.0  # in kernel widths; in log scale
_LEAST_GAIN = 3e-5  # of a step, in units of the loss
# Kernel values: enough for double precision to cost time.
_LEAST_SINGLE_VALUES = 10**5
# A joint pass costs less than one of variable projection, and achieves less.
_PASSES_PER_STEP, _PASSES_PER_ROUND = 2.5, 50
# The weights take up most of what moving a centre changes, which leaves it this share as stiff.
_CENTER_STIFFNESS = 0.1


def train(
    student: Student, loss: Loss, u: Floats, targets: Floats, weights: Floats, steps: int
) -> Student:
    """Return the student after about so many passes. u's precision is that of the kernel."""
    rows = _Rows(student, u, targets, weights)
    if isinstance(loss, SquaredLoss):
        return _project(student, loss, rows, steps) if student.n_centers else student
    for remaining in range(int(_PASSES_PER_STEP * steps), 0, -_PASSES_PER_ROUND):
        student = _step_jointly(student, loss, rows, min(remaining, _PASSES_PER_ROUND))
    return student


class _Rows:
    """What stays the same from step to step. Each row is multiplied by the root of its weight."""

    def __init__(self, student: Student, u: Floats, targets: Floats, weights: Floats) -> None:
        u, self.roots = np.ascontiguousarray(u.T), np.sqrt(weights).astype(u.dtype)
        self.targets, self.count = np.ascontiguousarray(targets.T), len(weights)
        # The kernel's own exponential applies the weight.
        self._lifted = np.vstack([u, u * u, np.ones_like(self.roots), np.log(self.roots)])
        self._design = aligned(len(student.weights), self.count, u.dtype)
        self._design[student.n_centers :] = student.terms(u) * self.roots

    def design(self, student: Student) -> Floats:
        exponents = np.ones((student.n_centers, len(self._lifted)), self._lifted.dtype)
        exponents[:, :-1] = student.exponents.T * self._stretch(student)
        bounded_exp(np.matmul(exponents, self._lifted, out=self._design[: len(exponents)]), True)
        return self._design

    def gradients(self, student: Student, residuals: Floats) -> tuple[Floats, Floats]:
        """Given a gradient by the outputs, return those by the centres and their log precisions."""
        kernel, lifted = self._design[: student.n_centers], self._lifted[:-1]
        weights, residuals = student.weights[: len(kernel)], residuals.astype(kernel.dtype)
        if len(residuals) == 1:  # the same product, without a centres-by-rows temporary
            sums = weights * (kernel @ (lifted * residuals).T)
        else:
            sums = (weights.astype(kernel.dtype) @ residuals * kernel) @ lifted.T
        return student.by_centers(sums * self._stretch(student))

    def _stretch(self, student: Student) -> Floats:
        return np.concatenate([student.projection, student.projection**2, [1]])


class _Steps:
    """A student as a function of one flat vector, in which all directions are about as stiff."""

    def __init__(self, student: Student, strides: Floats) -> None:
        """A unit step moves each centre by its stride, in widths of the kernel."""
        self._start, count = student, student.n_centers
        # A scale acts on all centres at once, so its steps are shorter.
        strides = np.append(strides, np.float64(np.sum(strides**-2.0) or 1) ** -0.5)[:, None]
        self._lengths = strides * student.seen
        # A line search may try absurd steps, so they level off before anything can overflow.
        longest = np.where(np.arange(len(strides)) < count, _LONGEST_MOVE, _LONGEST_STRETCH)
        self._limits, self.size = longest[:, None] / strides, self._lengths.size

    def moved(self, step: Floats) -> Student:
        start, change = self._start, self._lengths * self._limits * self._levelled(step)
        stretch = np.exp(change[-1])
        centers = (start.centers + change[:-1]) * stretch
        return replace(start, projection=start.projection * stretch, centers=centers)

    def gradient(self, step: Floats, by_centers: Floats, by_precisions: Floats) -> Floats:
        levelled = self._levelled(step)
        stretch = np.exp(self._lengths[-1] * self._limits[-1] * levelled[-1])
        by_changes = np.vstack([by_centers * stretch, 2 * by_precisions.sum(axis=0)])
        return (self._lengths * (1 - levelled**2) * by_changes).ravel()

    def _levelled(self, step: Floats) -> Floats:
        return np.tanh(step.reshape(self._lengths.shape) / self._limits)


def _project(student: Student, loss: Loss, rows: _Rows, passes: int) -> Student:
    steps, factors = _Steps(student, np.ones(student.n_centers)), 1 / loss.unit
    targets, first = rows.targets * rows.roots, rows.design(student)
    mean_square = float(np.vdot(first[: student.n_centers], first[: student.n_centers]))
    # Sums in single precision are safe while they raise the penalty by no more than itself.
    noise = rounding(len(first), False) * mean_square / student.n_centers
    precise = first.dtype == np.float64 or first.size < _LEAST_SINGLE_VALUES or noise > loss.penalty

    def solved(design: Floats, precise: bool) -> Floats:
        design = design.astype(np.float64, copy=False) if precise else design
        gram, cross = design @ design.T, design @ targets.T.astype(design.dtype)
        system = RidgeSystem.of(gram.astype(float), cross.astype(float), loss.penalty, precise)
        return system.solve()

    def objective(step: Floats) -> tuple[float, Floats]:
        moved = steps.moved(step)
        design = rows.design(moved)
        try:
            weights = solved(design, precise)
        except np.linalg.LinAlgError:  # rounding has outweighed the penalty after all
            weights = solved(design, True)
        residuals = (weights.T if precise else weights.T.astype(design.dtype)) @ design - targets
        squares = (residuals**2).sum(axis=1) + loss.penalty * (weights[:-1] ** 2).sum(axis=0)
        # The weights are optimal, so their own change adds nothing to the gradient.
        gradients = rows.gradients(
            replace(moved, weights=weights), 2 * factors[:, None] * residuals
        )
        return squares @ factors / rows.count, steps.gradient(step, *gradients) / rows.count

    return steps.moved(_minimise(objective, steps.size, passes))


def _step_jointly(student: Student, loss: Loss, rows: _Rows, passes: int) -> Student:
    """Each parameter steps in units of its curvature, which is measured once."""
    factor, stiffness = _curvatures(student, loss, rows)
    steps, shape = _Steps(student, stiffness**-0.5), student.weights.shape
    factors, targets = in_units(loss, shape[1]), rows.targets.astype(rows.roots.dtype)
    squares = rows.roots**2

    def moved(step: Floats) -> Student:
        change = solve_lower(factor, step[steps.size :].reshape(shape), transposed=True)
        return replace(steps.moved(step[: steps.size]), weights=student.weights + change)

    def objective(step: Floats) -> tuple[float, Floats]:
        model = moved(step)
        design, weights = rows.design(model), model.weights
        outputs = weights.T.astype(design.dtype) @ design / rows.roots
        total = (loss.deviance(outputs, targets) * squares).sum(axis=1, dtype=float) @ (
            1 / loss.unit
        )
        total += loss.penalty * (weights[:-1] ** 2).sum(axis=0) @ factors
        residuals = loss.residuals(outputs, targets) * rows.roots
        residuals *= 2 * factors[:, None].astype(design.dtype)
        by_weights = (design @ residuals.T).astype(np.float64)
        by_weights[:-1] += 2 * loss.penalty * weights[:-1] * factors
        by_places = steps.gradient(step[: steps.size], *rows.gradients(model, residuals))
        return total / rows.count, np.append(
            by_places, solve_lower(factor, by_weights)
        ) / rows.count

    return moved(_minimise(objective, steps.size + student.weights.size, passes))


def _curvatures(student: Student, loss: Loss, rows: _Rows) -> tuple[Floats, Floats]:
    """Return a factor of the curvature in one output's weights, and that in each centre."""
    design, weights = rows.design(student), student.weights.astype(rows.roots.dtype)
    outputs, own = weights.T @ design / rows.roots, weights[: student.n_centers]
    by_row, scale = loss.curvature(outputs), 2 * float(np.mean(1 / loss.unit)) / rows.count
    if isinstance(loss, SoftmaxLoss):
        found, by_row = probabilities(outputs), by_row / (len(outputs) - 1)
        by_center = (own * own) @ found - (own @ found) ** 2
    else:
        by_center = (own * own).sum(axis=1, keepdims=True) * by_row
    weighted = (design * np.sqrt(by_row)).astype(np.float64)
    gram = weighted @ weighted.T
    gram.flat[:: len(gram) + 1] += loss.penalty + 1e-12 * gram.trace()
    stiffness = (
        _CENTER_STIFFNESS * scale * np.abs((by_center * design[: len(own)] ** 2).sum(axis=1))
    )
    # A centre with hardly any weight must not be thrown far.
    return cholesky(scale * gram), stiffness + 1e-4 + 0.05 * stiffness.sum() / max(len(own), 1)


def _minimise(
    objective: Callable[[Floats], tuple[float, Floats]], size: int, passes: int
) -> Floats:
    options = {"maxfun": passes, "maxcor": 20, "maxls": 8, "ftol": _LEAST_GAIN, "gtol": 1e-7}
    return minimize(objective, np.zeros(size), jac=True, method="L-BFGS-B", options=options).x
