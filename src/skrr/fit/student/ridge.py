"""Ridge regression with a free intercept, from sums over blocks of rows.

A block is (design, targets). Each row of both is multiplied by the square root of the row's
weight, and the design's last column is the intercept's: that square root itself.
"""

from dataclasses import dataclass

import numpy as np

from skrr.data.rows.blocks import Block, Rows, beside
from skrr.papers.linalg import cholesky, solve_factored
from skrr.runtime.arrays import Array, Floats


@dataclass(frozen=True)
class RidgeSystem:
    """The normal equations, hessian @ weights = cross, with the intercept eliminated."""

    hessian: Floats
    cross: Floats
    column_means: Floats
    target_means: Floats
    penalty: float
    scatter: float  # the targets' sum of squares about their means

    def solve(self) -> Floats:
        """Return the weights, with the intercept as the last row."""
        weights = solve_factored(cholesky(self.hessian), self.cross)
        return np.concatenate([weights, [self.target_means - self.column_means @ weights]])

    def loss(self, solution: Floats) -> float:
        """Return the penalised loss of what `solve` gave."""
        return self.scatter - float(np.vdot(solution[:-1], self.cross))


def least_penalty(trace: float, size: int, precise: bool) -> float:
    """Return the least penalty that outweighs the rounding error of the sums."""
    return trace * (1e-14 if precise else 2e-7 / np.sqrt(size))


def ridge_system(rows: Rows, penalty: float, precise: bool = True) -> RidgeSystem:
    """Sum the normal equations in one pass."""

    def sums(design: Array, targets: Array) -> Block:
        return design.T @ design, design.T @ targets, targets.T @ targets

    gram, cross, squares = rows.sum(sums)
    column_means, target_means = gram[-1, :-1] / gram[-1, -1], cross[-1] / gram[-1, -1]
    hessian = gram[:-1, :-1] - gram[-1, :-1, None] * column_means
    penalty = max(penalty, least_penalty(float(gram.trace()), len(gram), precise))
    hessian.flat[:: len(hessian) + 1] += penalty
    centred_cross = cross[:-1] - column_means[:, None] * cross[-1]
    scatter = float(squares.trace() - target_means @ cross[-1])
    return RidgeSystem(hessian, centred_cross, column_means, target_means, penalty, scatter)


def residuals(design: Array, targets: Array, weights: Floats) -> Array:
    """Return a block's weighted predictions less its weighted targets."""
    return design @ beside(weights, design) - targets


def mean_squared_errors(rows: Rows, weights: Floats) -> Floats:
    """Return the weighted mean squared error of each target."""

    def squares(design: Array, targets: Array) -> Block:
        errors = residuals(design, targets, weights)
        return errors.T @ errors, design[:, -1] @ design[:, -1]

    products, total_weight = rows.sum(squares)
    return products.diagonal() / total_weight
