"""Typical rows that a model can make from what it keeps, which is no training row."""

from typing import TYPE_CHECKING

import numpy as np

from skrr.runtime.arrays import Floats
from skrr.runtime.encoding import Encoding

if TYPE_CHECKING:
    from skrr.runtime.model import Model

_GRID, _ZOOMS = 257, 3  # which find a value to about a ten-millionth of its range


def typical_rows(model: "Model") -> Floats:
    """Return rows of the `source` columns: the anchors, or else one row of medians.

    A gap stands for a column's median or its most ordinary category, as it does at prediction.
    """
    ranges, own, intervals = model.require_ranges(), model.formula.encoding, model.intervals
    rows = np.full((1 if intervals is None else len(intervals.anchors), len(own)), np.nan)
    for column in model.needed().tolist():
        is_category = column in model.schema.categories
        if intervals is not None and column in intervals.space.source:
            encoding, points = intervals.space, intervals.anchors
        elif column in model.schema.gaps and not is_category:  # a gap has its own meaning here
            encoding, points = own, own.missing[None]
        else:
            continue
        kept = np.flatnonzero(encoding.source == column)
        values = _decode(encoding.subset(kept), points[:, kept], *ranges[column], is_category)
        rows[:, own.source == column] = values[:, None]
    return rows


def _decode(encoding: Encoding, points: Floats, low: float, high: float, whole: bool) -> Floats:
    """Return the values of one column whose coordinates are nearest to each of the points."""
    grid = np.arange(low, high + 1) if whole else np.linspace(low, high, _GRID)
    grid = np.tile(grid, (len(points), 1))
    for _ in range(1 if whole else _ZOOMS):
        encoded = encoding.encode(grid.reshape(-1, 1).repeat(len(encoding), axis=1))
        squares = np.sum((encoded.reshape(*grid.shape, -1) - points[:, None]) ** 2, axis=2)
        best = grid[np.arange(len(grid)), squares.argmin(axis=1)]
        step = np.ptp(grid, axis=1, keepdims=True) / (_GRID - 1)
        grid = np.clip(best[:, None] + step * np.linspace(-1, 1, _GRID), low, high)
    return best
