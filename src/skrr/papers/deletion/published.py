"""Algorithm 3 of the 2006 paper: choose a width, fit every row, delete, and fit again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skrr.papers.deletion.copies import DistinctRows
from skrr.papers.deletion.leave_one_out import loo_errors, quick_loo_errors
from skrr.papers.deletion.path import CentredRidge, DeletionPath
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.numpy_ops import squared_distances

DEFAULT_ALPHAS = np.logspace(-8, 3, 45)  # four to a decade, over which the error is smooth
# The paper's rule alone ruins skewed and low-noise targets, so the loss may also rise by no
# more than this share of the dense model's leave-one-out squared error.
_LARGEST_RISE = 0.2
# Twice the log likelihood that a search over widths and penalties gains on pure noise.
_LUCK = 5.0
_MOST_SIGMAS = 16  # each costs a decomposition; up to this many, there are two to an octave


@dataclass(frozen=True)
class Solution:
    sigma: float
    alpha: float
    support: Indices
    weights: Floats
    intercept: Floats
    error: Floats  # each target's estimated mean squared error


def default_sigmas(points: Floats) -> Floats:
    """Return widths from half the gap between neighbours to three times the typical distance."""
    points = np.unique(points, axis=0)
    centred = (points - points.mean(axis=0)).astype(np.float32)
    squares = np.abs(squared_distances(centred, centred))
    typical = np.sqrt(squares.mean(dtype=np.float64))
    np.fill_diagonal(squares, np.inf)
    gap = np.sqrt(np.median(squares.min(axis=1)), dtype=np.float64)
    gap = np.clip(gap, 1e-3 * typical, typical)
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
    n, distinct = len(y), DistinctRows.of(inputs, y, weights)
    # Besides the caller's penalties, a fine grid lets the error be read off at any other.
    grid = np.union1d(alphas, DEFAULT_ALPHAS) if len(alphas) > 1 else alphas
    needed = np.isin(grid, alphas)
    tables = _loo_tables(design, distinct, sigmas, grid, needed, proceed)

    # Step 1: the penalty is the noise variance, and the width is the best for that penalty.
    if not np.isfinite(noise := np.mean(tables, axis=2)[:, needed].min()):
        raise ValueError("alpha is too small beside this kernel's values; use a larger one")
    penalty = float(alphas[0]) if len(alphas) == 1 else _two_digits(max(noise, 1e-12))
    at_penalty = np.array([_interpolate(penalty, grid, table) for table in tables])
    best = int(at_penalty.mean(axis=1).argmin())
    Z, support, errors = design(sigmas[best]), np.arange(n), tables[best][needed]
    error = errors[errors.mean(axis=1).argmin()]

    # Steps 2 and 3: fit every row's column, and delete.
    if epsilon > 0:
        is_noise = len(alphas) > 1 and not _beats_mean(noise, y, weights, len(distinct.rows))
        dense = at_penalty[best]
        limits = (np.inf, np.inf) if is_noise else (epsilon, _LARGEST_RISE * n * dense.sum())
        support, rise = _delete(Z, y, weights, penalty, *limits)
        # The leave-one-out error of the columns that were kept would be optimistic.
        error = dense * (1 + rise / n / dense.sum())

    # Step 4: choose the penalty again, for the columns that are left.
    if epsilon > 0 and len(support):
        kept = distinct.roots[:, None] * Z[np.ix_(distinct.rows, support)]
        errors = loo_errors(kept, distinct.targets, distinct.roots, alphas)
    alpha = float(alphas[errors.mean(axis=1).argmin()])

    # Step 5: fit them.
    final, columns = CentredRidge(Z[:, support], y, weights, alpha), np.arange(len(support))
    w = final.factorise(columns).weights() if len(support) else np.empty((0, y.shape[1]))
    return Solution(float(sigmas[best]), alpha, support, w, final.intercept(columns, w), error)


def _loo_tables(
    design: Callable[[float], Floats],
    distinct: DistinctRows,
    sigmas: Floats,
    alphas: Floats,
    needed: Floats,
    proceed: Callable[[float], bool],
) -> list[Floats]:
    """Return the leave-one-out errors of each width, as penalties by targets."""
    tables = []
    for sigma in sigmas:
        Z = distinct.design(design(sigma))
        errors = quick_loo_errors(Z, distinct.targets, distinct.roots, alphas, needed)
        tables.append(errors + distinct.scatter)
        if not proceed(len(tables) / (len(sigmas) + 2)):
            break
    return tables


def _delete(
    Z: Floats, y: Floats, weights: Floats, penalty: float, epsilon: float, cap: float
) -> tuple[Indices, float]:
    """Return the columns left, and the loss's rise: under both epsilon |L_opt| and `cap`."""
    # With no noise at all, the penalty must still outweigh the kernel's rounding errors.
    penalty = max(penalty, float(1e-14 * np.linalg.norm(Z * np.sqrt(weights)[:, None])) ** 2)
    path = DeletionPath(CentredRidge(Z, y, weights, penalty))
    # The paper's |L_opt| counts what the intercept explains too.
    optimum = path.loss_increase[-1] + np.sum((weights @ y) ** 2) / len(y)
    deleted = int(np.searchsorted(path.loss_increase, min(epsilon * optimum, cap)))
    return path.support(len(y) - deleted), path.loss_increase[deleted - 1] if deleted else 0.0


def _two_digits(value: float) -> float:
    """Round a tuned value, so that rounding errors cannot reach the order of deletion."""
    return float(f"{value:.2g}")


def _interpolate(alpha: float, grid: Floats, table: Floats) -> Floats:
    logs = np.log(np.clip(table, 1e-300, 1e300))
    return np.exp([np.interp(np.log(alpha), np.log(grid), column) for column in logs.T])


def _beats_mean(error: float, y: Floats, weights: Floats, count: int) -> bool:
    variance = np.mean(weights @ (y - weights @ y / len(y)) ** 2) / len(y)
    return bool(error < variance * (count / (count - 1)) ** 2 * np.exp(-_LUCK / count))
