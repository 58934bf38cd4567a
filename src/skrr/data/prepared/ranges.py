"""Each column's useful range, and the one-parameter family of curves that may warp it.

A column is first mapped to z in [0, 1]. Its warp t then gives log(1 + (e^t - 1) z) / t, which
is z itself at t = 0, a logarithm for large t, and the mirror image of one for negative t.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding

LARGEST_WARP = 14.0
_LEAST_WARP = 1e-6
# A value is wild when it lies this many times the span of the middle 96% beyond that middle.
_FENCE = 5.0
# How far past the training range, as a share of it, a model follows a column or a target.
MARGIN = 0.25
_LANDMARKS = 33
_LAST_BITS = 32 * float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Columns:
    """The columns that vary, with their ranges."""

    source: Indices
    low: Floats
    high: Floats
    landmarks: Floats  # evenly spaced quantiles of each column's distinct values

    def __len__(self) -> int:
        return len(self.source)

    def subset(self, kept: Indices) -> "Columns":
        return Columns(self.source[kept], self.low[kept], self.high[kept], self.landmarks[:, kept])

    def to_unit(self, X: Floats) -> Floats:
        """Map the table's varying columns to [0, 1]."""
        return self._unit(X[:, self.source])

    def warp(self, unit: Floats, warps: Floats) -> Floats:
        """Bend unit columns, then centre and standardise them."""
        curved = _curve(np.concatenate([self._marks, unit]), warps)
        marks, points = curved[:_LANDMARKS], curved[_LANDMARKS:]
        points -= marks[_LANDMARKS // 2]
        points /= _spread(marks)
        return points

    def balancing_warps(self) -> Floats:
        """Return the warps that would bring each column's median to the middle of its range."""
        marks = self._marks
        has_middle = ((marks > 0) & (marks < 1)).any(axis=0)
        median = np.clip(
            marks[_LANDMARKS // 2 - 1 : _LANDMARKS // 2 + 2].mean(axis=0), 1e-9, 1 - 1e-9
        )
        warps = np.clip(2 * np.log((1 - median) / median), -LARGEST_WARP, LARGEST_WARP)
        return np.where(has_middle, warps, 0.0)

    def encoding(self, warps: Floats, scales: Floats) -> Encoding:
        """Return `scales * warp(to_unit(X), warps)` as an encoding in the table's own units."""
        span, marks = self.high - self.low, self._marks
        scales = scales / _spread(_curve(marks, warps))
        straight = np.abs(warps) < _LEAST_WARP
        rate = np.where(straight, 0.0, np.expm1(warps))
        # On the steep side, the margin stops well short of the logarithm's pole.
        below = 1 / np.maximum(1 / MARGIN, 3 * np.expm1(warps))
        above = 1 / np.maximum(1 / MARGIN, 3 * np.expm1(-warps))
        return Encoding.of_numbers(
            source=self.source,
            low=self.low - below * span,
            high=self.high + above * span,
            origin=self.landmarks[_LANDMARKS // 2],
            warp=rate / (1 + rate * marks[_LANDMARKS // 2]) / span,
            scale=scales / np.where(straight, span, warps),
        )

    @cached_property
    def _marks(self) -> Floats:
        return self._unit(self.landmarks)

    def _unit(self, values: Floats) -> Floats:
        return snap((np.clip(values, self.low, self.high) - self.low) / (self.high - self.low))


def snap(values: Floats) -> Floats:
    """Round values of order 1 to about nine digits.

    A change of units or offset disturbs only the last bits, which an iterative fit would
    amplify. After rounding, it sees the very same numbers and gives the very same model.
    """
    return np.rint(values * 2.0**30) / 2.0**30


def varies(values: Floats) -> NDArray[np.bool_]:
    """Tell for each column whether it differs in more than its last bits."""
    low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
    last_bits = 2 * np.finfo(np.float32).eps if values.itemsize == 4 else _LAST_BITS
    return high - low > last_bits * np.maximum(np.abs(low), np.abs(high))


def find_columns(X: Floats) -> Columns:
    """Find the varying columns and their ranges, which end at the fences."""
    source = np.flatnonzero(varies(X))
    landmarks = np.empty((_LANDMARKS, len(source)))
    low, high = np.empty((2, len(source)))
    shares = (np.arange(_LANDMARKS) + 0.5) / _LANDMARKS
    for index, position in enumerate(source):
        column = X[:, position].astype(np.float64)
        distinct = np.unique(column)
        floor, ceiling = _fences(column, distinct)
        if floor > distinct[0] or ceiling < distinct[-1]:
            distinct = np.unique(np.clip(distinct, floor, ceiling))
        low[index], high[index] = distinct[0], distinct[-1]
        landmarks[:, index] = distinct[(shares * len(distinct)).astype(int)]
    return Columns(source, low, high, landmarks)


def lone_wild_rows(X: Floats, columns: Columns) -> Indices:
    """Return the rows that hold one of at most two wild values in some column.

    Such a value is most likely a slip, and could teach nothing if it were not. Wild values that
    come in numbers stay, at the fence, where the model can learn what they mean.
    """
    values = X[:, columns.source]
    wild = (values < columns.low) | (values > columns.high)
    rows = np.flatnonzero(wild[:, wild.sum(axis=0) <= 2].any(axis=1))
    return rows if len(rows) <= max(1, len(X) // 50) else rows[:0]


def _fences(column: Floats, distinct: Floats) -> tuple[float, float]:
    # Distinct values are used where there are enough, so that a code such as -9999 counts once.
    ordered = distinct if len(distinct) >= 10 else np.sort(column)
    if len(ordered) >= 10:
        for trimmed in (max(1, len(ordered) // 50), 1):
            low, high = ordered[trimmed], ordered[-1 - trimmed]
            if high - low > _LAST_BITS * max(abs(low), abs(high)):
                return low - _FENCE * (high - low), high + _FENCE * (high - low)
    return -np.inf, np.inf


def _spread(marks: Floats) -> Floats:
    """Return each column's standard deviation, without `std`'s overhead, which shows in tuning."""
    centred = marks - marks.sum(axis=0) / len(marks)
    return np.sqrt((centred * centred).sum(axis=0) / len(marks))


def _curve(unit: Floats, warps: Floats) -> Floats:
    warps = np.where(np.abs(warps) < _LEAST_WARP, 1e-20, warps)
    return np.log1p(np.expm1(warps) * unit) / warps
