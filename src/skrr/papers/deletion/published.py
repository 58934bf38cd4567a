"""Algorithm 3 of the 2006 paper: choose a width, fit every row, delete, and fit again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skrr.data.prepared.repeats import are_settings, group_means, lie_on_grid, number_distinct
from skrr.fit.seeding import pairwise_distances
from skrr.papers.deletion.leave_one_out import loo_errors, quick_loo_errors
from skrr.papers.deletion.path import CentredRidge, DeletionPath
from skrr.runtime.arrays import Floats, Indices

DEFAULT_ALPHAS = np.logspace(-8, 3, 45)
# The paper's rule alone ruins skewed and low-noise targets, so the loss may also rise by no
# more than this share of the teacher's leave-one-out squared error.
_LARGEST_RISE = 0.2
# Twice the log likelihood that a search over widths and penalties gains on pure noise.
_LUCK = 5.0
_MOST_SIGMAS = 16


@dataclass(frozen=True)
class Solution:
    sigma: float
    alpha: float
    support: Indices
    weights: Floats
    intercept: Floats
    error: Floats  # each target's estimated mean squared error


@dataclass(frozen=True)
class _Distinct:
    """The different rows of a table, with the total weight and the number of copies of each."""

    rows: Indices
    weights: Floats
    copies: Floats
    targets: Floats  # the mean over each row's copies, ...
    scatter: Floats  # ... and the mean squared error about it


def default_sigmas(points: Floats) -> Floats:
    """Return widths from half the gap between neighbours to three times the typical distance."""
    points = np.unique(points, axis=0)
    squares = pairwise_distances(points - points.mean(axis=0))
    typical = np.sqrt(squares.mean(dtype=np.float64))
    np.fill_diagonal(squares, np.inf)
    gap = np.clip(
        np.sqrt(np.median(squares.min(axis=1)), dtype=np.float64), 1e-3 * typical, typical
    )
    count = min(_MOST_SIGMAS, 1 + int(np.ceil(2 * np.log2(6 * typical / gap))))
    return np.array([_two_digits(sigma) for sigma in np.geomspace(gap / 2, 3 * typical, count)])


def fit_published(
    design: Callable[[float], Floats],
    inputs: Floats,
    y: Floats,
    weights: Floats,
    sigmas: Floats,
    alphas: Floats,
    epsilon: float,
    proceed: Callable[[float], bool],
) -> Solution:
    """Fit targets in [-1, 1]. `design(sigma)` is the kernel between all rows; weights average 1."""
    distinct = _find_distinct(inputs, y, weights)
    roots = np.sqrt(distinct.weights)
    targets = roots[:, None] * distinct.targets
    # Besides the caller's penalties, a fine grid lets the error be read off at any other.
    grid, needed = _with_fine_grid(alphas)
    tables = []
    for sigma in sigmas:
        merged = _merge(design(sigma), distinct)
        tables.append(quick_loo_errors(merged, targets, roots, grid, needed) + distinct.scatter)
        if not proceed(len(tables) / (len(sigmas) + 2)):
            break
    means = np.mean(tables, axis=2)
    if not np.isfinite(noise := means[:, needed].min()):
        raise ValueError("alpha is too small beside this kernel's values; use a larger one")

    # Step 1: the penalty is the noise variance, and the width is the best for that penalty.
    penalty = float(alphas[0]) if len(alphas) == 1 else _two_digits(max(noise, 1e-12))
    at_penalty = np.array([_interpolate(penalty, grid, table) for table in tables])
    best = int(at_penalty.mean(axis=1).argmin())
    Z, support = design(sigmas[best]), np.arange(len(y))
    errors = tables[best][needed]
    error = errors[errors.mean(axis=1).argmin()]

    if epsilon > 0:  # steps 2 and 3
        # With no noise at all, the penalty must still outweigh the kernel's rounding errors.
        penalty = max(penalty, float(1e-14 * np.linalg.norm(Z * np.sqrt(weights)[:, None])) ** 2)
        path = DeletionPath(CentredRidge(Z, y, weights, penalty))
        # The paper's |L_opt| counts what the intercept explains too.
        explained = path.loss_increase[-1] + np.sum((weights @ y) ** 2) / len(y)
        limit = min(epsilon * explained, _LARGEST_RISE * len(y) * at_penalty[best].sum())
        deleted = int(np.searchsorted(path.loss_increase, limit))
        if len(alphas) > 1 and not _beats_mean(noise, y, weights, len(distinct.rows)):
            deleted = len(y)
        support = path.support(len(y) - deleted)
        # The leave-one-out error of the columns that were kept would be optimistic.
        rise = path.loss_increase[deleted - 1] / len(y) if deleted else 0.0
        error = at_penalty[best] * (1 + rise / at_penalty[best].sum())
        if len(support):
            kept = roots[:, None] * Z[np.ix_(distinct.rows, support)]
            errors = loo_errors(kept, targets, roots, alphas)

    alpha = float(alphas[errors.mean(axis=1).argmin()])  # step 4
    final = CentredRidge(Z[:, support], y, weights, alpha)  # step 5
    columns = np.arange(len(support))
    solved = final.factorise(columns).weights() if len(support) else np.empty((0, y.shape[1]))
    return Solution(
        float(sigmas[best]), alpha, support, solved, final.intercept(columns, solved), error
    )


def _two_digits(value: float) -> float:
    """Round a tuned value, so that rounding errors cannot reach the order of deletion."""
    return float(f"{value:.2g}")


def _find_distinct(inputs: Floats, y: Floats, weights: Floats) -> _Distinct:
    """Group the copies of each row, which would predict each other unless left out together."""
    rows, group = number_distinct(inputs)
    distinct = inputs[rows]
    if len(rows) == len(y) or are_settings(distinct, len(y)):
        rows = group = np.arange(len(y))
    elif lie_on_grid(distinct):
        rows, group = number_distinct(np.column_stack([group, y]))
    means = group_means(group, y, weights)
    scatter = weights @ (y - means[group]) ** 2 / len(y)
    return _Distinct(rows, np.bincount(group, weights), np.bincount(group), means, scatter)


def _merge(Z: Floats, distinct: _Distinct) -> Floats:
    """Return a design on the distinct rows that gives the same fits as Z."""
    # The intercept absorbs any constant, and without one a wide kernel keeps more digits.
    Z = Z - Z.mean()
    if len(distinct.rows) < len(Z):
        Z = Z[np.ix_(distinct.rows, distinct.rows)] * np.sqrt(distinct.copies)
    return Z if (distinct.weights == 1).all() else Z * np.sqrt(distinct.weights)[:, None]


def _with_fine_grid(alphas: Floats) -> tuple[Floats, Floats]:
    grid = np.union1d(alphas, DEFAULT_ALPHAS) if len(alphas) > 1 else alphas
    return grid, np.isin(grid, alphas)


def _interpolate(alpha: float, grid: Floats, table: Floats) -> Floats:
    logs = np.log(np.clip(table, 1e-300, 1e300))
    return np.exp([np.interp(np.log(alpha), np.log(grid), column) for column in logs.T])


def _beats_mean(error: float, y: Floats, weights: Floats, count: int) -> bool:
    variance = np.mean(weights @ (y - weights @ y / len(y)) ** 2) / len(y)
    return bool(error < variance * (count / (count - 1)) ** 2 * np.exp(-_LUCK / count))
