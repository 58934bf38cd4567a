"""Two ways to factorise a ridge problem for any choice and order of its columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import qr
from scipy.linalg.lapack import dtpqrt

from skrr.papers.linalg import cholesky, solve_lower
from skrr.runtime.arrays import Floats, Indices

# Z'Z loses twice as many digits as Z. While the penalty is this share of its trace, six remain.
_SAFE_PENALTY = 1e-10


@dataclass(frozen=True)
class Factor:
    """L L' = Z'Z + penalty I, and the projections L^-1 Z'y.

    The leading blocks of both belong to the model of the leading columns alone, and each
    column's squared projections are what it takes off the loss of those before it.
    """

    lower: Floats
    projections: Floats

    def weights(self, size: int | None = None) -> Floats:
        """Return the weights of the model of the first `size` columns, by default all."""
        return solve_lower(self.lower[:size, :size], self.projections[:size], transposed=True)


Factoriser: TypeAlias = Callable[[Indices], Factor]


def by_cholesky(hessian: Floats, cross: Floats) -> Factoriser:
    """Factorise from the normal equations, which is the fast way."""

    def factorise(columns: Indices) -> Factor:
        if np.array_equal(columns, np.arange(len(hessian))):
            lower = cholesky(hessian)
        else:
            lower = cholesky(hessian.take(columns, axis=0).take(columns, axis=1), overwrite=True)
        return Factor(lower, solve_lower(lower, cross[columns]))

    return factorise


def by_qr(design: Floats, targets: Floats, penalty: float) -> Factoriser:
    """Factorise without squaring the design, which stays accurate where that is near singular."""
    width = design.shape[1]
    lengths = np.linalg.norm(design, axis=0)
    rows = np.hstack([design, targets])
    if len(rows) > 2 * rows.shape[1]:
        rows = qr(rows, mode="raw", check_finite=False)[1]

    def factorise(columns: Indices) -> Factor:
        size, chosen = len(columns), rows[:, np.r_[columns, width : rows.shape[1]]]
        # The penalty is a triangle of extra rows, which this LAPACK routine passes over cheaply.
        extra = np.diag(np.r_[np.full(size, np.sqrt(penalty)), np.zeros(targets.shape[1])])
        upper = dtpqrt(0, min(32, len(extra)), extra.T, chosen, overwrite_a=1, overwrite_b=1)[0]
        dependent = np.abs(upper.diagonal()[:size]) <= 1e-13 * lengths[columns]
        dependent &= np.sqrt(penalty) <= 1e-15 * lengths[columns]
        if dependent.any():
            raise ValueError(
                f"column {columns[dependent.argmax()]} is constant or a combination of others, "
                f"and alpha={penalty:g} is too small to settle its weight; use a larger alpha"
            )
        return Factor(np.asfortranarray(upper[:size, :size].T), upper[:size, size:])

    return factorise


def best_factoriser(design: Floats, targets: Floats, penalty: float) -> Factoriser:
    """Choose the fast way wherever it is accurate."""
    if penalty <= _SAFE_PENALTY * np.einsum("ij,ij->", design, design):
        return by_qr(design, targets, penalty)
    hessian = design.T @ design
    hessian.flat[:: len(hessian) + 1] += penalty
    return by_cholesky(hessian, design.T @ targets)
