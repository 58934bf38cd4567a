"""Run a model through a back end, to get the functions that predict and classify."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skrr.export.cgen.columns import Column, ColumnOps, Row
from skrr.export.cgen.expression import INT, LARGEST, element, rounded
from skrr.export.cgen.program import Function, Program
from skrr.export.probes import Probes
from skrr.export.request import power_of_two
from skrr.runtime.arrays import Floats

SUFFIXES = {"double": "", "float": "f", INT: "i"}
MISSING = -LARGEST - 1
_FAR = 16  # a column this many of its ranges from 0 spends four bits on where it lies


class Units(NamedTuple):
    """In C, each column is (value - offset) * scale."""

    scales: Floats
    offsets: Floats

    @classmethod
    def plain(cls, count: int) -> "Units":
        return cls(np.ones(count), np.zeros(count))

    def encode(self, values: Floats, kind: str) -> Floats:
        scaled = (values - self.offsets) * self.scales
        if kind != INT:
            return rounded(scaled, kind)
        whole = rounded(np.clip(np.nan_to_num(scaled), -LARGEST, LARGEST), kind)
        return np.where(np.isnan(values), MISSING, whole)

    def decode(self, raw: Floats) -> Floats:
        return raw / self.scales + self.offsets


def offsets_of(values: Floats) -> Floats:
    """Return a round number near each column that lies far from 0, such as a day's timestamps."""
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    step = power_of_two(high - low)
    return np.where((np.abs(low) > _FAR * step) & (high > low), np.rint(low / step) * step, 0.0)


@dataclass(frozen=True)
class Build:
    probes: Probes
    program: Program
    kind: str
    inputs: Units
    outputs: Units  # in Python's order, as are the gaps
    found: Floats  # what the C gives for each probe, in its own units

    @property
    def gaps(self) -> Floats:
        return self.probes.gaps(self.outputs.decode(self.found))

    @property
    def order(self) -> list[int]:
        return output_order(self.probes)


def output_order(probes: Probes) -> list[int]:
    """Python has all lower bounds and then all upper ones, and C has them in pairs."""
    places = np.arange(probes.expected.shape[1])
    if probes.request.interval is None:
        return places.tolist()
    predictions, *bounds = np.split(places, 3)
    return [*predictions, *np.ravel(bounds, order="F")]


@np.errstate(all="ignore")  # as in C, a gap passes through the arithmetic before it is filled
def build(probes: Probes, ops: ColumnOps, inputs: Units, outputs: Units) -> Build:
    request, program, kind = probes.request, ops.program, ops.kind
    suffix, x = SUFFIXES[kind], ops.take(read_array(ops, "x", probes.rows, inputs), request.slots)
    if request.model.classes is None:
        found = ops.join(list(request.outputs(x, ops).values()))
    else:
        found = ops.softmax(_classify(request.model.logits(x, ops), ops))
    raw = write_array(ops, found, outputs, output_order(probes))
    ops.function.finish(f"void ${{p}}_predict{suffix}(const {kind} *x, {kind} *out)")
    return Build(probes, program, kind, inputs, outputs, raw)


def read_array(ops: ColumnOps, name: str, values: Floats, units: Units) -> Row:
    """Return an argument of the function, which has these values on the probes."""
    bounds = (MISSING, LARGEST) if ops.kind == INT else ()
    each = enumerate(zip(units.encode(values, ops.kind).T, *units, strict=True))
    columns = [
        Column(element(name, slot, ops.kind, raw, *bounds), 1 / scale, offset)
        for slot, (raw, scale, offset) in each
    ]
    return Row(ops, columns)


def write_array(ops: ColumnOps, found: Row, units: Units, order: list[int]) -> Floats:
    """Fill `out` in this order, and return what the C gives for each probe."""
    scaled = zip((found - units.offsets).columns, units.scales, strict=True)
    raws = [ops.in_units(column, 1 / scale) for column, scale in scaled]
    ops.function.assign({"out": [raws[at] for at in order]})
    return ops.samples(raws)


def _classify(logits: Row, ops: ColumnOps) -> Row:
    """End the function of the logits, write the one that classifies, and start another."""
    columns, kind = ops.comparable(logits.columns), ops.kind
    ops.function.assign({"out": [column.raw for column in columns]})
    ops.function.finish(f"static void ${{p}}_logits(const {kind} *x, {kind} *out)")
    start = [f"{kind} logits[{len(columns)}];", "${p}_logits(x, logits);"]
    classify = Function(ops.program)
    classify.lines += [
        *start,
        "int best = 0;",
        f"for (int t = 1; t < {len(columns)}; t++)",
        "    best = logits[t] > logits[best] ? t : best;",
        "return best;",
    ]
    classify.finish(f"int ${{p}}_classify{SUFFIXES[kind]}(const {kind} *x)")
    ops.function = Function(ops.program)
    ops.function.lines += start
    stored = [
        Column(element("logits", at, kind, raw.values, raw.low, raw.high), gain)
        for at, (raw, gain, _) in enumerate(columns)
    ]
    return Row(ops, stored)
