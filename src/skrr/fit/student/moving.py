"""Move centres and scales by variable projection: at each step the weights are solved exactly."""

import numpy as np

from skrr.data.rows.blocks import Block, Rows, beside, namespace
from skrr.data.rows.memory import MemoryRows
from skrr.fit.student.basis import Basis, kernel_values
from skrr.fit.student.ridge import least_penalty, residuals, ridge_system
from skrr.fit.student.steps import Steps, descend
from skrr.runtime.arrays import Array, Floats

# Moving ends when a step gains less than this share of the error's unit.
_LEAST_GAIN = 3e-5
# Kernel values: few enough to keep between two passes; many enough for precision to cost time.
_MOST_KEPT_VALUES, _LEAST_SINGLE_VALUES = 2 * 10**7, 10**5
_TOLERATED = 2.0  # the factor by which single precision may raise the penalty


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


def _design(kernel: Array, targets: Array, precise: bool = True) -> Block:
    xp = namespace(kernel)
    # Neighbouring kernels are nearly parallel, so their products need double precision.
    dtype = xp.float64 if precise else kernel.dtype
    return xp.astype(kernel, dtype, copy=False), xp.astype(targets, dtype, copy=False)


def _needs_double(rows: Rows, basis: Basis, penalty: float) -> bool:
    """Tell whether the penalty is too weak to outweigh the rounding of single precision."""
    (trace,) = design(rows, basis).sum(lambda matrix, _: (namespace(matrix).sum(matrix * matrix),))
    return least_penalty(float(trace), len(basis) + 1, precise=False) > _TOLERATED * penalty
