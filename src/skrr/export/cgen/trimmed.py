"""The function that takes a unit's trims at run time, for a model that knows how units differ."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from skrr.export.cgen.build import SUFFIXES, Units, read_array, write_array
from skrr.export.cgen.choice import Choice
from skrr.export.cgen.columns import ColumnOps
from skrr.export.cgen.expression import INT
from skrr.export.cgen.fixed import FixedOps
from skrr.export.cgen.fixed_choice import WIDTHS, held_at_edges, saturating
from skrr.export.cgen.floating import DoubleOps, FloatOps
from skrr.export.probes import Probes
from skrr.export.request import Request
from skrr.runtime.arrays import Floats, rms
from skrr.runtime.family import TRIM_SCALE, Family
from skrr.runtime.numpy_ops import NUMPY
from skrr.runtime.ops import Ops, Value

_PROBED_TRIM = 3.0  # standard deviations either way


@dataclass(frozen=True)
class Trimmed:
    code: str
    n_trims: int
    gaps: Floats


def signature(name: str, kind: str) -> str:
    arguments = f"const {kind} *x, const {kind} *trim, {kind} *out"
    return f"void {name}_predict{SUFFIXES[kind]}_trimmed({arguments})"


@np.errstate(all="ignore")  # as in C, a gap passes through the arithmetic before it is filled
def write_trimmed(request: Request, choice: Choice) -> Trimmed | None:
    """It has the units of the plain function. A model of one unit needs none."""
    model, family, kind = request.model, request.model.family, choice.kind
    if family is None or model.trims is not None:
        return None
    rows, count = choice.core.probes.rows, len(family.noise)
    trims = np.random.default_rng(0).uniform(-_PROBED_TRIM, _PROBED_TRIM, (len(rows), len(family)))
    slots = request.columns.searchsorted(family.formula.encoding.source)
    ending = model.formula.only_link(family.logarithmic)

    def outputs(family: Family, x: Value, trims: Value, ops: Ops) -> Value:
        eta = family.predictor(ops.take(x, slots), trims, ops)
        return ending.link(ending.bounded(eta, ops), ops)

    expected = outputs(family, rows, trims, NUMPY)
    errors, logged = family.noise.copy(), list(ending.logarithmic)
    errors[logged] *= rms(expected[:, logged])
    precise = replace(request, model=replace(model, estimated_rmse=errors))
    allowed = Probes(precise, rows).allowed(kind == "float")[:count]
    units = Units(*(own[:count] for own in choice.outputs))
    trim_units = Units(
        np.full(len(family), TRIM_SCALE if kind == INT else 1.0), np.zeros(len(family))
    )
    if kind == INT:
        own = Request(replace(model, formula=family.formula), None)
        family = replace(family, formula=held_at_edges(Probes(own, rows[:, np.unique(slots)])))
        ending = saturating(ending, units)
    for ops in _arithmetics(kind):
        x = read_array(ops, "x", rows, choice.inputs)
        try:
            found = outputs(family, x, read_array(ops, "trim", trims, trim_units), ops)
            raw = write_array(ops, found, units, list(range(count)))
        except OverflowError:
            continue
        gaps = np.abs(units.decode(raw) - expected).max(axis=0)
        if kind == "double" or (gaps <= allowed).all():
            ops.function.finish(signature("${p}", kind))
            # Its tables and routines may differ from the plain function's, so they get other names.
            code = "\n".join(ops.program.used()).replace("${p}_", "${p}_unit_")
            return Trimmed(code.replace("_unit_predict", "_predict"), len(family), gaps)
    warnings.warn(
        "this precision cannot follow a trimmed unit closely enough, so the export takes no trims; "
        "export in double, or each recalibrated model",
        stacklevel=5,
    )
    return None


def _arithmetics(kind: str) -> Iterator[ColumnOps]:
    """In order of cost."""
    if kind == INT:
        yield from map(FixedOps, WIDTHS)
    else:
        yield FloatOps() if kind == "float" else DoubleOps()
