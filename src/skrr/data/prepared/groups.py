"""Rows that come in groups, such as runs or devices, and so must be left out together."""

import numpy as np

from skrr.runtime.arrays import Floats, Indices

_BATCH = 8


def members_of(groups: Indices) -> list[Indices]:
    """Return the rows of each group, in increasing order."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def shuffle_in_batches(groups: Indices, rng: np.random.Generator) -> Indices:
    """Return an order in which any head has many groups, and several rows of each."""
    order = np.argsort(groups, kind="stable")
    places = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    batches = np.cumsum(places % _BATCH == 0) - 1
    return order[np.argsort(rng.permutation(batches[-1] + 1)[batches], kind="stable")]


def assign_folds(groups: Indices | None, n_rows: int, count: int) -> Indices:
    """Deal shuffled rows into folds, whole groups at a time."""
    if groups is None:
        return np.arange(n_rows) % count
    _, first, numbers = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[numbers] % count


def solve_within_groups(
    lower: Floats, right: Floats, groups: Indices | None
) -> tuple[Floats, Floats]:
    """Solve with each group's own block of a symmetric matrix; give those inverses' diagonal too.

    With the inverse covariance and the dual weights, these are the residuals and their variances
    when each group is left out. Only the lower triangle is read.
    """
    variances = 1 / lower.diagonal().astype(np.float64)
    solved = right * variances[:, None]
    for rows in [] if groups is None else members_of(groups):
        if len(rows) > 1:
            block = np.tril(lower[np.ix_(rows, rows)]).astype(np.float64)
            inverse = np.linalg.inv(block + np.tril(block, -1).T)
            solved[rows], variances[rows] = inverse @ right[rows], inverse.diagonal()
    return solved, variances


def few_groups_factor(groups: Indices | None) -> float:
    """Return Akaike's factor for what tuning learns about the groups, from so few of them."""
    count = np.inf if groups is None else max(len(np.unique(groups)), 3)
    return 1 + 2 / (count - 1)


def means_without(values: Floats, weights: Floats, groups: Indices | None) -> Floats:
    """Return for each row the weighted mean of the rows outside its group."""
    sums, totals = weights[:, None] * values, weights
    whole, total = sums.sum(axis=0), weights.sum()
    if groups is not None:
        sums = np.reshape([np.bincount(groups, own)[groups] for own in sums.T], sums.T.shape).T
        totals = np.bincount(groups, weights)[groups]
    # A group that holds all the weight falls back on the mean of all.
    return ((1 + 1e-9) * whole - sums) / ((1 + 1e-9) * total - totals)[:, None]


def error_of_mean(values: Floats, weights: Floats, groups: Indices | None) -> Floats:
    """Return the squared error to expect of the mean, in a new group."""
    return np.average((values - means_without(values, weights, groups)) ** 2, 0, weights)
