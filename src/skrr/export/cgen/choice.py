"""Choose the cheapest arithmetic, and units for it, that keep an export close to Python."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from skrr.export.cgen.build import Build, Units, build, offsets_of
from skrr.export.cgen.fixed_choice import in_fixed_point
from skrr.export.cgen.floating import DoubleOps, FloatOps, unit_for
from skrr.export.probes import Probes, make_probes
from skrr.export.request import IN_DOUBLE, Request
from skrr.runtime.arrays import Floats
from skrr.runtime.formula import Formula, Trend


@dataclass(frozen=True)
class Choice:
    """`core` computes. A float export has both interfaces, and one converts for the other."""

    core: Build
    kind: str  # of the interface that was asked for, which takes these units
    inputs: Units
    outputs: Units

    @property
    def gaps(self) -> Floats:
        """Each output's largest gap from Python, through that interface."""
        if self.kind == self.core.kind:
            return self.core.gaps
        probes = self.core.probes
        found = probes.request.expected(
            self.inputs.decode(self.inputs.encode(probes.rows, self.kind))
        )
        return self.core.gaps + probes.gaps(
            self.outputs.decode(self.outputs.encode(found, self.kind))
        )


def choose(request: Request, precision: str) -> Choice:
    probes = make_probes(request)
    if precision == "double":
        core = _in_double(probes)
        return Choice(core, core.kind, core.inputs, core.outputs)
    probes = probes.with_formula(_intercept_as_term(request.model.formula))
    if precision == "int":
        core = in_fixed_point(probes)
        return Choice(core, core.kind, core.inputs, core.outputs)
    for centered in (False, True):
        units = _float_units(probes.rows, centered), _float_units(probes.expected, centered)
        core = build(probes, FloatOps(), *units)
        if probes.accepts(core.gaps, single=True):
            return Choice(core, "float", *units)
    warnings.warn(IN_DOUBLE, stacklevel=4)
    return Choice(_in_double(probes), "float", *units)


def _intercept_as_term(formula: Formula) -> Formula:
    """Horner's rule reads a constant term anyway. A far intercept would take its digits."""
    trend, intercept = formula.trend, formula.intercept
    if trend is None or formula.n_centers or len(trend.factors) == 1:
        return formula
    moved = intercept * (np.abs(intercept) <= np.abs(trend.coefficients).sum(axis=0))
    powers = np.vstack([trend.powers, np.zeros_like(trend.powers[0])])
    trend = Trend(powers, np.vstack([trend.coefficients, moved]))
    return replace(formula, trend=trend, intercept=intercept - moved)


def _in_double(probes: Probes) -> Build:
    units = (Units.plain(own.shape[1]) for own in (probes.rows, probes.expected))
    return build(probes, DoubleOps(), *units)


def _float_units(values: Floats, centered: bool) -> Units:
    offsets = offsets_of(values) * centered
    return Units(1 / unit_for(np.nanmax(np.abs(values - offsets), axis=0)), offsets)
