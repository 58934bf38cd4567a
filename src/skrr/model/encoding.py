"""The map from a table's columns to the space in which the kernel measures distance."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skrr.model.arrays import Floats, Indices

NUMBER_FIELDS = ("low", "high", "origin", "bend", "scale", "missing")
_PLAIN_SCALE = 1000.0


@dataclass(frozen=True, eq=False)
class Encoding:
    """One entry in each field for each coordinate of the kernel's space.

    With d = clip(x[source], low, high) - origin, the coordinate is scale * log1p(bend * d),
    or scale * d where bend is 0. A coordinate that has a table is instead the entry that x
    numbers, or the last entry if there is none. Where x is NaN, the coordinate is `missing`.
    """

    source: Indices
    low: Floats
    high: Floats
    origin: Floats
    bend: Floats
    scale: Floats
    missing: Floats
    tables: tuple[Floats | None, ...]

    @classmethod
    def of_numbers(
        cls,
        source: Indices,
        low: Floats,
        high: Floats,
        origin: Floats,
        scale: Floats,
        bend: Floats | None = None,
    ) -> "Encoding":
        """Return an encoding with no tables, which takes a missing value for the origin."""
        zeros, tables = np.zeros(len(source)), (None,) * len(source)
        return cls(source, low, high, origin, zeros if bend is None else bend, scale, zeros, tables)

    @classmethod
    def empty(cls) -> "Encoding":
        return cls.of_numbers(np.empty(0, dtype=np.intp), *np.empty((4, 0)))

    def encode(self, values: Floats, finite: bool = False) -> Floats:
        """Encode rows that hold the `source` columns, in that order, and may be known `finite`."""
        points = np.maximum(values, self.low)
        np.minimum(points, self.high, out=points)
        points -= self.origin
        plain, slight = self._bent
        if len(plain) == len(self.bend):
            _log_of_one_plus(points, self.bend)
        elif len(plain):
            points[:, plain] = _log_of_one_plus(points[:, plain], self.bend[plain])
        if len(slight):
            points[:, slight] = np.log1p(points[:, slight] * self.bend[slight])
        points *= self.scale
        for index, table in self.tabled:
            codes, last = values[:, index], len(table) - 1
            listed = (codes >= 0) & (codes < last) & (codes == np.floor(codes))
            points[:, index] = table[np.where(listed, codes, last).astype(np.intp)]
        if not finite and (gaps := np.isnan(values)).any():
            np.copyto(points, self.missing, where=gaps)
        return points

    def scaled(self, factors: Floats) -> "Encoding":
        """Return the encoding whose coordinates are these multiples of this one's."""
        pairs = zip(self.tables, factors, strict=True)
        tables = tuple(None if table is None else table * factor for table, factor in pairs)
        return replace(
            self, scale=self.scale * factors, missing=self.missing * factors, tables=tables
        )

    def subset(self, kept: Indices) -> "Encoding":
        """Return the encoding of some of the coordinates."""
        numbers = {name: getattr(self, name)[kept] for name in ("source", *NUMBER_FIELDS)}
        return replace(self, **numbers, tables=tuple(self.tables[index] for index in kept))

    @cached_property
    def tabled(self) -> list[tuple[int, Floats]]:
        """Each coordinate that has a table, with it."""
        return [(index, table) for index, table in enumerate(self.tables) if table is not None]

    @cached_property
    def _bent(self) -> tuple[Indices, Indices]:
        """The coordinates for which log(1 + z) is exact enough, and those that need slow log1p."""
        bent, plain = self.bend != 0, np.abs(self.scale) < _PLAIN_SCALE
        return np.flatnonzero(bent & plain), np.flatnonzero(bent & ~plain)


def _log_of_one_plus(values: Floats, factors: Floats) -> Floats:
    """Overwrite the values with log(1 + factors * values)."""
    values *= factors
    values += 1
    return np.log(values, out=values)
