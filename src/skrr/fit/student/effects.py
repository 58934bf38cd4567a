"""How much a model's predictions depend on each coordinate."""

import numpy as np

from skrr.data.rows.blocks import Block, Rows, beside, namespace
from skrr.fit.student.basis import Basis
from skrr.fit.student.exponential import bounded_exp
from skrr.runtime.arrays import Array, Floats


def coordinate_effects(rows: Rows, basis: Basis, weights: Floats) -> Floats:
    """Return the variance of each target's predictions that each coordinate takes part in.

    This is Sobol's total effect: half the weighted mean squared change when a coordinate is
    replaced by another row's. `rows` are lifted and in random order.
    The shape is (coordinates, targets).
    """
    width, exponents = len(basis.scales), basis.exponents()
    used = np.flatnonzero(basis.scales)

    def changes(lifted: Array, _: Array) -> Block:
        xp = namespace(lifted)
        on_device = beside(weights, lifted)
        # The lifted form of the exponent splits by coordinate, so a swap adds a rank-two term.
        exponent = lifted @ beside(exponents, lifted)
        predictions = bounded_exp(exponent) @ on_device
        swaps = xp.roll(lifted, 1, axis=0) - lifted
        squares = []
        for index in map(int, used):
            pair = slice(index, 2 * width, width)
            changed = bounded_exp(exponent + swaps[:, pair] @ beside(exponents[pair], lifted))
            squares.append(xp.sum((changed @ on_device - predictions) ** 2, axis=0))
        return (xp.stack(squares),)

    effects = np.zeros((width, weights.shape[1]))
    if len(used) and len(basis):
        effects[used] = rows.sum(changes)[0] / len(rows) / 2
    return effects
