"""How much a student's predictions depend on each coordinate."""

import numpy as np

from skrr.data.rows.exponential import bounded_exp
from skrr.fit.losses import Loss
from skrr.fit.student.model import Student
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.formula import factors_of

_CHUNK_VALUES = 2**18  # of changes that are held at once


def coordinate_effects(student: Student, loss: Loss, u: Floats, weights: Floats) -> Floats:
    """Return the deviance of each output that each coordinate takes part in explaining.

    This is Sobol's total effect: half the weighted mean squared change when a coordinate is
    replaced by another row's. The rows are in random order. The shape is (coordinates, outputs).
    """
    u, used = np.ascontiguousarray(u.T), np.flatnonzero(student.used)
    weights = weights * loss.curvature(student.outputs(u))[0] / weights.sum()
    effects = np.zeros((len(u), student.weights.shape[1]))
    for own in in_chunks(used, len(weights) * effects.shape[1]):
        swapped = np.roll(u[own], 1, axis=1)[:, None]
        changes = moved_trend(student, u, own, swapped) + moved_centers(student, u, own, swapped)
        effects[own] = (changes[:, :, 0] ** 2 @ weights).T / 2
    return effects


def in_chunks(coordinates: Indices, values_each: int) -> list[Indices]:
    step = max(1, _CHUNK_VALUES // values_each)
    return [coordinates[start : start + step] for start in range(0, len(coordinates), step)]


def moved_trend(student: Student, u: Floats, coordinates: Indices, values: Floats) -> Floats:
    """Return how the terms' sum changes as each of some coordinates in turn takes other values.

    u has a column for each row. `values` broadcast to (coordinates, values, rows), and the result
    has an axis for the outputs before those.
    """
    values = np.broadcast_to(values, (len(coordinates), *values.shape[1:]))
    weights, factors = student.weights[student.n_centers : -1], factors_of(student.powers)
    changes = np.zeros((weights.shape[1], *values.shape[:2], u.shape[1]))
    # Each pair of a term and one of its coordinates leaves a product of the term's other factors.
    places, terms = np.nonzero(student.powers[:, coordinates].T)
    owners, table = coordinates[places], np.concatenate([np.ones((1, u.shape[1])), u])
    others, powers = np.ones((len(terms), u.shape[1])), student.powers[terms, owners]
    for own in factors[:, terms]:
        others *= table[np.where(own == owners + 1, 0, own)]
    old, new = np.ones((2, 1))
    for power in range(1, powers.max(initial=0) + 1):
        old, new = old * u[coordinates][:, None], new * values
        if len(pairs := np.flatnonzero(powers == power)):
            sizes = (weights[terms[pairs]] * student.gains[terms[pairs], None]).T[:, None]
            slopes = sizes * (places[pairs] == np.arange(len(coordinates))[:, None]) @ others[pairs]
            changes += slopes[:, :, None] * (new - old)
    return changes


def moved_centers(student: Student, u: Floats, coordinates: Indices, values: Floats) -> Floats:
    """The same for the centres' sum."""
    values = np.broadcast_to(values, (len(coordinates), values.shape[1], u.shape[1]))
    weights, width = (
        student.weights[: student.n_centers].T.astype(u.dtype),
        student.centers.shape[1],
    )
    changes = np.zeros((len(weights), *values.shape))
    if not student.n_centers:
        return changes
    (lifted, kernel), exponents = student.kernel(u), student.exponents.T.astype(u.dtype)
    exponent, before = exponents @ lifted, weights @ kernel
    for at in np.flatnonzero(student.seen[coordinates]):
        index = coordinates[at]
        if student.is_rotated:
            moved = np.tile(u, values.shape[1])
            moved[index] = values[at].ravel()
            kernels = student.kernel(moved)[1].reshape(len(kernel), -1, u.shape[1]).swapaxes(0, 1)
        else:  # the exponent splits by coordinate, so a move adds a term of rank two
            z, pair = values[at] * u.dtype.type(student.projection[index]), [index, width + index]
            moves = np.stack([z, z * z], axis=1) - lifted[pair]
            kernels = bounded_exp(exponents[:, pair] @ moves + exponent, overwrite=True)
        changes[:, at] = (weights @ kernels - before).swapaxes(0, 1)
    return changes
