"""The formula's operations in C's floating point."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from skrr.export.cgen.columns import Column, ColumnOps, Row
from skrr.export.cgen.expression import INDEX, Expression, constant, element, rounded
from skrr.export.cgen.float_math import LOG1P, ROUTINES
from skrr.export.cgen.horner import make_scheme
from skrr.export.cgen.program import loop, read
from skrr.export.probes import N_PROBES
from skrr.export.request import power_of_two
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.ops import Centers

_ORDINARY = 2.0**40  # sizes within this factor of 1 leave a float room for their squares
_NEAR_POLE = 1e-5  # a float's rounding may carry an argument this small to 0 or below
_SECOND = np.array([[0], [1]], np.float32)  # of a value and its slope

# Horner's rule, carrying the derivative along the step.
_BLOCK = """\
{kind} v = 0;
{kind} slope = 0;
int rows = ROWS;
do {{
    {kind} row = {c};
    {kind} row_slope = 0;
    for (int degree = DEGREE; degree; degree--) {{
        row_slope = row_slope * {u}[{inner}] + row;
        row = row * {u}[{inner}] + {c};
        ${{P}}_ROLLED(c);
    }}
    slope = slope * {u}[{outer}] + v * {beyond}[{outer}] + row_slope * {beyond}[{inner}];
    v = v * {u}[{outer}] + row;
}} while (--rows);
"""
_FACTOR = """\
slope = slope * {u}[at] + v * {beyond}[at];
v *= {u}[at];
"""


def unit_for(sizes: Any) -> Any:
    """Return 1, or a power of two for sizes that a float could not compute with."""
    return np.where((sizes > _ORDINARY) | (sizes < 1 / _ORDINARY), power_of_two(sizes), 1.0)


class FloatOps(ColumnOps):
    """In float, with no math library."""

    kind = "float"

    def in_units(self, x: Column, unit: float = 1.0) -> Expression:
        return self._centered(x) * (x.gain / unit) if x.gain else x.raw.like(x.offset / unit)

    def comparable(self, x: list[Column]) -> list[Column]:
        return [Column(self.in_units(own)) for own in x]

    def add(self, a: Column, b: Column) -> Column:
        a, b = sorted((a, b), key=lambda own: -abs(own.gain))
        if not b.gain:
            return self.shift(a, b.offset)
        if a.raw is b.raw and a.gain == -b.gain:
            return self.number(a.offset + b.offset)
        raw = a.raw - b.raw if a.gain == -b.gain else a.raw + b.raw * (b.gain / a.gain)
        return Column(raw, a.gain, a.offset + b.offset)

    def multiply(self, a: Column, b: Column) -> Column:
        if not (a.gain and b.gain):
            return self.scale(a, b.offset) if a.gain else self.scale(b, a.offset)
        first = self._centered(a)
        return Column(first * (first if a is b else self._centered(b)), a.gain * b.gain)

    def divide(self, a: Column, b: Column) -> Column:
        return Column(self.in_units(a) / self.in_units(b))

    def product(self, x: list[Column], matrix: Floats) -> list[Column]:
        terms = [self._centered(own) if own.gain else own.raw.like(own.offset) for own in x]
        matrix = matrix * np.array([own.gain or 1.0 for own in x])[:, None]
        units = unit_for(np.abs(matrix).max(axis=0))
        weights = rounded(matrix / units, self.kind)
        totals = sum(np.outer(*pair) for pair in zip(self.samples(terms).T, weights, strict=True))
        return list(map(Column, self.sums(terms, weights, "{0} * {1}", totals), units))

    def clip(self, x: Row, low: Floats | float, high: Floats | float) -> Row:
        def clipped(own: Column, *ends: float) -> Column:
            if not own.gain:
                return self.number(min(max(own.offset, ends[0]), ends[1]))
            least, most = sorted((end - own.offset) / own.gain for end in ends)
            raw = own.raw.at_least(least) if np.isfinite(least) else own.raw
            return own._replace(raw=raw.at_most(most) if np.isfinite(most) else raw)

        return x.map(clipped, low, high)

    def apply(self, function: str, x: Row) -> Row:
        name, twin, cost = self._routine(function)

        raws = [self.in_units(own) for own in x.columns]
        if function == "log" and any(-np.inf < raw.low < _NEAR_POLE for raw in raws):
            raws = [raw.at_least(max(raw.low, 1 / _ORDINARY**2)) for raw in raws]
        form = f"{name}({{0}})"
        found = (Expression(form, (raw,), self.kind, twin(raw.values), cost=cost) for raw in raws)
        return Row(self, [Column(raw) for raw in found])

    def fill_gaps(self, x: Row, inputs: Row, fills: Floats) -> Row:
        def filled(own: Column, given: Column, fill: float) -> Column:
            operands = given.raw, (gap := given.raw.like(fill)), (raw := self.in_units(own))
            values = np.where(np.isnan(given.raw.values), gap.values, raw.values)
            return Column(Expression("({0} != {0} ? {1} : {2})", operands, self.kind, values))

        return x.map(filled, inputs, fills)

    def look_up(self, codes: Row, tables: Sequence[Floats]) -> Row:
        listed = f"{{0}} >= {{1}} && {{0}} < {{2}} && {{0}} == ({self.kind})(int32_t){{0}}"
        raws = [self.in_units(own) for own in codes.columns]
        entries = self.entries(raws, [rounded(own, self.kind) for own in tables], listed)
        return Row(self, [Column(entry) for entry in entries])

    def interpolate(self, x: Row, curves: Floats) -> Row:
        heights, last = rounded(curves, self.kind), curves.shape[1] - 2
        table = self.program.table("curves", heights, self.kind)

        def followed(own: Column, curve: int) -> Column:
            place, row = self.in_units(own), constant(curve, INDEX)
            whole = np.where(place.values < last, np.maximum(place.values, 0), last).astype(
                np.int64
            )
            form = f"({{0}} < {last} ? (int){{0}} : {last})"  # which a gap fails
            knot = Expression(form, (place,), INDEX, whole)
            left, right = (
                Expression(
                    table.read("{0}", at), (row, knot), self.kind, heights[curve, own], cost=0
                )
                for at, own in (("{1}", whole), ("{1} + 1", whole + 1))
            )
            start = Expression(f"({self.kind}){{0}}", (knot,), self.kind, rounded(whole, self.kind))
            return Column(left + (place - start) * (right - left))

        return x.map(followed, np.arange(len(curves)))

    def distances(self, x: Row, centers: Floats, power: int = 2, exact: bool = False) -> Row:
        return self._distances(x, Centers(centers), power)

    def gaussians(self, x: Row, centers: Centers) -> Row:
        return self.apply("exp", self._distances(x, centers, 2) * -1.0)

    def polynomial(self, x: Row, step: Row | None, factors: Indices, coefficients: Floats) -> Row:
        scheme, kind = make_scheme(factors, coefficients), self.kind
        arrays = {"u": [self.in_units(own) for own in x.columns]}
        if step is not None and any(own.gain or own.offset for own in step.columns):
            arrays["beyond"] = [self.in_units(own) for own in step.columns]
        u, *beyond = self.function.store(**arrays)
        units = unit_for(np.abs(scheme.coefficients).max(axis=1))
        weights = rounded(scheme.coefficients / units[:, None], kind)
        table = self.program.table("coefficients", weights, kind)
        name = self.function.array("trend", kind, len(weights))
        names = {"kind": kind, "u": u, "beyond": "".join(beyond), "c": read(kind, "*c++")}
        names |= {"inner": str(scheme.inner), "outer": str(scheme.outer)}
        # With no step there is no slope to carry.
        block, factor = (
            re.sub(r".*slope.*\n", r"\g<0>" if beyond else "", own).format(**names)
            for own in (_BLOCK, _FACTOR)
        )
        value = "v + slope" if beyond else "v"
        lines = scheme.write(self.program, block, factor, value, f"{name}[t]")
        self.function.lines += loop(
            "t", len(weights), [f"const {kind} *c = {table.name}[t];", *lines]
        )
        self.program.n_operations += len(weights) * scheme.n_products * (5 if beyond else 2)
        points, *steps = map(self.samples, arrays.values())

        def times(pair: Any, at: int) -> Any:
            return pair * points[:, at] + (pair[0] * steps[0][:, at] * _SECOND if steps else 0)

        pairs = weights[:, :, None, None] * _SECOND[::-1]
        raws = (
            element(name, t, kind, scheme.run(own, times).sum(axis=0))
            for t, own in enumerate(pairs)
        )
        return Row(self, list(map(Column, raws, units)))

    def _centered(self, x: Column) -> Expression:
        """Return x / gain. Subtracting first keeps the digits of a small difference."""
        return x.raw + x.offset / x.gain if x.offset else x.raw

    def _routine(self, function: str) -> tuple[str, Any, int]:
        """Define an elementary function, and return its name, its twin in NumPy and its cost."""
        routine = ROUTINES[function]
        for called in routine.calls:
            self._routine(called)
        self.program.define(f"static float ${{p}}_{function}(float x)\n{{\n{routine.body}\n}}\n")
        return f"${{p}}_{function}", routine.twin, routine.cost

    def _distances(self, x: Row, centers: Centers, power: int) -> Row:
        raws, kind = [self.in_units(own) for own in x.columns], self.kind
        (z,) = self.function.store(z=raws)
        positions, precisions = rounded(centers.positions, kind), None
        table = self.program.table("centers", positions, kind)
        term = "d * d" if power == 2 else "d < 0 ? -d : d"
        if centers.precisions is not None:
            precisions = rounded(centers.precisions, kind)
            term += " * " + self.program.table("precisions", precisions, kind).read("k", "j")
        name = "${p}_" + self.program.name("distance")
        self.program.define(f"""\
