"""The small model as the search holds it, and the form of the rows that it is evaluated on.

The kernel's exponent is linear in (u, u^2, 1), so rows are lifted to that form once. Then one
matrix product gives every exponent, and one more gives every derivative.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from skrr.data.rows.blocks import Block, Rows, beside, namespace
from skrr.fit.student.exponential import bounded_exp
from skrr.runtime.arrays import Array, Floats, Indices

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


def kernel_values(lifted: Array, exponents: Floats) -> Array:
    """Return a block's weighted kernel as rows by centres, with the intercept's column last."""
    return bounded_exp(lifted @ beside(exponents, lifted), overwrite=True)
