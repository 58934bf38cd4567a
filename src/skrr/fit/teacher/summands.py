"""The kernels that a teacher adds up: Gaussians, and polynomials for a trend.

A parameter moves one coordinate u of the points at the rate v. The methods take a column of u and
of v for each parameter. `mask` multiplies the kernel's matrix, entry by entry.
"""

from math import factorial
from typing import Protocol

import numpy as np
from scipy.linalg import get_blas_funcs

from skrr.runtime.arrays import Floats
from skrr.runtime.numpy_ops import gaussian

GAUSSIAN = 0  # in a list of degrees


class Summand(Protocol):
    matrix: Floats

    def gradient(self, residual: Floats, u: Floats, v: Floats) -> Floats:
        """Return half the trace of `residual`, a lower triangle, times each derivative."""

    def changes(self, u: Floats, v: Floats, dual: Floats) -> Floats:
        """Return each derivative of the matrix, times the one column of `dual`."""


def summand(degree: int, points: Floats, mask: Floats | None) -> Summand:
    return _Gaussian(points, mask) if degree == GAUSSIAN else _Polynomial(degree, points, mask)


def between(degree: int, points: Floats, others: Floats) -> Floats:
    """Return the kernel for every pair."""
    return gaussian(points, others) if degree == GAUSSIAN else _series(points @ others.T, degree)


def with_itself(degree: int, points: Floats) -> Floats:
    return _series((points * points).sum(axis=1), degree)


class _Gaussian:
    """Entry (i, k) changes by the factor -2 (u_i - u_k) (v_i - v_k)."""

    def __init__(self, points: Floats, mask: Floats | None) -> None:
        self.matrix = gaussian(points, points)
        np.fill_diagonal(self.matrix, 1)
        if mask is not None:
            self.matrix *= mask

    def gradient(self, residual: Floats, u: Floats, v: Floats) -> Floats:
        product = residual * self.matrix.T
        np.fill_diagonal(product, 0)
        sums = _symmetric_product(product, np.hstack([np.ones_like(u[:, :1]), _half(u)]))
        return -2 * (v * (u * sums[:, :1] - _twice(sums[:, 1:]))).sum(axis=0, dtype=np.float64)

    def changes(self, u: Floats, v: Floats, dual: Floats) -> Floats:
        sums, width = self.matrix @ (dual * np.hstack([np.ones_like(dual), v, u * v])), v.shape[1]
        by_one, by_v, by_both = sums[:, :1], sums[:, 1:-width], sums[:, -width:]
        return -2 * (u * (v * by_one - by_v) - v * _twice(_half(by_v)) + by_both)


class _Polynomial:
    """The exponential series of the points' products, up to a degree."""

    def __init__(self, degree: int, points: Floats, mask: Floats | None) -> None:
        self._degree, self._mask, self._products = degree, mask, points @ points.T.copy()
        self.matrix = self._masked(degree)

    def gradient(self, residual: Floats, u: Floats, v: Floats) -> Floats:
        self._slope = self._masked(self._degree - 1)
        sums = _symmetric_product(residual * self._slope.T, _half(u))
        return (v * _twice(sums)).sum(axis=0, dtype=np.float64)

    def changes(self, u: Floats, v: Floats, dual: Floats) -> Floats:
        by_v = self._slope @ (v * dual)
        return v * _twice(_half(by_v)) + u * by_v

    def _masked(self, degree: int) -> Floats:
        series = _series(self._products, degree)
        return series if self._mask is None else np.multiply(series, self._mask, out=series)


def _series(x: Floats, degree: int) -> Floats:
    if not degree:
        return np.ones_like(x)
    total = x * (1 / factorial(degree))
    for power in range(degree - 1, 0, -1):
        total += 1 / factorial(power)
        total *= x
    total += 1
    return total


def _symmetric_product(lower: Floats, right: Floats) -> Floats:
    return get_blas_funcs("symm", (lower,))(1, lower, right, lower=1)


def _half(columns: Floats) -> Floats:
    """The parameters are the scales, for which v is u, and then the warps of the same u."""
    return columns[:, : columns.shape[1] // 2]


def _twice(columns: Floats) -> Floats:
    return np.concatenate([columns, columns], axis=1)
