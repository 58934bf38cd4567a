"""Move a model's centres and scales by variable projection.

At each step the weights are solved exactly, and L-BFGS moves the rest. The kernel's exponent is
linear in (u, u^2, 1), so rows are lifted to that form once, and then one matrix product gives
every exponent and one more gives every derivative.
"""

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
    width, centers = len(basis.scales), basis.centers
    linear, square, constant = np.split(by_exponents[:-1, :-1].T, [width, 2 * width], axis=1)
    by_centers = 4 * basis.scales**2 * (linear - constant * centers)
    by_scales = -4 * basis.scales**2 * (square - centers * (2 * linear - constant * centers))
    loss = float(squares + system.penalty * (weights[:-1] ** 2).sum())
    return loss, by_centers, by_scales.sum(axis=0)


def move(rows: Rows, basis: Basis, penalty: float, steps: int) -> Basis:
    """Return the basis after about `steps` passes. Errors of order 1 are taken to matter."""
    if not len(basis):
        return basis
    # Centres step in units of the kernel's width. A scale acts on all centres at once, so its
    # steps are shorter.
    lengths = np.zeros((len(basis) + 1, len(basis.scales)))
    np.divide(1, basis.scales, where=basis.scales > 0, out=lengths[:-1])
    lengths[-1] = len(basis) ** -0.5
    # A line search may try absurd steps, so they level off before anything can overflow.
    limits = np.append(np.full(len(basis), _LONGEST_MOVE), _LONGEST_STRETCH / lengths[-1, 0])[
        :, None
    ]

    def displaced(step: Floats) -> tuple[Basis, Floats]:
        levelled = np.tanh(step.reshape(lengths.shape) / limits)
        change = lengths * limits * levelled
        moved = Basis(basis.centers + change[:-1], basis.scales * np.exp(change[-1]))
        return moved, lengths * (1 - levelled**2)

    def objective(step: Floats) -> tuple[float, Floats]:
        moved, slopes = displaced(step)
        loss, by_centers, by_scales = loss_and_gradient(rows, moved, penalty)
        return loss / len(rows), (slopes * np.vstack([by_centers, by_scales])).ravel() / len(rows)

    options = {"maxfun": steps, "maxcor": 20, "maxls": 8, "ftol": _LEAST_GAIN, "gtol": 1e-7}
    found = minimize(
        objective, np.zeros(lengths.size), jac=True, method="L-BFGS-B", options=options
    )
    return displaced(found.x)[0]


def _design_block(lifted: Array, targets: Array, exponents: Floats) -> Block:
    xp = namespace(lifted)
    kernel = bounded_exp(lifted @ beside(exponents, lifted))
    # Neighbouring kernels are nearly parallel, so their products need double precision.
    return xp.astype(kernel, xp.float64, copy=False), targets, kernel, lifted
