"""The map from a table's columns to the space in which the kernel measures distance."""

from dataclasses import dataclass, fields

import numpy as np

from skrr.model.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class Encoding:
    """One entry in each array for each coordinate of the kernel's space.

    With d = clip(x[source], low, high) - origin, the coordinate is scale * log1p(bend * d),
    or scale * d where bend is 0.
    """

    source: Indices
    low: Floats
    high: Floats
    origin: Floats
    bend: Floats
    scale: Floats

    @classmethod
    def straight(
        cls, source: Indices, low: Floats, high: Floats, origin: Floats, scale: Floats
    ) -> "Encoding":
        """Return an encoding with no bends."""
        return cls(source, low, high, origin, np.zeros(len(source)), scale)

    @classmethod
    def empty(cls) -> "Encoding":
        return cls.straight(np.empty(0, dtype=np.intp), *np.empty((4, 0)))

    def encode(self, values: Floats) -> Floats:
        """Encode rows that hold the `source` columns, in that order."""
        offsets = np.minimum(np.maximum(values, self.low), self.high)
        offsets -= self.origin
        np.log1p(offsets * self.bend, out=offsets, where=self.bend != 0)
        offsets *= self.scale
        return offsets

    def subset(self, kept: Indices) -> "Encoding":
        """Return the encoding of some of the coordinates."""
        return Encoding(*(getattr(self, field.name)[kept] for field in fields(self)))
