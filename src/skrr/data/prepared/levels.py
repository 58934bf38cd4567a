"""Each category's effect on the target, as a column that does not give a row's own target away."""

from dataclasses import dataclass

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.ranges import snap
from skrr.data.prepared.repeats import number_distinct
from skrr.runtime.arrays import Floats, Indices

_MOST_EFFECTS, _FOLDS, _ROWS_PER_COLUMN = 3, 10, 10


@dataclass(frozen=True)
class Unexplained:
    residuals: Floats
    weights: Floats  # their mean is 1
    folds: Indices


def left_for_levels(examples: Examples, numeric: list[Floats], classes: bool) -> Unexplained:
    """Return the targets' leading directions, less what a line through the numbers explains."""
    y, weights = examples.y.astype(np.float64), examples.weights
    if classes:
        y = (y == np.unique(y)[int(len(np.unique(y)) == 2) :]).astype(np.float64)
    design = np.column_stack(
        [np.ones(len(y)), *map(_standard, numeric[: len(y) // _ROWS_PER_COLUMN])]
    )
    y = np.column_stack([_standard(target) for target in y.T])
    weighted = design.T * weights
    y -= design @ np.linalg.lstsq(weighted @ design, weighted @ y, rcond=1e-10)[0]
    directions = np.linalg.eigh((y.T * weights) @ y)[1][:, ::-1][:, :_MOST_EFFECTS]
    # Copies of a row, and rows of one group, share a fold.
    together = examples.groups if examples.groups is not None else number_distinct(examples.X)[1]
    return Unexplained(y @ directions, weights / weights.mean(), together % _FOLDS)


def effects_of_levels(
    unexplained: Unexplained, codes: Indices, count: int
) -> tuple[Floats, Floats]:
    """Return each category's effects, and each row's as they are found without its fold."""
    weights, folds = unexplained.weights, unexplained.folds
    cells = codes * _FOLDS + folds
    totals = np.bincount(cells, weights, count * _FOLDS).reshape(count, _FOLDS)
    effects, crossed = [], []
    for target in unexplained.residuals.T:
        sums = np.bincount(cells, weights * target, count * _FOLDS).reshape(count, _FOLDS)
        total, whole = totals.sum(axis=1), sums.sum(axis=1)
        shrinkage = _shrinkage(total, whole, float(weights @ target**2))
        effects.append(whole / (total + shrinkage))
        crossed.append(
            ((whole[:, None] - sums) / (total[:, None] - totals + shrinkage))[codes, folds]
        )
    return snap(np.array(effects).T), snap(np.array(crossed).T)


def _standard(values: Floats) -> Floats:
    """Scale to about unit spread. Far values are held back, lest they rule a line."""
    values = values / (np.abs(values.astype(np.float64)).max() or 1)
    return np.clip((values - values.mean()) / (values.std() or 1), -5, 5)


def _shrinkage(totals: Floats, sums: Floats, squares: float) -> float:
    """Return the variance within categories over that between them, by analysis of variance."""
    n, count = totals.sum(), np.count_nonzero(totals)
    between = float(np.sum(sums[totals > 0] ** 2 / totals[totals > 0]))
    within = max(squares - between, 0) / max(n - count, 1)
    variance = (between - (count - 1) * within) / max(n - totals @ totals / n, 1)
    return float(np.clip(within / max(variance, 1e-12), 1e-3, 1e3))
