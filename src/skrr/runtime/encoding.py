"""The map from a table's columns to the model's coordinates."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.numpy_ops import NUMPY, columns_of
from skrr.runtime.ops import Ops, Value

_NUMBERS = ("low", "high", "origin", "warp", "scale", "missing")
# Above this scale a warp is so slight that log(1 + z) would lose digits, and needs the slow log1p.
_PLAIN_SCALE = 1000.0


class Cycle(NamedTuple):
    """cos(2 pi (x - peak) / period), which is followed for 2^doublings turns either way."""

    period: float
    peak: float
    doublings: int

    def of(self, values: Floats) -> Floats:
        turns = (values.astype(np.float64) - self.peak) / self.period
        return NUMPY.cosine(turns, np.array(self.doublings))


@dataclass(frozen=True, eq=False)
class Encoding:
    """One entry in each field for each coordinate.

    With d = clip(x[source], low, high) - origin, the coordinate is scale * log1p(warp * d), or
    scale * d where warp is 0. If it has a curve, that number is a place along the curve. If it has
    a table, the coordinate is instead the entry that x numbers, or the last if there is none. Where
    x is NaN, the coordinate is `missing`. If it has a cycle, that cycle's cosine stands for x.
    """

    source: Indices
    low: Floats
    high: Floats
    origin: Floats
    warp: Floats
    scale: Floats
    missing: Floats
    tables: tuple[Floats | None, ...]
    curves: tuple[Floats | None, ...]
    cycles: dict[int, Cycle] = field(default_factory=dict)  # by coordinate, for those with one

    @classmethod
    def of_numbers(
        cls,
        source: Indices,
        low: Floats,
        high: Floats,
        origin: Floats,
        scale: Floats,
        warp: Floats | None = None,
    ) -> "Encoding":
        """Return an encoding with no tables or curves, which takes a gap for the origin."""
        zeros, none = np.zeros(len(source)), (None,) * len(source)
        warp = zeros if warp is None else warp
        return cls(source, low, high, origin, warp, scale, zeros, none, none)

    @classmethod
    def empty(cls) -> "Encoding":
        return cls.of_numbers(np.empty(0, dtype=np.intp), *np.empty((4, 0)))

    def __len__(self) -> int:
        return len(self.source)

    def encode(self, values: Value, ops: Ops = NUMPY) -> Value:
        """Encode rows that hold the `source` columns, in that order."""
        points = ops.clip(self._wrapped(values, ops), self.low, self.high) - self.origin
        plain, slight = self._warped
        if len(plain) == len(self) > 0:
            points = ops.apply("log", points * self.warp + 1.0)
        elif len(plain):
            logs = ops.apply("log", ops.take(points, plain) * self.warp[plain] + 1.0)
            points = ops.put(points, plain, logs)
        if len(slight):
            logs = ops.apply("log1p", ops.take(points, slight) * self.warp[slight])
            points = ops.put(points, slight, logs)
        points = points * self.scale
        curved, curves = self._curved
        if len(curved):
            points = ops.put(points, curved, ops.interpolate(ops.take(points, curved), curves))
        tabled, tables = self._tabled
        if len(tabled):
            points = ops.put(points, tabled, ops.look_up(ops.take(values, tabled), tables))
        return ops.fill_gaps(points, values, self.missing)

    def _wrapped(self, values: Value, ops: Ops) -> Value:
        if not self.cycles:
            return values
        cyclic, (periods, peaks, doublings) = self._cyclic
        turns = (ops.take(values, cyclic) - peaks) * (1 / periods)
        return ops.put(values * 1.0, cyclic, ops.cosine(turns, doublings))

    def of_table(self, X: Floats) -> Floats:
        """Encode rows that hold all the columns."""
        return self.encode(columns_of(X, self.source))

    def scaled(self, factors: Floats) -> "Encoding":
        """Return the encoding whose coordinates are these multiples of this one's."""
        tables, curves = (
            tuple(None if own is None else own * by for own, by in zip(each, factors, strict=True))
            for each in (self.tables, self.curves)
        )
        scale = self.scale * np.where([curve is None for curve in curves], factors, 1)
        return replace(
            self, scale=scale, missing=self.missing * factors, tables=tables, curves=curves
        )

    def subset(self, kept: Indices) -> "Encoding":
        """Return the encoding of some of the coordinates."""
        return replace(
            self,
            **{name: getattr(self, name)[kept] for name in ("source", *_NUMBERS)},
            tables=tuple(self.tables[index] for index in kept),
            curves=tuple(self.curves[index] for index in kept),
            cycles={new: self.cycles[old] for new, old in enumerate(kept) if old in self.cycles},
        )

    @property
    def n_numbers(self) -> int:
        """How many numbers `encode` reads."""
        tabled, tables = self._tabled
        plain = 4 * (len(self) - len(tabled)) + np.count_nonzero(self.warp) + 2 * len(self.cycles)
        return int(len(self) + plain + sum(map(len, tables)) + self._curved[1].size)

    @cached_property
    def _cyclic(self) -> tuple[Indices, Floats]:
        return np.array(list(self.cycles)), np.array(list(self.cycles.values())).T

    @cached_property
    def _tabled(self) -> tuple[Indices, list[Floats]]:
        tabled = np.flatnonzero([table is not None for table in self.tables])
        return tabled, [table for table in self.tables if table is not None]

    @cached_property
    def _curved(self) -> tuple[Indices, Floats]:
        curved = np.flatnonzero([curve is not None for curve in self.curves])
        return curved, np.array([curve for curve in self.curves if curve is not None])

    @cached_property
    def _warped(self) -> tuple[Indices, Indices]:
        warped, plain = self.warp != 0, np.abs(self.scale) < _PLAIN_SCALE
        return np.flatnonzero(warped & plain), np.flatnonzero(warped & ~plain)
