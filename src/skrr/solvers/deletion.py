"""Backward deletion (Wang, Bo and Jiao, 2006).

With R the inverse of the Hessian and w the weights, deleting column k raises the loss by
|w_k|^2 / R_kk. The paper's rank-one updates of R and w are the steps of a Cholesky
factorisation of R that pivots on the least such rise. Here they are gathered into panels,
so that R itself is updated by one matrix product a panel.
"""

import numpy as np

from skrr.model.arrays import Floats, Indices
from skrr.solvers.linalg import cholesky, inverse_triangle, solve_factored, solve_lower

_PANEL = 128
# Updates subtract from R. Once a diagonal entry has shrunk this much it has lost half of its
# digits, and R is computed afresh for the columns that remain.
_LARGEST_DECAY = 1e-7


def deletion_order(hessian: Floats, cross: Floats, count: int | None = None) -> Indices:
    """Return the first `count` columns (by default all) in the order of their deletion."""
    count = len(hessian) if count is None else count
    order: list[int] = []
    remaining = np.arange(len(hessian))
    stale = True
    while len(order) < count:
        if stale:
            factor = cholesky(hessian[np.ix_(remaining, remaining)], overwrite=True)
            weights = np.array(solve_factored(factor, cross[remaining]))
            inverse = inverse_triangle(factor).T
            inverse += np.triu(inverse, 1).T
            least_diagonal = _LARGEST_DECAY * inverse.diagonal()
        steps = min(_PANEL, count - len(order))
        pivots, panel = _delete_panel(inverse, weights, least_diagonal, steps)
        order.extend(remaining[pivots])
        kept = np.delete(np.arange(len(remaining)), pivots)
        remaining = remaining[kept]
        stale = len(pivots) < steps
        if not stale and len(order) < count:
            panel = panel[:, kept]
            inverse = inverse[kept][:, kept]
            inverse -= panel.T @ panel
            weights, least_diagonal = weights[kept], least_diagonal[kept]
    return np.array(order, dtype=np.intp)


def loss_shares(hessian: Floats, cross: Floats, order: Indices) -> Floats:
    """Return how much each step of a complete deletion raises each target's loss.

    In the reverse order, the leading blocks of one Cholesky factor belong to the models of
    every size.
    """
    survivors = order[::-1]
    factor = cholesky(hessian[np.ix_(survivors, survivors)], overwrite=True)
    return solve_lower(factor, cross[survivors])[::-1] ** 2


def _delete_panel(
    inverse: Floats, weights: Floats, least_diagonal: Floats, steps: int
) -> tuple[list[int], Floats]:
    """Delete up to `steps` columns, updating `weights` in place and leaving `inverse` alone.

    Return the columns and the factor whose square is the update that `inverse` is owed.
    """
    diagonal = inverse.diagonal().copy()
    deleted = np.zeros(len(inverse))
    panel = np.empty((steps, len(inverse)))
    pivots: list[int] = []
    for step in range(steps):
        rises = np.einsum("kt,kt->k", weights, weights) / diagonal + deleted
        pivot = int(rises.argmin())
        root = np.sqrt(diagonal[pivot])
        update = panel[step] = (inverse[pivot] - panel[:step, pivot] @ panel[:step]) / root
        weights -= update[:, None] * (weights[pivot] / root)
        diagonal -= update * update
        deleted[pivot] = diagonal[pivot] = np.inf
        pivots.append(pivot)
        if (diagonal <= least_diagonal).any():
            break
    return pivots, panel[: len(pivots)]
