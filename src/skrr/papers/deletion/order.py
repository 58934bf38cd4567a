"""Backward deletion (Wang, Bo and Jiao, 2006).

With R the inverse of the Hessian and w the weights, deleting column k raises the loss by
|w_k|^2 / R_kk. The paper's rank-one updates of R and w are the steps of a Cholesky
factorisation of R that pivots on the least such rise. Here they are gathered into panels,
so that R itself is updated by one matrix product a panel.
"""

import numpy as np
from scipy.linalg.blas import dsyrk

from skrr.papers.deletion.factors import Factoriser
from skrr.papers.linalg import inverse_triangle
from skrr.runtime.arrays import Floats, Indices

_PANEL = 64
# Deleted columns stay in R, at a cost in every update, until they are this share of it.
_MOST_WASTE = 0.3
# Updates subtract from R. A diagonal entry that has shrunk this much has lost half of its
# digits, so before it can serve as a pivot, R is computed afresh for the columns that remain.
_LARGEST_DECAY = 1e-7


def delete_columns(
    factorise: Factoriser, width: int, keep: float = 0, prices: Floats | None = None
) -> tuple[Indices, Floats]:
    """Delete until `keep` of `width` columns are left. Return them in order, with their rises.

    With `prices`, the least rise for its price goes first, and `keep` is a total price.
    """
    prices = np.ones(width) if prices is None else prices
    order: list[int] = []
    rises: list[float] = []
    left = float(prices.sum())
    while left > keep and len(order) < width:
        state = _State(factorise, np.delete(np.arange(width), order), prices)
        while left > keep and len(order) < width and (step := state.delete()):
            order.append(step[0])
            rises.append(step[1])
            left -= prices[step[0]]
    return np.array(order, dtype=np.intp), np.array(rises)


class _State:
    """R and w as deletion goes on. R is `inverse` less the square of the panel's filled rows."""

    def __init__(self, factorise: Factoriser, columns: Indices, prices: Floats) -> None:
        factor = factorise(columns)
        self.columns, self.prices = columns, prices[columns]
        self.weights = np.array(factor.weights().T)  # a deleted column's are infinite
        self.inverse = inverse_triangle(factor.lower, overwrite=True)  # the lower triangle only
        self.diagonal = self.inverse.diagonal().copy()
        self.least_diagonal = _LARGEST_DECAY * self.diagonal
        self.panel, self.filled = np.empty((_PANEL, len(columns))), 0

    def delete(self) -> tuple[int, float] | None:
        """Delete the cheapest column; return it and its rise, or None if R has worn out."""
        if self.filled == _PANEL:
            self._apply_panel()
        weights, diagonal, filled = self.weights, self.diagonal, self.panel[: self.filled]
        rises = weights[0] ** 2 if len(weights) == 1 else np.einsum("tk,tk->k", weights, weights)
        # For a decayed entry this is a lower bound on the rise, so the least is still found.
        rises /= np.maximum(diagonal, self.least_diagonal)
        pivot = int((rises / self.prices).argmin())
        if diagonal[pivot] < self.least_diagonal[pivot]:
            return None
        update, scale = self.panel[self.filled], float(diagonal[pivot]) ** -0.5
        update[:pivot], update[pivot:] = self.inverse[pivot, :pivot], self.inverse[pivot:, pivot]
        update -= filled[:, pivot] @ filled
        update *= scale
        for target in weights:
            target -= (scale * target[pivot]) * update
            target[pivot] = np.inf
        diagonal -= update * update
        self.filled += 1
        return self.columns[pivot], rises[pivot]

    def _apply_panel(self) -> None:
        alive = np.flatnonzero(np.isfinite(self.weights[0]))
        if len(alive) < (1 - _MOST_WASTE) * len(self.columns):
            self.inverse = self.inverse.T.take(alive, axis=0).take(alive, axis=1).T
            self.panel, self.weights = self.panel.take(alive, 1), self.weights.take(alive, 1)
            self.columns, self.diagonal = self.columns[alive], self.diagonal[alive]
            self.least_diagonal, self.prices = self.least_diagonal[alive], self.prices[alive]
        self.inverse = dsyrk(-1, self.panel.T, beta=1, c=self.inverse, lower=1, overwrite_c=1)
        self.filled = 0
