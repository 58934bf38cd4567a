"""How much a student's predictions depend on each coordinate."""

import numpy as np

from skrr.data.rows.exponential import bounded_exp
from skrr.fit.losses import Loss
from skrr.fit.student.model import Student
from skrr.runtime.arrays import Floats


def coordinate_effects(student: Student, loss: Loss, u: Floats, weights: Floats) -> Floats:
    """Return the deviance of each output that each coordinate takes part in explaining.

    This is Sobol's total effect: half the weighted mean squared change when a coordinate is
    replaced by another row's. The rows are in random order. The shape is (coordinates, outputs).
    """
    u, count, width = np.ascontiguousarray(u.T), student.n_centers, student.centers.shape[1]
    lifted, kernel = student.kernel(u)
    exponents, terms = student.exponents.T.astype(u.dtype), student.terms(u)
    exponent, (own, trend) = exponents @ lifted, np.split(student.weights.T, [count], axis=1)
    weights = weights * loss.curvature(own @ kernel + trend @ terms)[0] / weights.sum()
    effects, swaps = np.zeros((len(u), len(own))), np.roll(lifted, 1, axis=1) - lifted
    seen, in_terms = student.seen, student.powers.sum(axis=0)
    for index in np.flatnonzero(student.used):
        change = np.zeros((len(own), len(weights)))
        if student.is_rotated or in_terms[index]:
            swapped = u.copy()
            swapped[index] = np.roll(u[index], 1)
            change += trend @ (student.terms(swapped) - terms)
        if seen[index] and student.is_rotated:
            change += own @ (student.kernel(swapped)[1] - kernel)
        elif seen[index]:  # the exponent splits by coordinate, so a swap adds a rank-two term
            pair = slice(index, 2 * width, width)
            change += own @ (bounded_exp(exponent + exponents[:, pair] @ swaps[pair]) - kernel)
        effects[index] = change**2 @ weights / 2
    return effects
