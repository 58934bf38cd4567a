"""The formula's operations in fixed point. Every unit is chosen from bounds on the integers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import ceil, floor, log, log2
from typing import Any, NamedTuple

import numpy as np

from skrr.export.cgen.columns import Column, ColumnOps, Row
from skrr.export.cgen.expression import INDEX, INT, LARGEST, Expression, constant, element, rounded
from skrr.export.cgen.fixed_kernel import CUTS, Gaussians
from skrr.export.cgen.fixed_math import (
    EXPONENT_BITS,
    FULL,
    HALF,
    LONG,
    ONE,
    QUICK,
    SHORT,
    SHORT_ACCURACY,
    SHORTFALL,
    Horner,
    Series,
    define_halvings,
    define_routines,
    line,
    octave,
    product,
    times,
)
from skrr.export.cgen.horner import make_scheme
from skrr.export.cgen.program import loop, read
from skrr.export.request import power_of_two
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.ops import Centers

_EXP_COST = 14  # operations
_ALIKE = 8  # outputs within this ratio share a unit, which spares logits a product each
_OWN_SERIES = 4  # up to this ratio of its ends, a logarithm is cheaper with no doubling
_BLOCK = """\
int32_t v = 0;
for (int rows = ROWS;;) {{
    const int degree = DEGREE;
    v += {series}(0, c, degree, {inner});
    c += degree;
    if (!--rows)
        break;
    v = {series}(v, c++, 1, {outer});
}}
v += {c};"""


class Width(NamedTuple):
    short: bool  # centres and weights have 16 bits, and their products are single instructions
    horner: Horner
    accuracy: float  # of logarithms and exponentials


class FixedOps(ColumnOps):
    kind = INT

    def __init__(self, width: Width) -> None:
        super().__init__()
        self._short, self._horner, self._accuracy = width
        define_routines(self.program)

    def in_units(self, x: Column, unit: float = 1.0) -> Expression:
        raw, ratio, shift = x.raw, x.gain / unit, x.offset / unit
        if not ratio:
            return raw.like(shift)
        if abs(ratio - round(ratio)) * raw.size < 0.5:
            return line(raw, round(ratio), shift)
        if ratio > 2**-31 and (bits := -log2(ratio)) % 1 == 0:
            lead = round((shift + 0.5) / ratio)
            if raw.size + abs(lead) <= LARGEST:
                return (raw + lead) >> bits
            return (raw >> bits) + (shift + 0.5)
        if abs(ratio) > FULL / ONE or raw.size > FULL:
            slope, middle = ceil(abs(ratio) * ONE / FULL), (raw.low + raw.high) // 2
            raw, shift = line(raw, slope, -middle * slope), shift + middle * ratio
            ratio /= slope
        return times(raw, ratio * ONE) + (shift + LONG.shortfall)

    def comparable(self, x: list[Column]) -> list[Column]:
        # The unit is a power of two times the coarsest gain, so that mostly a shift will do.
        unit = max(abs(own.gain) for own in x) or 1.0
        unit *= power_of_two(max(map(_size, x)) / unit / HALF)
        return [Column(self.in_units(own, unit), unit) for own in x]

    def add(self, a: Column, b: Column) -> Column:
        if not (a.gain and b.gain):
            return self.shift(a, b.offset) if a.gain else self.shift(b, a.offset)
        first, second = self.comparable([own._replace(offset=0.0) for own in (a, b)])
        return Column(first.raw + second.raw, first.gain, a.offset + b.offset)

    def multiply(self, a: Column, b: Column) -> Column:
        a, b = (self._filling(own, FULL) for own in (a, b))
        return Column(times(a.raw, b.raw), a.gain * b.gain * ONE)

    def divide(self, a: Column, b: Column) -> Column:
        above = self.in_units(a, 2**-30).at_least(0)
        below = self.in_units(b, 2**-15).at_least(2**15)
        return Column(above / below, 2**-15)

    def product(self, x: list[Column], matrix: Floats) -> list[Column]:
        x = [self._filling(own, 2 * SHORT if self._short else FULL) for own in x]
        terms, matrix = [own.raw for own in x], matrix * np.array([own.gain for own in x])[:, None]
        sizes, largest = np.array([own.size for own in terms], float), np.abs(matrix).max(axis=0)
        if self._short:
            largest = np.where(largest * _ALIKE > largest.max(), largest.max(), largest)
            units = np.where(largest > 0, largest, 1) / SHORT
            bits = int(np.frexp(max((sizes @ np.abs(matrix) / units).max() / HALF, 0.5))[1])
            form, twin = f"{{0}} * {{1}} >> {bits}", lambda a, b: a * b >> bits
        else:
            units = power_of_two(np.maximum(sizes @ np.abs(matrix) / ONE, largest) / HALF)
            form, twin, bits = "${p}_times({0}, {1})", product, 31
        weights, gains = rounded(matrix / units, INT), units * 2.0**bits
        pairs = zip(self.samples(terms).T, weights, strict=True)
        totals = sum(twin(own, values[:, None]) for values, own in pairs)
        ends = np.array([[own.low, own.high] for own in terms]).T[:, :, None] * weights >> bits
        bounds = (ends.min(axis=0) - SHORTFALL).sum(axis=0), ends.max(axis=0).sum(axis=0)
        raws = self.sums(terms, weights, form, totals, np.transpose(bounds).tolist())
        loss = len(terms) / 2 * (self._short and bits > 0)  # what the shifts drop, on average
        return list(map(Column, raws, gains, gains * loss))

    def clip(self, x: Row, low: Floats | float, high: Floats | float) -> Row:
        def clipped(own: Column, *ends: float) -> Column:
            if not own.gain or ends[0] == ends[1]:
                return self.number(min(max(own.offset, ends[0]), ends[1]))
            raw, (least, most) = own.raw, sorted((end - own.offset) / own.gain for end in ends)
            # Bounds round inwards, since a logarithm's pole may lie just beyond one.
            if least > raw.low + 1:
                raw = raw.at_least(ceil(min(least, LARGEST) - 1e-3))
            if most < raw.high - 1:
                raw = raw.at_most(floor(max(most, -LARGEST) + 1e-3))
            return own._replace(raw=raw)

        return x.map(clipped, low, high)

    def apply(self, function: str, x: Row) -> Row:
        if function == "exp":
            return x.map(self._exp)
        if function not in ("log", "log1p"):
            raise NotImplementedError(function)
        return self._logarithms(x, function == "log1p")

    def fill_gaps(self, x: Row, inputs: Row, fills: Floats) -> Row:
        def filled(own: Column, given: Column, fill: float) -> Column:
            raw = self.in_units(own, gain := _unit_to_fill(own, FULL, abs(fill)))
            gap, form = raw.like(fill / gain), "({0} == ${P}_MISSING ? (int32_t){1} : {2})"
            values = np.where(given.raw.values == -ONE, gap.values, raw.values)
            ends = min(raw.low, gap.low), max(raw.high, gap.high)
            return Column(Expression(form, (given.raw, gap, raw), INT, values, *ends), gain)

        # These are the coordinates. Once stored, they are alike, and later steps need one loop.
        points = x.map(filled, inputs, fills)
        self.function.store(u=[own.raw for own in points.columns])
        return points

    def look_up(self, codes: Row, tables: Sequence[Floats]) -> Row:
        units = [
            np.abs(table).max() / (SHORT if self._short else FULL) or 1 / ONE for table in tables
        ]
        whole = [rounded(table / unit, INT) for table, unit in zip(tables, units, strict=True)]
        entries = self.entries([own.raw for own in codes.columns], whole, "{0} >= {1} && {0} < {2}")
        columns = [
            Column(entry, unit) if np.ptp(table) else self.number(table[0])
            for entry, unit, table in zip(entries, units, tables, strict=True)
        ]
        return Row(self, columns)

    def interpolate(self, x: Row, curves: Floats) -> Row:
        pieces, short = curves.shape[1] - 1, self._short
        units = np.abs(curves).max(axis=1).clip(1e-300) / (SHORT if short else HALF)
        heights = rounded(curves / units[:, None], INT)
        table = self.program.table("curves", heights, INT)
        bits = 15 if short else 30 - pieces.bit_length()  # of a place's fraction

        def followed(own: Column, curve: int) -> Column:
            place = self.in_units(own, 2.0**-bits).at_least(0).at_most((pieces << bits) - 1)
            knot, ends = place >> bits, (int(heights[curve].min()), int(heights[curve].max()))
            operands, share = (constant(curve, INDEX), knot), place & 2**bits - 1
            left, right = (
                Expression(table.read("{0}", at), operands, INT, heights[curve, i], *ends, 0)
                for at, i in (("{1}", knot.values), ("{1} + 1", knot.values + 1))
            )
            # The sum lies between its two knots, which bounds on its terms cannot show.
            lift = 2**bits if short else 1
            rise = (right - left) * share if short else times(right - left, share * (ONE >> bits))
            values = left.values * lift + rise.values
            low, high = ends[0] * lift - SHORTFALL, ends[1] * lift
            raw = Expression("({0} + {1})", (left * lift, rise), INT, values, low, high)
            return Column(raw, units[curve] / lift)

        return x.map(followed, np.arange(len(curves)))

    def distances(self, x: Row, centers: Floats, power: int = 2, exact: bool = False) -> Row:
        raise NotImplementedError("only Gaussian kernels have a form in fixed point")

    def gaussians(self, x: Row, centers: Centers) -> Row:
        # In these coordinates a squared distance counts halvings.
        rates = None if centers.precisions is None else np.sqrt(centers.precisions)
        fastest = 1.0 if rates is None else rates.max(axis=0).clip(1e-100)
        middle = (centers.positions.min(axis=0) + centers.positions.max(axis=0)) / 2
        stretch = fastest / np.sqrt(log(2))
        positions, x = (centers.positions - middle) * stretch, (x - middle) * stretch
        rates = None if rates is None else rates / fastest
        # Further out every kernel is 0. Holding coordinates there may free bits for those within.
        slowest = 1.0 if rates is None else rates.min(axis=0).clip(1e-100)
        reach = np.max(np.abs(positions).max(axis=0) + np.sqrt(CUTS[self._short]) / slowest)
        x = self.clip(x, -reach, reach) if max(map(_size, x.columns)) > 2 * reach else x
        ends = np.transpose([_ends(own) for own in x.columns])
        kernel = Gaussians(positions, rates, ends, self._short)
        # A short coordinate is rounded from a longer one, which hides the shortfall of `times`.
        spare = 8 * self._short
        raws = [
            self.in_units(self.shift(own, kernel.unit / 2), kernel.unit / 2**spare) >> spare
            for own in x.columns
        ]
        cast = [replace(own, form=f"({kernel.kind}){own.form}", kind=kernel.kind) for own in raws]
        (z,), found = self.function.store(z=cast), kernel.follow(self.samples(raws), self._halvings)
        form = f"{kernel.define(self.program)}({z}, {{0}})"
        cost = len(raws) * (3 if rates is None else 4) + _EXP_COST
        values = (
            Expression(form, (constant(k, INDEX),), INT, own, 0, 2**30, cost)
            for k, own in enumerate(found)
        )
        return Row(self, [Column(raw, 2**-30) for raw in values])

    def polynomial(self, x: Row, step: Row | None, factors: Indices, coefficients: Floats) -> Row:
        """The step is left out, so that the polynomial holds its value beyond the edges."""
        if len(factors) == 1 and factors.all():  # a plane
            return self.take(x, factors[0] - 1) @ coefficients
        scheme, horner = make_scheme(factors, coefficients), self._horner
        columns = [self._filling(own, FULL) for own in x.columns]
        (u,) = self.function.store(u=(raws := [own.raw for own in columns]))
        gains = np.array([own.gain * ONE for own in columns])
        scaled = scheme.coefficients * [gains[list(term)].prod() for term in scheme.terms]
        # No variable exceeds 1, so no partial sum exceeds that of the coefficients' sizes.
        roundings = (SHORTFALL + 2) * len(scheme.terms)
        units = power_of_two(np.abs(scaled).sum(axis=1) / (horner.top - roundings))
        weights = rounded(scaled / units[:, None] + horner.shortfall, INT)
        table = self.program.table("coefficients", weights, INT, INT)
        name = self.function.array("trend", INT, len(weights))
        names = {"inner": f"{u}[{scheme.inner}]", "outer": f"{u}[{scheme.outer}]"}
        block = _BLOCK.format(series=f"${{p}}_{horner.name}", c=read(INT, "*c++"), **names)
        factor, start = f"v = ${{p}}_times(v, {u}[at]);", f"const int32_t *c = {table.name}[t];"
        lines = scheme.write(self.program, block, factor, "v", f"{name}[t]")
        self.function.lines += loop("t", len(weights), [start, *lines])
        self.program.n_operations += 2 * len(weights) * scheme.n_products
        points, found = self.samples(raws), []

        def twin(v: Any, at: int) -> Any:
            step = horner.twin if at in (scheme.inner, scheme.outer) else product
            return step(v, points[:, at])

        for t, own in enumerate(weights):
            total = scheme.run(own, twin)
            bound = int(np.abs(own).sum()) + SHORTFALL * scheme.n_products
            found.append(element(name, t, INT, total, -bound, bound))
        return Row(self, list(map(Column, found, units)))

    @cached_property
    def _halvings(self) -> Callable[[Any], Any]:
        accuracy = SHORT_ACCURACY if self._horner is QUICK else self._accuracy
        return define_halvings(self.program, accuracy)

    def _filling(self, x: Column, top: int) -> Column:
        """Return x with no offset, and half to all of `top` in size."""
        unit = _unit_to_fill(x, top)
        return x if (unit, 0) == (x.gain, x.offset) else Column(self.in_units(x, unit), unit)

    def _exp(self, x: Column) -> Column:
        top = _ends(x)[1]
        (x,) = self.clip(Row(self, [x]), top - 31 * log(2), np.inf).columns
        raw = self.in_units(self.shift(x, -top), -log(2) / 2**EXPONENT_BITS).at_least(0)
        values = self._halvings(raw.values)
        power = Expression("${p}_halvings({0})", (raw,), INT, values, 0, 2**30, _EXP_COST)
        return Column(power, np.exp(top) / 2**30)

    def _logarithms(self, x: Row, of_one_more: bool) -> Row:
        """Each column has its own series, or is doubled into an octave that shares one."""
        function: Any = np.log1p if of_one_more else np.log
        fit = partial(Series, accuracy=self._accuracy, horner=self._horner)
        shared = fit(lambda raw: np.log(raw / ONE), ONE // 2, ONE - 1)

        def series_for(own: Column) -> Series:
            low, high = np.add(_ends(own), of_one_more)
            if high > _OWN_SERIES * low:
                return shared
            return fit(lambda raw: function(own.gain * raw + own.offset), own.raw.low, own.raw.high)

        series = list(map(series_for, x.columns))
        lists = {own: own.coefficients for own in series}
        table = self.program.table("logarithms", np.concatenate(list(lists.values())), INT, INT)
        starts = dict(zip(lists, np.cumsum([0, *map(len, lists.values())]), strict=False))

        def logarithm(own: Column, fitted: Series) -> Column:
            def of(raw: Expression) -> Column:
                value = fitted.of(raw, table.name, starts[fitted])
                return Column(value, fitted.gain, fitted.offset)

            if fitted is not shared:
                return of(own.raw)
            raw, gain, _ = self._filling(self.shift(own, of_one_more), FULL)
            raw = raw if gain > 0 else line(raw, -1, 0)
            doubled, count = octave(raw := raw if raw.low > 0 else raw.at_least(1))
            found = self.add(of(doubled), Column(count, -log(2), log(abs(gain) * ONE)))
            # The two terms cannot both be at their ends, which their own bounds do not show.
            ends = np.log(abs(gain) * np.array([raw.low, raw.high])) - found.offset
            slack = fitted.error / found.gain + 4 * SHORTFALL
            low, high = floor(ends[0] / found.gain - slack), ceil(ends[1] / found.gain + slack)
            return found._replace(raw=replace(found.raw, low=low, high=high))

        return Row(self, list(map(logarithm, x.columns, series)))


def _unit_to_fill(x: Column, top: int, least: float = 0.0) -> float:
    """The unit takes a whole factor or a shift. The size is taken to be `least` at least."""
    size = max(_size(x), least)
    if not (x.gain and size):
        return size / top or 1 / ONE
    room = top * abs(x.gain) / size * (1 + 1e-9)
    return x.gain / min(floor(room), ONE) if room >= 1 else x.gain * power_of_two(1 / room)


def _ends(x: Column) -> list[float]:
    return sorted(x.gain * end + x.offset for end in (x.raw.low, x.raw.high))


def _size(x: Column) -> float:
    return max(map(abs, _ends(x)))
