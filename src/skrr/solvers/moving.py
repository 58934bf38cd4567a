"""Move a model's centres and scales by variable projection.

At each step the weights are solved exactly, and L-BFGS moves the rest. The kernel's exponent is
linear in (u, u^2, 1), so rows are lifted to that form once, and then one matrix product gives
every exponent and one more gives every derivative.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.optimize import minimize

from skrr.model.arrays import Array, Floats, Indices
from skrr.rows.blocks import Block, Rows, beside, namespace
from skrr.rows.memory import MemoryRows
from skrr.solvers.exponential import bounded_exp
from skrr.solvers.ridge import least_penalty, residuals, ridge_system

_LONGEST_MOVE, _LONGEST_STRETCH = 10.0, 3.0  # in kernel widths; in log scale
# Moving ends when a step gains less than this share of the error's unit.
_LEAST_GAIN = 3e-5
# Kernel values: few enough to keep between two passes; many enough for precision to cost time.
_MOST_KEPT_VALUES, _LEAST_SINGLE_VALUES = 2 * 10**7, 10**5
_TOLERATED = 2.0  # the factor by which single precision may raise the penalty
AnyRows = TypeVar("AnyRows", bound=Rows)


@dataclass(frozen=True)
class Basis:
    """The functions exp(-|scales * (u - center)|^2). A scale of 0 leaves a coordinate out."""

    centers: Floats
    scales: Floats

    def __len__(self) -> int:
        return len(self.centers)

    def without(self, deleted: Indices) -> "Basis":
        return replace(self, centers=np.delete(self.centers, deleted, axis=0))

    def exponents(self) -> Floats:
        """Return the matrix that takes lifted rows to exponents; the intercept's is last."""
        width, squares = len(self.scales), self.scales**2
        matrix = np.zeros((2 * width + 2, len(self) + 1))
        matrix[:width, :-1] = 2 * (squares * self.centers).T
        matrix[width:-2, :-1] = -squares[:, None]
        matrix[-2, :-1] = -(self.centers**2) @ squares
        matrix[-1] = 1
        return matrix

    def gradients(self, by_exponents: Floats) -> tuple[Floats, Floats]:
        """Turn a gradient by `exponents()` into those by the centres and by the log scales."""
        width, centers, squares = len(self.scales), self.centers, self.scales**2
        sums = by_exponents[:-1, :-1].T
        linear, square, constant = sums[:, :width], sums[:, width:-1], sums[:, -1:]
        by_centers = 2 * squares * (linear - constant * centers)
        by_scales = -2 * squares * (square - centers * (2 * linear - constant * centers))
        return by_centers, by_scales.sum(axis=0)


@dataclass(frozen=True)
class Fitted:
    basis: Basis
    weights: Floats  # the intercept is the last row


class Steps:
    """A basis as a function of one flat vector, in which all directions are about as stiff."""

    def __init__(self, basis: Basis, strides: Floats) -> None:
        """A unit step moves each centre by its stride, in widths of the kernel."""
        self._basis = basis
        # A scale acts on all centres at once, so its steps are shorter.
        strides = np.append(strides, (np.sum(strides**-2.0) or 1) ** -0.5)[:, None]
        self._lengths = np.ones((len(basis) + 1, len(basis.scales))) * strides * (basis.scales > 0)
        self._lengths[:-1] /= np.where(basis.scales > 0, basis.scales, 1)
        # A line search may try absurd steps, so they level off before anything can overflow.
        longest = np.append(np.full(len(basis), _LONGEST_MOVE), _LONGEST_STRETCH)
        self._limits = longest[:, None] / strides
        self.size = self._lengths.size

    def moved(self, step: Floats) -> Basis:
        change = self._lengths * self._limits * self._levelled(step)
        return Basis(self._basis.centers + change[:-1], self._basis.scales * np.exp(change[-1]))

    def gradient(self, step: Floats, by_centers: Floats, by_scales: Floats) -> Floats:
        slopes = self._lengths * (1 - self._levelled(step) ** 2)
        return (slopes * np.concatenate([by_centers, by_scales[None]])).ravel()

    def _levelled(self, step: Floats) -> Floats:
        return np.tanh(step.reshape(self._lengths.shape) / self._limits)


def lift(rows: AnyRows, single: bool) -> AnyRows:
    """Turn blocks of (points, targets, weights) into (lifted points, weighted targets).

    The last lifted column is half the log of the row's weight, so the kernel's own exponential
    applies the weight. With `single`, exponentials are taken in single precision.
    """

    def lifted(points: Array, targets: Array, weights: Array) -> Block:
        xp = namespace(points)
        weights = weights[:, None]
        parts = [points, points * points, xp.ones_like(weights), xp.log(weights) / 2]
        dtype = xp.float32 if single else xp.float64
        return xp.astype(xp.concat(parts, axis=1), dtype), targets * xp.sqrt(weights)

    return rows.map(lifted)


