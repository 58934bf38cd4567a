"""The formula's operations in fixed point. Every unit is chosen from bounds on the integers."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import ceil, floor, log, log2
from typing import Any, NamedTuple

import numpy as np

from skrr.export.cgen.columns import Column, ColumnOps, Row
from skrr.export.cgen.expression import INDEX, INT, LARGEST, Expression, constant, element, rounded
from skrr.export.cgen.fixed_math import (
    EXPONENT_BITS,
    FULL,
    ONE,
    SHORTFALL,
    Series,
    define_halvings,
    define_routines,
    line,
    octave,
    product,
    times,
    within,
)
from skrr.export.cgen.horner import POP, PUSH, STEP, make_scheme
from skrr.export.cgen.program import loop
from skrr.export.probes import N_PROBES
from skrr.export.request import power_of_two
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.ops import Centers

HALF = FULL // 2  # two numbers of this size can be added
_SHORT = 2**15 - 1
_ROOT = 46340 - 8  # the largest number whose square fits, less room for roundings
_EXP_COST = 14
# Up to this ratio of its ends, a logarithm's own series is no longer than the one for an octave.
_OCTAVE = 2.0
# Among many columns, only logarithms too slight for the octave's accuracy get their own series.
_FEW_LOGARITHMS, _SLIGHT = 3, 1.25


class Width(NamedTuple):
    short: bool  # centres and weights have 16 bits, and their products are single instructions
    accuracy: float  # of logarithms and exponentials


class FixedOps(ColumnOps):
    kind = INT

    def __init__(self, width: Width) -> None:
        super().__init__()
        self._short, self._accuracy = width
        self._top = _SHORT if width.short else FULL  # the size of a coordinate
        define_routines(self.program)

    def in_units(self, x: Column, unit: float = 1.0) -> Expression:
        raw, ratio, shift = x.raw, x.gain / unit, x.offset / unit
        if not ratio:
            return raw.like(shift)
        if abs(ratio - round(ratio)) * raw.size < 0.5:
            return raw if (round(ratio), round(shift)) == (1, 0) else line(raw, round(ratio), shift)
        if ratio > 2**-31 and (bits := -log2(ratio)) % 1 == 0:
            lead = round((shift + 0.5) / ratio)
            if raw.size + abs(lead) <= LARGEST:
                return (raw + lead) >> bits
            return (raw >> bits) + (shift + 0.5)
        if abs(ratio) > FULL / ONE or raw.size > FULL:
            slope, middle = ceil(abs(ratio) * ONE / FULL), (raw.low + raw.high) // 2
            raw, shift = line(raw, slope, -middle * slope), shift + middle * ratio
            ratio /= slope
        return times(raw, ratio * ONE) + (shift + SHORTFALL / 3)  # the mean shortfall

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
        above, below = (
            self.in_units(a, 2**-30).at_least(0),
            self.in_units(b, 2**-15).at_least(2**15),
        )
        return Column(above / below, 2**-15)

    def product(self, x: list[Column], matrix: Floats) -> list[Column]:
        x = [self._filling(own, 2 * _SHORT if self._short else FULL) for own in x]
        terms, matrix = [own.raw for own in x], matrix * np.array([own.gain for own in x])[:, None]
        sizes, largest = np.array([own.size for own in terms], float), np.abs(matrix).max(axis=0)
        if self._short:
            units = np.where(largest > 0, largest, 1) / _SHORT
            bits = int(np.frexp(max((sizes @ np.abs(matrix) / units).max() / HALF, 0.5))[1])
            form, twin, loss = (
                f"{{0}} * {{1}} >> {bits}",
                lambda a, b: a * b >> bits,
                0.5 * bool(bits),
            )
        else:
            units = power_of_two(np.maximum(sizes @ np.abs(matrix) / ONE, largest) / HALF)
            form, twin, loss, bits = "${p}_times({0}, {1})", product, 0.0, 31
        weights, gains = rounded(matrix / units, INT), units * 2.0**bits
        pairs = zip(self.samples(terms).T, weights, strict=True)
        totals = sum(twin(own, values[:, None]) for values, own in pairs)
        ends = np.array([[own.low, own.high] for own in terms]).T[:, :, None] * weights >> bits
        bounds = (ends.min(axis=0) - SHORTFALL).sum(axis=0), ends.max(axis=0).sum(axis=0)
        raws = self.sums(terms, weights, form, totals, np.transpose(bounds).tolist())
        return list(map(Column, raws, gains, gains * loss * len(terms)))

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
            raw, gain, _ = self._filling(own, self._top, abs(fill), reduce=False)
            gap, form = raw.like(fill / gain), "({0} == ${P}_MISSING ? (int32_t){1} : {2})"
            values = np.where(given.raw.values == -ONE, gap.values, raw.values)
            ends = min(raw.low, gap.low), max(raw.high, gap.high)
            return Column(Expression(form, (given.raw, gap, raw), INT, values, *ends), gain)

        return x.map(filled, inputs, fills)

    def look_up(self, codes: Row, tables: Sequence[Floats]) -> Row:
        units = [np.abs(table).max() / self._top or 1 / ONE for table in tables]
        whole = [rounded(table / unit, INT) for table, unit in zip(tables, units, strict=True)]
        entries = self.entries([own.raw for own in codes.columns], whole, "{0} >= {1} && {0} < {2}")
        columns = [
            Column(entry, unit) if np.ptp(table) else self.number(table[0])
            for entry, unit, table in zip(entries, units, tables, strict=True)
        ]
        return Row(self, columns)

    def interpolate(self, x: Row, curves: Floats) -> Row:
        lift, pieces = 2**14 if self._short else 1, curves.shape[1] - 1
        units = np.abs(curves).max(axis=1).clip(1e-300) / (_SHORT if self._short else HALF // 2)
        heights, bits = rounded(curves / units[:, None], INT), 30 - (pieces + 1).bit_length()
        table = self.program.table("curves", heights, INT)

        def followed(own: Column, curve: int) -> Column:
            place = self.in_units(own, 2.0**-bits).at_least(0).at_most((pieces << bits) - 1)
            knot, ends = place >> bits, (int(heights[curve].min()), int(heights[curve].max()))
            operands = constant(curve, INDEX), knot
            left, right = (
                Expression(table.read("{0}", at), operands, INT, heights[curve, i], *ends, 0) * lift
                for at, i in (("{1}", knot.values), ("{1} + 1", knot.values + 1))
            )
            raw = left + times(right - left, (place & 2**bits - 1) * (ONE >> bits))
            return Column(within(raw, left.low - SHORTFALL, left.high), units[curve] / lift)

        return x.map(followed, np.arange(len(curves)))

    def distances(self, x: Row, centers: Floats, power: int = 2, exact: bool = False) -> Row:
        raise NotImplementedError("only Gaussian kernels have a form in fixed point")

    def gaussians(self, x: Row, centers: Centers) -> Row:
        halvings, short = self._halvings, self._short
        # In these coordinates a squared distance counts halvings, and no centre's rate exceeds 1.
        rates = np.sqrt(np.ones((1, 1)) if centers.precisions is None else centers.precisions)
        fastest = rates.max(axis=0).clip(1e-100)
        stretch, rates = fastest / np.sqrt(log(2)), rates / fastest
        middle = (centers.positions.min(axis=0) + centers.positions.max(axis=0)) / 2
        positions, x = (centers.positions - middle) * stretch, (x - middle) * stretch
        # A kernel counts as 0 after `cut` halvings, so coordinates need not reach further.
        cut = 17 if short else 30
        reach = np.abs(positions).max(axis=0) + np.sqrt(cut) / rates.min(axis=0).clip(1e-100)
        x = self.clip(x, -reach, reach)
        ends = np.array([_ends(own) for own in x.columns]).T[:, None]
        spans = np.abs(ends - positions).max(axis=0)
        total = float(((spans * rates) ** 2).sum(axis=1).max()) * 1.01 + 1e-9  # with roundings
        largest = max(spans.max(), np.abs(positions).max() * 1.42, np.abs(ends).max(), 1e-9)
        # The sum has `bits` bits of fraction, and a square loses `lost` of its own.
        lost, limit = (0, _ROOT) if short else (31, HALF)
        bits = floor(min(2 * log2(limit / largest) - lost, log2(HALF / min(total, cut)) + 1))
        unit = 2 ** (-(bits + lost) / 2)
        raws, whole = (
            [self.in_units(own, unit) for own in x.columns],
            rounded(positions / unit, INT),
        )
        (z,), table = self.function.store(z=raws), self.program.table("centers", whole, INT)
        steps = [f"int32_t d = z[j] - {table.read('k', 'j')};"]
        whole_rates = rounded(
            np.minimum(rates * (2**15 if short else ONE), _SHORT if short else LARGEST), INT
        )
        if centers.precisions is not None:
            rate = self.program.table("rates", whole_rates, INT).read("k", "j")
            steps.append(f"d = d * {rate} >> 15;" if short else f"d = ${{p}}_times(d, {rate});")
        if not short:  # the shortfall could make a negative number's square negative
            steps.append("d = d < 0 ? -d : d;")
        steps.append(f"sum += (uint32_t){'(d * d)' if short else '${p}_times(d, d)'};")
        far = min(ceil(cut * 2.0**bits), LARGEST)
        check = [f"if (sum >= {far})", "    return 0;"] * (total >= cut)
        shift = (
            f">> {bits - EXPONENT_BITS}" if bits > EXPONENT_BITS else f"<< {EXPONENT_BITS - bits}"
        )
        if not 0 <= bits <= 31 + EXPONENT_BITS:
            raise OverflowError("the centres are too narrow or too wide for their range")
        name = "${p}_" + self.program.name("gaussian")
        body = ["uint32_t sum = 0;", *loop("j", len(raws), steps + check)]
        body.append(f"return ${{p}}_halvings((int32_t)(sum {shift}));")
        self.program.function(f"static int32_t {name}(const int32_t *z, int k)", body)

        sums = np.zeros((len(whole), N_PROBES), np.int64)
        for j, points in enumerate(self.samples(raws).T):
            d = points - whole[:, j, None]
            if centers.precisions is not None:
                d = (
                    d * whole_rates[:, j, None] >> 15
                    if short
                    else product(d, whole_rates[:, j, None])
                )
            sums += d * d if short else product(abs(d), abs(d))
        found = np.where(sums >= far, 0, halvings(np.minimum(sums, far) << EXPONENT_BITS >> bits))
        form, cost = f"{name}({z}, {{0}})", len(raws) * (len(steps) + 1) + _EXP_COST
        values = (
            Expression(form, (constant(k, INDEX),), INT, own, 0, 2**30, cost)
            for k, own in enumerate(found)
        )
        return Row(self, [Column(raw, 2**-30) for raw in values])

    def polynomial(self, x: Row, step: Row | None, factors: Indices, coefficients: Floats) -> Row:
        """The step is left out, so that the polynomial holds its value beyond the edges."""
        scheme = make_scheme(factors, coefficients)
        if not scheme.terms:
            return self.constant(scheme.constant, x)
        columns = [self._filling(own, FULL) for own in x.columns]
        (u,) = self.function.store(u=(raws := [own.raw for own in columns]))
        gains = np.array([own.gain * ONE for own in columns])
        scaled = scheme.coefficients * [gains[list(term)].prod() for term in scheme.terms]
        # No variable exceeds 1, so no partial sum exceeds that of the coefficients' sizes.
        units = power_of_two(np.abs(scaled).sum(axis=1) / HALF)
        weights = rounded(scaled / units[:, None], INT)
        table = self.program.table("coefficients", weights, INT, INT)
        name = self.function.array("trend", INT, len(weights))
        runs = scheme.table(self.program)
        lines = f"""\
