"""Step a model's weights, centres and scales together, under a loss that is not quadratic.

Each parameter steps in units of its curvature, which is measured once for a descent.
Outputs are kept as outputs by rows, for sums over a few classes are then fast.
"""

from typing import Protocol

import numpy as np

from skrr.data.rows.blocks import Block, Rows, beside, namespace
from skrr.fit.student.basis import Fitted, kernel_values
from skrr.fit.student.steps import Steps, descend
from skrr.papers.linalg import cholesky, solve_lower
from skrr.runtime.arrays import Array, Floats

_LEAST_GAIN = 1e-5
# The weights take up most of what moving a centre changes, which leaves it this share as stiff.
_CENTER_STIFFNESS = 0.1


class Pointwise(Protocol):
    """A loss as a function of a block's outputs."""

    @property
    def penalty(self) -> float: ...

    def pulls(self, outputs: Array, targets: Array) -> tuple[Array, Array]:
        """Return the block's loss, and its gradient by the outputs."""

    def curvatures(self, outputs: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
        """Return each row's curvature in one output, and along each centre's weights."""


def forward(lifted: Array, exponents: Floats, weights: Floats) -> tuple[Array, Array]:
    """Return the kernel's values as rows by centres, and the outputs."""
    kernel = kernel_values(lifted, exponents)
    return kernel, beside(weights.T, lifted) @ kernel.T


def loss_and_gradient(loss: Pointwise, rows: Rows, model: Fitted) -> tuple[float, Floats, Floats]:
    """Return the penalised loss, and its gradients by the weights and by the exponents."""
    exponents, weights = model.basis.exponents(), model.weights

    def sums(lifted: Array, targets: Array) -> Block:
        kernel, outputs = forward(lifted, exponents, weights)
        total, pulls = loss.pulls(outputs, targets)
        by_weights = pulls @ kernel
        kernel *= pulls.T @ beside(weights.T, lifted)
        return total, by_weights.T, lifted.T @ kernel

    total, by_weights, by_exponents = rows.sum(sums)
    by_weights[:-1] += 2 * loss.penalty * weights[:-1]
    return float(total + loss.penalty * (weights[:-1] ** 2).sum()), by_weights, by_exponents


class Descent:
    """A model as a function of one flat step, with curvatures measured on some rows."""

    def __init__(self, loss: Pointwise, rows: Rows, model: Fitted) -> None:
        self._loss, self._rows, self._start = loss, rows, model
        self._factor, stiffness = self._curvatures()
        self._steps = Steps(model.basis, stiffness**-0.5)

    def run(self, passes: int, guide: Rows | None = None) -> Fitted:
        """Descend for about so many passes. `guide` is many more rows, of which these are some."""
        size = self._start.weights.size + self._steps.size
        return self._moved(descend(self._objective, self._rows, guide, size, passes, _LEAST_GAIN))

    def _objective(self, rows: Rows, step: Floats) -> tuple[float, Floats]:
        moved = self._moved(step)
        total, by_weights, by_exponents = loss_and_gradient(self._loss, rows, moved)
        by_basis = self._steps.gradient(
            step[by_weights.size :], *moved.basis.gradients(by_exponents)
        )
        gradient = np.append(solve_lower(self._factor, by_weights), by_basis)
        return total / len(rows), gradient / len(rows)

    def _moved(self, step: Floats) -> Fitted:
        weights = self._start.weights
        change = solve_lower(
            self._factor, step[: weights.size].reshape(weights.shape), transposed=True
        )
        return Fitted(self._steps.moved(step[weights.size :]), weights + change)

    def _curvatures(self) -> tuple[Floats, Floats]:
        """Return a factor of the curvature in one output's weights, and that in each centre."""
        loss, exponents, weights = self._loss, self._start.basis.exponents(), self._start.weights

        def sums(lifted: Array, targets: Array) -> Block:
            xp = namespace(lifted)
            kernel, outputs = forward(lifted, exponents, weights)
            by_row, by_center = loss.curvatures(outputs, targets, beside(weights.T, lifted))
            weighted = xp.astype(kernel * xp.sqrt(by_row), xp.float64)
            return weighted.T @ weighted, xp.sum(by_center * kernel * kernel, axis=0)

        gram, stiffness = (total / len(self._rows) for total in self._rows.sum(sums))
        gram.flat[:: len(gram) + 1] += 2 * loss.penalty / len(self._rows) + 1e-12 * gram.trace()
        stiffness = _CENTER_STIFFNESS * np.abs(stiffness[:-1])
        # A centre with hardly any weight must not be thrown far.
        return cholesky(gram), stiffness + 1e-4 + 0.05 * stiffness.sum() / max(len(stiffness), 1)