static {kind} {name}(const {kind} *z, int k)
{{
    {kind} sum = 0;
    for (int j = 0; j < {len(raws)}; j++) {{
        const {kind} d = z[j] - {table.read("k", "j")};
        sum += {term};
    }}
    return sum;
}}
""")
        sums = np.zeros((len(positions), N_PROBES), positions.dtype)
        for j, points in enumerate(self.samples(raws).T):
            terms = np.abs(points - positions[:, j, None]) ** power
            sums += terms if precisions is None else terms * precisions[:, j, None]
        form, cost = f"{name}({z}, {{0}})", len(raws) * (3 + (precisions is not None))
        found = (
            Expression(form, (constant(k, INDEX),), kind, own, cost=cost)
            for k, own in enumerate(sums)
        )
        return Row(self, [Column(raw) for raw in found])


class DoubleOps(FloatOps):
    """In double, with math.h. Each step is taken as Python takes it, so that it rounds alike."""

    kind = "double"

    def shift(self, x: Column, by: float) -> Column:
        return Column(self.in_units(x) + by) if x.gain else super().shift(x, by)

    def _routine(self, function: str) -> tuple[str, Any, int]:
        name = "fabs" if function == "abs" else function
        if function == "log1p":  # which AVR's library lacks
            name, body = "${p}_log1p", LOG1P.format(kind="double", log="log")
            self.program.define(f"static double {name}(double x)\n{{\n{body}\n}}\n")
        return name, getattr(np, function), ROUTINES[function].cost
