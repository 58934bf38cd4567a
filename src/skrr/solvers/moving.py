"""Move a model's centres and scales by variable projection.

At each step the weights are solved exactly, and L-BFGS moves the rest. The kernel's exponent is
linear in (u, u^2, 1), so rows are lifted to that form once, and then one matrix product gives
every exponent and one more gives every derivative.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from skrr.model.arrays import Array, Floats, Indices
from skrr.rows import Block, Rows, beside, namespace
from skrr.solvers.exponential import bounded_exp
from skrr.solvers.ridge import residuals, ridge_system

_LONGEST_MOVE, _LONGEST_STRETCH = 10.0, 3.0  # in kernel widths; in log scale
# Moving ends when a step gains less than this share of the error's unit.
_LEAST_GAIN = 3e-5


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
        linear, square, constant = np.split(by_exponents[:-1, :-1].T, [width, 2 * width], axis=1)
        by_centers = 2 * squares * (linear - constant * centers)
        by_scales = -2 * squares * (square - centers * (2 * linear - constant * centers))
        return by_centers, by_scales.sum(axis=0)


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
        return (slopes * np.vstack([by_centers, by_scales])).ravel()

    def _levelled(self, step: Floats) -> Floats:
        return np.tanh(step.reshape(self._lengths.shape) / self._limits)


def lift(rows: Rows, single: bool) -> Rows:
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
    return rows.map(lambda lifted, targets: _design_block(lifted, targets, exponents)[:2])


def loss_and_gradient(rows: Rows, basis: Basis, penalty: float) -> tuple[float, Floats, Floats]:
    """Return the least ridge loss, and its gradients by the centres and by the log scales."""
    exponents = basis.exponents()
    blocks = rows.map(lambda lifted, targets: _design_block(lifted, targets, exponents))
    system = ridge_system(blocks.map(lambda *block: block[:2]), penalty)
    weights = system.solve()

    def derivatives(matrix: Array, targets: Array, kernel: Array, lifted: Array) -> Block:
        xp = namespace(matrix)
        errors = residuals(matrix, targets, weights)
        pulls = xp.astype(errors, lifted.dtype)
        if weights.shape[1] == 1:  # the same product, without a rows-by-centres temporary
            by_exponents = (lifted * pulls).T @ kernel * beside(weights.T, lifted)
        else:
            by_exponents = lifted.T @ (pulls @ beside(weights.T, lifted) * kernel)
        return xp.sum(errors * errors), by_exponents

    # The weights are optimal, so their own change adds nothing to the gradient.
    squares, by_exponents = blocks.sum(derivatives)
    loss = float(squares + system.penalty * (weights[:-1] ** 2).sum())
    return loss, *basis.gradients(2 * by_exponents)


def move(rows: Rows, basis: Basis, penalty: float, passes: int) -> Basis:
    """Return the basis after about so many passes. Errors of order 1 are taken to matter."""
    if not len(basis):
        return basis
    steps = Steps(basis, np.ones(len(basis)))

    def objective(step: Floats) -> tuple[float, Floats]:
        loss, *gradients = loss_and_gradient(rows, steps.moved(step), penalty)
        return loss / len(rows), steps.gradient(step, *gradients) / len(rows)

    return steps.moved(descend(objective, steps.size, passes, _LEAST_GAIN))


def descend(
    objective: Callable[[Floats], tuple[float, Floats]], size: int, passes: int, least_gain: float
) -> Floats:
    """Minimise from the origin by L-BFGS, with about so many calls."""
    options = {"maxfun": passes, "maxcor": 20, "maxls": 8, "ftol": least_gain, "gtol": 1e-7}
    return minimize(objective, np.zeros(size), jac=True, method="L-BFGS-B", options=options).x


def _design_block(lifted: Array, targets: Array, exponents: Floats) -> Block:
    xp = namespace(lifted)
    kernel = bounded_exp(lifted @ beside(exponents, lifted))
    # Neighbouring kernels are nearly parallel, so their products need double precision.
    return xp.astype(kernel, xp.float64, copy=False), targets, kernel, lifted
