"""Kernels between encoded rows and centres."""

import numpy as np

from skrr.model.arrays import Floats


def squared_distances(rows: Floats, centers: Floats) -> Floats:
    """Return |row - center|^2 for every pair, by one matrix product."""
    left = np.column_stack([rows, (rows * rows).sum(axis=1), np.ones(len(rows), rows.dtype)])
    right = np.column_stack(
        [-2 * centers, np.ones(len(centers), centers.dtype), (centers * centers).sum(axis=1)]
    )
    return left @ right.T


def largest_exponent(itemsize: int) -> float:
    """Return the e for which exp(-e) is far below the rounding error of a float of this size.

    Kernel values are floored there: smaller ones would change nothing, but their products
    become subnormal numbers, on which processors are many times slower.
    """
    return 20.0 if itemsize == 4 else 60.0


def gaussian(rows: Floats, centers: Floats) -> Floats:
    """Return exp(-|row - center|^2) for every pair."""
    values = squared_distances(rows, centers)
    np.clip(values, 0, largest_exponent(values.itemsize), out=values)
    return np.exp(np.negative(values, out=values), out=values)
