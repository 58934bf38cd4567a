"""Bound a model's inputs and outputs, and find the narrowest integers that follow it."""

from dataclasses import replace

import numpy as np

from skrr.export.cgen.build import Build, Units, build, offsets_of
from skrr.export.cgen.expression import LARGEST
from skrr.export.cgen.fixed import FixedOps, Width
from skrr.export.cgen.fixed_math import HALF, LONG, QUICK
from skrr.export.probes import Probes
from skrr.export.request import holds_whole_numbers, power_of_two
from skrr.runtime.arrays import Floats
from skrr.runtime.formula import Formula

# In order of cost. Three more bits of accuracy are about one more term in each series.
WIDTHS = [
    *(Width(True, QUICK, 2**-bits) for bits in (13, 16, 19)),
    Width(True, LONG, 2**-16),
    *(Width(False, LONG, 2**-bits) for bits in (16, 19, 26)),
]
# Steps across an input's range, and an output's. More are taken only where needed, as for many
# decades, since the caller's own arithmetic needs room above the range.
_STEPS, _MOST_STEPS = (2**24, 2**20), (2**30, 2**26)
_FEWEST_STEPS = 2**18  # a column that cannot have so many gets an offset
_PROBABILITY_SCALE = 2.0**15


def in_fixed_point(probes: Probes) -> Build:
    model = probes.request.model
    if probes.request.interval is not None or model.formula.kernel.form != "gaussian":
        what = "intervals" if probes.request.interval else f"the {model.formula.kernel.form} kernel"
        raise ValueError(f"precision 'int' does not cover {what}; use 'float'")
    probes = probes.with_formula(held_at_edges(probes))
    whole = np.array([holds_whole_numbers(model, at) for at in probes.request.columns], bool)
    for width, steps in [*((own, _STEPS) for own in WIDTHS), (WIDTHS[-1], _MOST_STEPS)]:
        count, bounded = probes.expected.shape[1], probes
        outputs = Units(np.full(count, _PROBABILITY_SCALE), np.zeros(count))
        if model.classes is None:
            outputs = _units(probes.expected, np.zeros(count, bool), steps[1])
            bounded = probes.with_formula(saturating(probes.request.model.formula, outputs))
        try:
            found = build(bounded, FixedOps(width), _units(probes.rows, whole, steps[0]), outputs)
        except OverflowError as error:
            reason = str(error)
            continue
        if probes.accepts(found.gaps):
            return found
        worst = np.argmax(found.gaps - probes.allowed())
        reason = (
            f"its gap from Python would be {found.gaps[worst]:.2g}, where "
            f"{probes.allowed()[worst]:.2g} is allowed, for its weights cancel or a column or "
            "the target spans too many decades"
        )
    raise ValueError(f"32-bit integers cannot follow this model: {reason}; use precision 'float'")


def held_at_edges(probes: Probes) -> Formula:
    """Move the edges onto the inputs, and keep those within one range of the training rows."""
    formula, rows = probes.request.model.formula, probes.rows[:, probes.request.slots]
    encoding, (low, high) = formula.encoding, (np.nanmin(rows, axis=0), np.nanmax(rows, axis=0))
    ends = np.array([low - (high - low), high + (high - low)])
    ends[:, list(encoding.cycles)] = [[-np.inf], [np.inf]]  # the limits there are on a cosine
    if formula.edges is not None:
        pairs = zip(encoding.tables, encoding.curves, strict=True)
        plain = np.array([table is None and curve is None for table, curve in pairs], bool)
        plain &= encoding.scale != 0
        with np.errstate(all="ignore"):
            d = formula.edges / encoding.scale
            d = np.where(encoding.warp != 0, np.expm1(d) / encoding.warp, d)
        ends = np.where(plain, ends.clip(*np.sort(d + encoding.origin, axis=0)), ends)
        encoding = replace(encoding, missing=encoding.missing.clip(*formula.edges))
        formula = replace(formula, edges=np.where(plain, [[-np.inf], [np.inf]], formula.edges))
    low, high = ends.clip(encoding.low, encoding.high)
    return replace(formula, encoding=replace(encoding, low=low, high=high))


def saturating(formula: Formula, outputs: Units) -> Formula:
    """Bound the predictions by what their integers hold."""
    ends = outputs.decode(np.array([[-HALF], [HALF]]))
    for at in formula.logarithmic:
        # An exponential's bits count down from its bound, so that must not be far above its values.
        ends[:, at] = -np.inf, np.log(ends[1, at])
    return replace(formula, bounds=ends if formula.bounds is None else ends.clip(*formula.bounds))


def _units(values: Floats, whole: Floats, steps: int) -> Units:
    """Scales are powers of two, and 1 for whole numbers that fit."""
    span, size = (
        np.nanmax(values, axis=0) - np.nanmin(values, axis=0),
        np.nanmax(np.abs(values), axis=0),
    )
    fine = power_of_two(span) * (HALF / 2) / power_of_two(size) >= _FEWEST_STEPS
    offsets = offsets_of(values) * np.where(whole, size >= LARGEST, ~fine)
    size = np.nanmax(np.abs(values - offsets), axis=0)
    scales = np.minimum(
        steps / power_of_two(np.where(span > 0, span, size)), 2**29 / power_of_two(size)
    )
    return Units(np.where(whole & (size < LARGEST), 1.0, scales), offsets)