def design(rows: Rows, basis: Basis) -> Rows:
    """Turn lifted rows into blocks of (design, targets) for ridge regression."""
    exponents = basis.exponents()
    return rows.map(lambda lifted, targets: _design(kernel_values(lifted, exponents), targets))


def loss_and_gradient(
    rows: Rows, basis: Basis, penalty: float, precise: bool = True
) -> tuple[float, Floats, Floats]:
    """Return the least ridge loss, and its gradients by the centres and by the log scales.

    Unless `precise`, the normal equations are summed in the rows' own precision.
    """
    exponents = basis.exponents()
    blocks = rows.map(lambda lifted, targets: (kernel_values(lifted, exponents), targets, lifted))
    if isinstance(blocks, MemoryRows) and len(rows) * len(basis) <= _MOST_KEPT_VALUES:
        blocks = blocks.kept()
    blocks = blocks.map(
        lambda kernel, targets, lifted: (*_design(kernel, targets, precise), kernel, lifted)
    )
    system = ridge_system(blocks.map(lambda *block: block[:2]), penalty, precise)
    weights = system.solve()

    def derivatives(matrix: Array, targets: Array, kernel: Array, lifted: Array) -> Block:
        xp = namespace(matrix)
        errors = residuals(matrix, targets, weights)
        pulls = xp.astype(errors, lifted.dtype)
        if weights.shape[1] == 1:  # the same product, without a rows-by-centres temporary
            by_exponents = (lifted * pulls).T @ kernel * beside(weights.T, lifted)
        else:
            by_exponents = lifted.T @ (pulls @ beside(weights.T, lifted) * kernel)
        return xp.sum(errors * errors, dtype=xp.float64), by_exponents

    # The weights are optimal, so their own change adds nothing to the gradient.
    squares, by_exponents = blocks.sum(derivatives)
    loss = float(squares + system.penalty * (weights[:-1] ** 2).sum())
    return loss, *basis.gradients(2 * by_exponents)


def move(rows: Rows, basis: Basis, penalty: float, passes: int, guide: Rows | None = None) -> Basis:
    """Return the basis after about so many passes. Errors of order 1 are taken to matter.

    `guide` is many more rows, of which these are a sample.
    """
    if not len(basis):
        return basis
    steps = Steps(basis, np.ones(len(basis)))
    precise = len(rows) * len(basis) < _LEAST_SINGLE_VALUES or _needs_double(rows, basis, penalty)

    def objective(own: Rows, step: Floats) -> tuple[float, Floats]:
        moved = steps.moved(step)
        try:
            loss, *gradients = loss_and_gradient(own, moved, penalty, precise or own is guide)
        except np.linalg.LinAlgError:  # rounding has outweighed the penalty after all
            loss, *gradients = loss_and_gradient(own, moved, penalty)
        return loss / len(own), steps.gradient(step, *gradients) / len(own)

    return steps.moved(descend(objective, rows, guide, steps.size, passes, _LEAST_GAIN))


def descend(
    objective: Callable[[Rows, Floats], tuple[float, Floats]],
    rows: Rows,
    guide: Rows | None,
    size: int,
    passes: int,
    least_gain: float,
) -> Floats:
    """Minimise a mean over the rows by L-BFGS from the origin, with about so many calls.

    A linear term makes up the gradient at the origin to that on the `guide`. The sample then
    supplies only the curvature, and the minimum is near the guide's, for one look at it.
    """
    origin = tilt = np.zeros(size)
    if guide is not None:
        tilt = objective(guide, origin)[1] - objective(rows, origin)[1]

    def tilted(step: Floats) -> tuple[float, Floats]:
        value, gradient = objective(rows, step)
        return value + float(tilt @ step), gradient + tilt

    options = {"maxfun": passes, "maxcor": 20, "maxls": 8, "ftol": least_gain, "gtol": 1e-7}
    return minimize(tilted, origin, jac=True, method="L-BFGS-B", options=options).x


def kernel_values(lifted: Array, exponents: Floats) -> Array:
    """Return a block's weighted kernel as rows by centres, with the intercept's column last."""
    return bounded_exp(lifted @ beside(exponents, lifted), overwrite=True)


def _design(kernel: Array, targets: Array, precise: bool = True) -> Block:
    xp = namespace(kernel)
    # Neighbouring kernels are nearly parallel, so their products need double precision.
    dtype = xp.float64 if precise else kernel.dtype
    return xp.astype(kernel, dtype, copy=False), xp.astype(targets, dtype, copy=False)


def _needs_double(rows: Rows, basis: Basis, penalty: float) -> bool:
    """Tell whether the penalty is too weak to outweigh the rounding of single precision."""
    (trace,) = design(rows, basis).sum(lambda matrix, _: (namespace(matrix).sum(matrix * matrix),))
    return least_penalty(float(trace), len(basis) + 1, precise=False) > _TOLERATED * penalty