int32_t v = 0, stack[{scheme.depth}], *top = stack;
const int32_t *c = {table.name}[t];
for (int r = 0; r < {len(scheme.codes)}; r++) {{
    const int code = {runs["code"].read("r")};
    if (code & {PUSH})
        *top++ = v, v = 0;
    v = ${{p}}_series(v, c, code >> {STEP.bit_length() - 1}, {u}[{runs["variable"].read("r")}]);
    c += code >> {STEP.bit_length() - 1};
    if (code & {POP})
        v += *--top;
}}
{name}[t] = v;"""
        self.function.lines += loop("t", len(weights), lines.splitlines())
        self.program.n_operations += 2 * weights.size
        points, found = self.samples(raws), []
        for t, own in enumerate(weights):
            total = scheme.run(own, 0, lambda v, c, at: product(v + c, points[:, at]))
            bound = int(np.abs(own).sum()) + SHORTFALL * len(own)
            found.append(element(name, t, INT, total, -bound, bound))
        return Row(self, list(map(Column, found, units, scheme.constant)))

    @cached_property
    def _halvings(self) -> Callable[[Any], Any]:
        return define_halvings(self.program, self._accuracy)

    def _filling(self, x: Column, top: int, least: float = 0.0, reduce: bool = True) -> Column:
        """Return x with no offset, and half to all of `top` in size, by a whole factor or a shift.

        The size is taken to be `least` at least. Unless told to `reduce`, any that fits is kept.
        """
        size = max(_size(x), least)
        if not (x.gain and size):
            unit = size / top or 1 / ONE
        elif (room := top * abs(x.gain) / size) >= 1:
            unit = x.gain / min(floor(room), ONE)
        else:
            unit = x.gain * max(
                1.0, power_of_two(size / abs(x.gain) / (top if reduce else FULL) * (1 - 1e-9))
            )
        return Column(self.in_units(x, unit), unit)

    def _exp(self, x: Column) -> Column:
        top = _ends(x)[1]
        (x,) = self.clip(Row(self, [x]), top - 31 * log(2), np.inf).columns
        raw = self.in_units(self.shift(x, -top), -log(2) / 2**EXPONENT_BITS).at_least(0)
        values = self._halvings(raw.values)
        power = Expression("${p}_halvings({0})", (raw,), INT, values, 0, 2**30, _EXP_COST)
        return Column(power, np.exp(top) / 2**30)

    def _logarithms(self, x: Row, of_one_more: bool) -> Row:
        """Each column has its own series, or is doubled into an octave that shares one."""
        function, series, arguments = np.log1p if of_one_more else np.log, list[Series](), []
        widest = _OCTAVE if len(x.columns) <= _FEW_LOGARITHMS else _SLIGHT
        shared = Series(lambda raw: np.log(raw / ONE), ONE // 2, ONE - 1, self._accuracy)
        for own in x.columns:
            low, high = np.add(_ends(own), of_one_more)
            if high <= widest * low:
                raw, gain, offset = own
                of_raw = lambda raw, a=gain, b=offset: function(a * raw + b)  # noqa: E731
                series.append(Series(of_raw, raw.low, raw.high, self._accuracy))
                arguments.append((raw, self.number(0.0)))
            else:
                raw, gain, _ = self._filling(self.shift(own, of_one_more), FULL)
                raw = raw if gain > 0 else line(raw, -1, 0)
                doubled, count = octave(raw if raw.low > 0 else raw.at_least(1))
                series.append(shared)
                arguments.append((doubled, Column(count, -log(2), log(abs(gain) * ONE))))
        distinct = list(dict.fromkeys(series))
        lists = [own.coefficients for own in distinct]
        table = self.program.table("logarithms", np.concatenate(lists), INT, INT)
        starts = dict(zip(distinct, np.cumsum([0, *map(len, lists)]), strict=False))
        found = (
            Column(own.of(raw, table.name, starts[own]), own.gain, own.offset)
            for own, (raw, _) in zip(series, arguments, strict=True)
        )
        return Row(self, list(found)) + Row(self, [rest for _, rest in arguments])


def _ends(x: Column) -> list[float]:
    return sorted(x.gain * end + x.offset for end in (x.raw.low, x.raw.high))


def _size(x: Column) -> float:
    return max(map(abs, _ends(x)))
