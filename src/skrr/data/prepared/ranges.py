"""Each column's range, and the one-parameter family of curves that may warp it.

A column is first mapped to z in [0, 1]. Its warp t then gives log(1 + (e^t - 1) z) / t, which
is z itself at t = 0, a logarithm for large t, and the mirror image of one for negative t.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding

# A logarithm over twelve decades. Its mirror image gets six, as z has fewer digits near 1.
WARP_LIMITS = (-14.0, 28.0)
_LEAST_WARP = 1e-6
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

    def standardise(self, unit: Floats, warps: Floats) -> Floats:
        """Warp unit columns, then centre them and give them a spread of 1."""
        curved = warp(np.concatenate([self._marks, unit]), warps)
        marks, points = curved[:_LANDMARKS], curved[_LANDMARKS:]
        points -= marks[_LANDMARKS // 2]
        # Without `std`'s overhead, which shows in tuning.
        centred = marks - marks.sum(axis=0) / _LANDMARKS
        points /= np.sqrt((centred * centred).sum(axis=0) / _LANDMARKS)
        return points

    @property
    def levels(self) -> Indices:
        """How many different values each column has, up to the number of landmarks."""
        return 1 + np.count_nonzero(np.diff(self.landmarks, axis=0), axis=0)

    def balancing_warps(self) -> Floats:
        """Return the warps that would bring each column's median to the middle of its range."""
        marks = self._marks
        has_middle = ((marks > 0) & (marks < 1)).any(axis=0)
        median = marks[_LANDMARKS // 2 - 1 : _LANDMARKS // 2 + 2].mean(axis=0).clip(1e-9, 1 - 1e-9)
        return np.where(has_middle, np.clip(2 * np.log((1 - median) / median), *WARP_LIMITS), 0.0)

    def logarithms(self, least_ratio: float) -> Floats:
        """Return the warps that are logarithms, for positive columns that span such a ratio."""
        wide = (self.low > 0) & (self.high / least_ratio > self.low)
        logs = np.log(np.where(wide, self.high, 1)) - np.log(np.where(wide, self.low, 1))
        return np.minimum(snap(logs), WARP_LIMITS[1])

    def encoding(self, warps: Floats, zero: Floats, gain: Floats, ends: Floats) -> Encoding:
        """Return gain * (clip(warp(z), ends) - zero) as an encoding in the table's own units."""
        span, straight = self.high - self.low, np.abs(warps) < _LEAST_WARP
        t = np.where(straight, 1.0, warps)

        def in_table(warped: Floats) -> Floats:
            # The limit keeps far ends finite, and short of the logarithm's pole.
            exponent = t * zero + np.clip(t * (warped - zero), -30, 30)
            shares = np.where(straight, warped, np.expm1(exponent) / np.expm1(t))
            with np.errstate(over="ignore"):
                return np.clip(self.low + span * shares, -1e305, 1e305)

        rate = np.where(straight, 0.0, np.expm1(t) * np.exp(-t * zero) / span)
        scale = gain / np.where(straight, span, t)
        low, high, origin = in_table(ends[0]), in_table(ends[1]), in_table(zero)
        # Beside a large offset, rounding could still carry an end past the pole.
        pole = (1e-13 - 1) / np.where(straight, 1, rate)
        low = np.where(rate > 0, np.maximum(low, np.nextafter(origin + pole, np.inf)), low)
        high = np.where(rate < 0, np.minimum(high, np.nextafter(origin + pole, -np.inf)), high)
        return Encoding.of_numbers(self.source, low, high, origin, scale, rate)

    @cached_property
    def _marks(self) -> Floats:
        return self._unit(self.landmarks)

    def _unit(self, values: Floats) -> Floats:
        return snap((np.clip(values, self.low, self.high) - self.low) / (self.high - self.low))


def warp(unit: Floats, warps: Floats) -> Floats:
    warps = np.where(np.abs(warps) < _LEAST_WARP, 1e-20, warps)
    return np.log1p(np.expm1(warps) * unit) / warps


def snap(values: Floats) -> Floats:
    """Round values to about eight significant digits, and those that are all rounding error to 0.

    A change of units or offset disturbs only the last bits, which an iterative fit would
    amplify. After rounding, it sees the very same numbers and gives the very same model.
    """
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 2.0**26), exponents - 26) * (exponents > -44)


def varies(values: Floats) -> NDArray[np.bool_]:
    """Tell for each column whether it differs in more than its last bits."""
    low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
    last_bits = 2 * np.finfo(np.float32).eps if values.itemsize == 4 else _LAST_BITS
    return high - low > last_bits * np.maximum(np.abs(low), np.abs(high))


def find_columns(X: Floats) -> Columns:
    source = np.flatnonzero(varies(X))
    landmarks = np.empty((_LANDMARKS, len(source)))
    low, high = np.empty((2, len(source)))
    shares = (np.arange(_LANDMARKS) + 0.5) / _LANDMARKS
    for index, position in enumerate(source):
        distinct = np.unique(X[:, position])
        low[index], high[index] = distinct[0], distinct[-1]
        landmarks[:, index] = distinct[(shares * len(distinct)).astype(int)]
    return Columns(source, low, high, landmarks)
