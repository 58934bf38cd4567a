"""Backward deletion on any design matrix, with the model and the errors of every size."""

from functools import cached_property
from typing import Any

import numpy as np

from skrr.papers.deletion.factors import Factor, best_factoriser
from skrr.papers.deletion.order import delete_columns
from skrr.papers.linalg import solve_lower
from skrr.runtime.arrays import Floats, Indices

_BLOCK_ROWS = 1024


class CentredRidge:
    """A ridge problem with row weights, from which centring has removed the intercept."""

    def __init__(self, Z: Floats, y: Floats, row_weights: Floats, alpha: float) -> None:
        self.shares = row_weights / row_weights.sum()
        self.column_means, self.target_means = self.shares @ Z, self.shares @ y
        self.roots = np.sqrt(row_weights)[:, None]
        self.design, self.targets = Z - self.column_means, (y - self.target_means) * self.roots
        self.design *= self.roots
        self.factorise = best_factoriser(self.design, self.targets, alpha)

    def intercept(self, columns: Indices, weights: Floats) -> Floats:
        return self.target_means - self.column_means[columns] @ weights


class DeletionPath:
    """The result of `backward_deletion`. Entry t of each array belongs to step t, from 0.

    Attributes
    ----------
    order : ndarray of int
        The column deleted at each step.
    loss_increase : ndarray
        The total rise of the penalised loss after each step, summed over the targets.
    loo_error : ndarray
        The mean squared leave-one-out error after each step, over rows and targets. It is
        optimistic, because the order has seen every row.
    full_loss, full_loo_error : float
        The penalised loss and the leave-one-out error before any step.
    best_size : int
        The number of columns with the least leave-one-out error.

    Examples
    --------
    >>> import skrr
    >>> Z = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0]]
    >>> path = skrr.backward_deletion(Z, [1, 3, 5, 7, 9], alpha=0)
    >>> path.support(1)
    array([0])
    >>> weights, intercept = path.weights(1)
    >>> weights.round(6), round(intercept, 6)
    (array([2., 0.]), 1.0)
    """

    def __init__(self, problem: CentredRidge, flat_output: bool = False) -> None:
        self._problem, self._flat_output = problem, flat_output
        self.order, rises = delete_columns(problem.factorise, problem.design.shape[1])
        self.loss_increase = np.cumsum(rises)
        self.full_loss = max(0.0, float(np.sum(problem.targets**2) - self.loss_increase[-1]))

    @property
    def loo_error(self) -> Floats:
        return self._loo_by_size[-2::-1]

    @property
    def full_loo_error(self) -> float:
        return float(self._loo_by_size[-1])

    @property
    def best_size(self) -> int:
        return int(self._loo_by_size.argmin())

    def support(self, size: int) -> Indices:
        """Return the columns of the model of this size, in increasing order."""
        if size not in range(len(self.order) + 1):
            raise ValueError(f"size must be from 0 to {len(self.order)}, not {size!r}")
        return np.sort(self.order[::-1][:size])

    def weights(self, size: int) -> tuple[Floats, Any]:
        """Return the weights of all columns, 0 for those deleted, and the intercept."""
        columns = self.order[::-1][: len(self.support(size))]
        weights = np.zeros((len(self.order), self._factor.projections.shape[1]))
        weights[columns] = self._factor.weights(size)
        intercept = self._problem.intercept(columns, weights[columns])
        return (weights[:, 0], float(intercept[0])) if self._flat_output else (weights, intercept)

    @cached_property
    def _factor(self) -> Factor:
        """With the last survivor first, one factor holds the model of every size."""
        return self._problem.factorise(self.order[::-1])

    @cached_property
    def _loo_by_size(self) -> Floats:
        """Both a row's fit and its leverage are cumulative sums over the orthogonalised columns."""
        problem, squares = self._problem, np.zeros(len(self.order) + 1)
        for start in range(0, len(problem.design), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            design = problem.design[rows].take(self.order[::-1], axis=1)
            basis = solve_lower(self._factor.lower, design.T).T
            slack = _subtract_cumulatively(1 - problem.shares[rows], basis * basis)
            # A row with leverage 1 cannot be predicted without itself.
            undefined = (slack < 1e-14).any(axis=0)
            slack[:, undefined], squares[undefined] = 1, np.inf
            for y, projections in zip(problem.targets.T, self._factor.projections.T, strict=True):
                errors = _subtract_cumulatively(y[rows], basis * projections) / slack
                squares += np.einsum("ij,ij->j", errors, errors)
        return squares / np.sum(problem.roots**2) / problem.targets.shape[1]


def _subtract_cumulatively(start: Floats, terms: Floats) -> Floats:
    """Return each row's start less its first 0, 1, 2, ... terms."""
    steps = np.column_stack([start, -terms])
    return np.cumsum(steps, axis=1, out=steps)
