"""The coordinates in which a student works: each column warped, and then spread over [-1, 1]."""

from dataclasses import dataclass

import numpy as np

from skrr.data.prepared.ranges import Columns, warp
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding

# How far past its training range a model follows a column freely, as a share of that range. It
# reaches the corners of a design of ten runs, and keeps high powers from running wild.
MARGIN = 0.1
EDGE = 1 + 2 * MARGIN


@dataclass(frozen=True, eq=False)
class Space:
    columns: Columns
    warps: Floats
    kept: Indices  # places among the columns of a sample

    @classmethod
    def of(cls, columns: Columns, warps: Floats) -> "Space":
        return cls(columns, warps, np.arange(len(columns)))

    def __len__(self) -> int:
        return len(self.columns)

    def subset(self, kept: Indices) -> "Space":
        return Space(self.columns.subset(kept), self.warps[kept], self.kept[kept])

    def points(self, unit: Floats) -> Floats:
        return 2 * warp(unit[:, self.kept], self.warps) - 1

    def to_unit(self, points: Floats) -> Floats:
        warps = np.where(np.abs(self.warps) < 1e-6, 1e-20, self.warps)
        return np.expm1(warps * (points + 1) / 2) / np.expm1(warps)

    @property
    def standardising(self) -> Floats:
        """The factors that take differences of points to those of standardised columns."""
        ends = self.columns.standardise(np.outer([0, 1], np.ones(len(self))), self.warps)
        return (ends[1] - ends[0]) / 2

    def encoding(self, gain: Floats, offset: Floats, ends: Floats) -> Encoding:
        """Return gain * clip(points, ends) + offset, from the table's own units."""
        return self.columns.encoding(self.warps, (1 - offset / gain) / 2, 2 * gain, (ends + 1) / 2)
