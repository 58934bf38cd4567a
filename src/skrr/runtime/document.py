"""The model file's schema, as docs/model-file.md gives it.

Its keys are spelled out here, so that no change of a name in the code can change a file. Reading
checks all that predicting relies on.
"""

import operator
from dataclasses import replace
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.dates import ORDERS
from skrr.runtime.encoding import Cycle, Encoding
from skrr.runtime.family import Family
from skrr.runtime.formula import Formula, Trend
from skrr.runtime.intervals import LEVELS, IntervalModel
from skrr.runtime.kernels import NAMED_KERNELS, Kernel
from skrr.runtime.migrations import Document
from skrr.runtime.model import Model
from skrr.runtime.ops import Centers
from skrr.runtime.schema import Schema

VERSION = 2
_LARGEST_DEGREE = 32  # of a term: far above what a fit writes, and a bound on a damaged file's cost


def to_document(model: Model) -> Document:
    """Return values for JSON, among which are NumPy's arrays."""
    schema, ranges = model.schema, model.ranges
    return {
        "format": "skrr",
        "version": VERSION,
        **_write_formula(model.formula),
        "intervals": model.intervals and _write_intervals(model.intervals),
        "family": model.family and _write_family(model.family),
        "trims": model.trims,
        "schema": {
            "categories": list(schema.categories.items()),
            "dates": list(schema.dates.items()),
            "identifiers": schema.identifiers,
            "gaps": schema.gaps,
            "whole": schema.whole,
            "decimal": schema.decimal,
        },
        "ranges": None if ranges is None else [[at, *ends] for at, ends in ranges.items()],
        "classes": None if model.classes is None else _plain_labels(model.classes),
        "estimated_rmse": model.estimated_rmse,
        "estimated_error": model.estimated_error,
        "estimated_log_loss": model.estimated_log_loss,
        "importances": model.importances,
        "n_rows": model.n_rows,
        "n_columns": model.n_columns,
        "numbered_width": model.numbered_width,
        "flat_output": model.flat_output,
        "column_names": model.column_names,
        "target_names": model.target_names,
    }


def from_document(stored: Document) -> Model:
    if stored["version"] != VERSION:
        raise ValueError(f"there is no format {stored['version']!r}")
    n_columns, width = operator.index(stored["n_columns"]), stored["numbered_width"]
    formula = _read_formula(stored, n_columns)
    model = Model(
        formula=formula,
        n_rows=int(stored["n_rows"]),
        n_columns=n_columns,
        schema=_read_schema(stored["schema"], n_columns),
        ranges=_read_ranges(stored["ranges"], formula.encoding.source),
        importances=_optional(stored, "importances", n_columns),
        flat_output=bool(stored["flat_output"]),
        column_names=_names(stored, "column_names", n_columns),
        numbered_width=None if width is None else operator.index(width),
    )
    return (_read_regression if stored["classes"] is None else _read_classifier)(model, stored)


def _read_regression(model: Model, stored: Document) -> Model:
    n_targets, intervals = len(model.formula.intercept), stored["intervals"]
    if model.flat_output and n_targets > 1:
        raise ValueError("'intercept' has the wrong size")
    return replace(
        model,
        target_names=_names(stored, "target_names", n_targets),
        estimated_rmse=_numbers(stored, "estimated_rmse", n_targets),
        intervals=None if intervals is None else _read_intervals(intervals, model),
        family=None if stored["family"] is None else _read_family(stored["family"], model),
        trims=_optional(stored, "trims", len(stored["trims"] or ())),
    )


def _write_family(family: Family) -> Document:
    return {
        "formula": _write_formula(family.formula),
        "owners": family.owners,
        "spreads": family.spreads,
        "noise": family.noise,
        "log_link": family.logarithmic,
    }


def _read_family(stored: Document, model: Model) -> Family:
    n_targets, formula = (
        len(model.formula.intercept),
        _read_formula(stored["formula"], model.n_columns),
    )
    owners, noise = _positions(stored["owners"], n_targets), _numbers(stored, "noise", n_targets)
    _numbers(stored["formula"], "intercept", n_targets + max(len(owners), 1))
    if (noise < 0).any() or not np.isin(formula.encoding.source, model.source).all():
        raise ValueError("'family' has a negative noise, or a column that the model lacks")
    spreads, logged = (
        _numbers(stored, "spreads", max(len(owners), 1)),
        _read_link(stored, n_targets),
    )
    return Family(formula, owners, spreads, noise, logged)


def _read_classifier(model: Model, stored: Document) -> Model:
    classes = np.array(stored["classes"])
    n_outputs = 1 if classes.size == 2 else classes.size
    if classes.ndim != 1 or classes.dtype == object or n_outputs != len(model.formula.intercept):
        raise ValueError("'classes' is not a list with a label for each output")
    return replace(
        model,
        target_names=_names(stored, "target_names", 1),
        classes=classes,
        estimated_error=float(stored["estimated_error"]),
        estimated_log_loss=float(stored["estimated_log_loss"]),
    )


def _write_formula(formula: Formula) -> Document:
    name, trend, centers = str(formula.kernel.form), formula.trend, formula.centers
    parameters = zip(NAMED_KERNELS[name][1], formula.kernel.parameters, strict=True)
    return {
        "encoding": _write_encoding(formula.encoding),
        "edges": formula.edges,
        "trend": trend and {"powers": trend.powers, "coefficients": trend.coefficients},
        "rotation": formula.rotation,
        "kernel": {"name": name, **dict(parameters)},
        "centers": [] if centers is None else centers.positions,
        "precisions": centers and centers.precisions,
        "weights": [] if centers is None else formula.weights,
        "intercept": formula.intercept,
        "bounds": _without_infinities(formula.bounds),
        "log_link": formula.logarithmic,
    }


def _read_formula(stored: Document, n_columns: int) -> Formula:
    encoding, n_outputs = _read_encoding(stored["encoding"], n_columns), len(stored["intercept"])
    if not n_outputs:
        raise ValueError("'intercept' is empty")
    formula = Formula(
        intercept=_numbers(stored, "intercept", n_outputs),
        encoding=encoding,
        edges=_optional(stored, "edges", 2, len(encoding)),
        trend=None if stored["trend"] is None else _read_trend(stored, len(encoding), n_outputs),
        kernel=Kernel.named(stored["kernel"]["name"], stored["kernel"]),
        bounds=_optional(stored, "bounds", 2, n_outputs, null=np.array([[-np.inf], [np.inf]])),
        logarithmic=_read_link(stored, n_outputs),
    )
    if not (count := len(stored["centers"])):
        return formula if formula.trend else replace(formula, encoding=Encoding.empty())
    width = len(stored["centers"][0])
    seen = width if stored["rotation"] is None else len(stored["rotation"])
    if not 0 < seen <= len(encoding):
        raise ValueError("the centres have other coordinates than the encoding")
    positions = _numbers(stored, "centers", count, width)
    return replace(
        formula,
        rotation=_optional(stored, "rotation", seen, width),
        centers=Centers(positions, _optional(stored, "precisions", count, width)),
        weights=_numbers(stored, "weights", count, n_outputs),
    )


def _read_link(stored: Document, n_outputs: int) -> tuple[int, ...]:
    return tuple(np.unique(_positions(stored["log_link"], n_outputs)).tolist())


def _read_trend(formula: Document, width: int, n_outputs: int) -> Trend:
    stored = formula["trend"]
    powers = _numbers(stored, "powers", max(len(stored["powers"]), 1), width)
    if (powers < 0).any() or (powers % 1).any() or powers.sum(axis=1).max() > _LARGEST_DEGREE:
        raise ValueError("'powers' are not small whole numbers")
    return Trend(powers.astype(np.intp), _numbers(stored, "coefficients", len(powers), n_outputs))


def _write_intervals(intervals: IntervalModel) -> Document:
    return {
        "space": _write_encoding(intervals.space),
        "anchors": intervals.anchors,
        "radii": intervals.radii,
        "column_features": _write_encoding(intervals.column_features),
        "own_features": _write_encoding(intervals.own_features),
        "weights": intervals.weights,
        "quantiles": intervals.quantiles,
        "far_error": intervals.far_error,
        "floor": _without_infinities(intervals.floor),
        "growth": intervals.growth,
        "sparseness": intervals.sparseness and _write_formula(intervals.sparseness),
    }


def _read_intervals(stored: Document, model: Model) -> IntervalModel:
    n_targets, n_anchors = len(model.formula.intercept), max(len(stored["radii"]), 1)
    space = _read_encoding(stored["space"], model.n_columns)
    by_columns = _read_encoding(stored["column_features"], model.n_columns)
    own = _read_encoding(stored["own_features"], n_targets + 1)
    sparseness = None
    if stored["sparseness"] is not None:
        sparseness = _read_formula(stored["sparseness"], model.n_columns)
        _numbers(stored["sparseness"], "intercept", n_targets)
    return IntervalModel(
        space=space,
        anchors=_numbers(stored, "anchors", n_anchors, len(space)),
        radii=_numbers(stored, "radii", n_anchors),
        column_features=by_columns,
        own_features=own,
        weights=_numbers(stored, "weights", len(by_columns) + len(own), n_targets),
        quantiles=_numbers(stored, "quantiles", len(LEVELS), n_targets),
        far_error=_numbers(stored, "far_error", n_targets),
        floor=_optional(stored, "floor", n_targets, null=-np.inf),
        growth=_optional(stored, "growth", 2, n_targets),
        sparseness=sparseness,
    )


def _write_encoding(encoding: Encoding) -> Document:
    return {
        "source": encoding.source,
        "low": encoding.low,
        "high": encoding.high,
        "origin": encoding.origin,
        "warp": encoding.warp,
        "scale": encoding.scale,
        "missing": encoding.missing,
        "tables": encoding.tables,
        "curves": encoding.curves,
        "cycles": [[at, *cycle] for at, cycle in encoding.cycles.items()],
    }


def _read_encoding(stored: Document, n_columns: int) -> Encoding:
    source = _positions(stored["source"], n_columns)

    def lists(key: str, least: int) -> tuple[Floats | None, ...]:
        pairs = zip(source, stored[key], strict=True)
        return tuple(_optional({key: own}, key, max(len(own or ()), least)) for _, own in pairs)

    keys = ("low", "high", "origin", "warp", "scale", "missing")
    low, high, origin, warp, scale, missing = (_numbers(stored, key, len(source)) for key in keys)
    tables, curves = lists("tables", 1), lists("curves", 2)
    cycles = _read_cycles(stored["cycles"], len(source))
    encoding = Encoding(source, low, high, origin, warp, scale, missing, tables, curves, cycles)
    with np.errstate(all="ignore"):
        if not np.isfinite(encoding.encode(np.array([low, high]))).all():
            raise ValueError("an encoding is not finite over its own range")
    return encoding


def _read_cycles(stored: list[Any], count: int) -> dict[int, Cycle]:
    cycles = {at: Cycle(float(a), float(b), operator.index(c)) for at, a, b, c in stored}
    _positions(list(cycles), count)
    for period, peak, doublings in cycles.values():
        # Beyond 2^52 turns, a float holds no part of one.
        if not (0 < period < np.inf and np.isfinite(peak) and 0 <= doublings <= 52):
            raise ValueError("a cycle has no positive period, finite peak or number of turns")
    return cycles


def _read_schema(stored: Document, n_columns: int) -> Schema:
    categories = {position: tuple(levels) for position, levels in stored["categories"]}
    dates, decimal = dict(stored["dates"]), stored["decimal"]
    identifiers, gaps, whole = (tuple(stored[key]) for key in ("identifiers", "gaps", "whole"))
    _positions([*categories, *dates, *identifiers, *gaps, *whole], n_columns)
    if decimal not in (None, ".", ",") or not set(dates.values()) <= {None, *ORDERS}:
        raise ValueError("it has an unknown decimal mark or order of dates")
    if not all(isinstance(level, str) for levels in categories.values() for level in levels):
        raise ValueError("a category is not text")
    return Schema(categories, dates, identifiers, gaps, decimal, whole)


def _read_ranges(stored: Any, source: Indices) -> dict[int, tuple[float, float]] | None:
    if stored is None:
        return None
    ranges = {operator.index(at): (float(low), float(high)) for at, low, high in stored}
    if not set(source.tolist()) <= set(ranges):
        raise ValueError("'ranges' lacks a column that the model uses")
    return ranges


def _plain_labels(classes: Any) -> list[Any]:
    """JSON has numbers, booleans and text, so any other label is written as text."""
    if classes.dtype.kind in "fiub":
        return list(classes.tolist())
    return [label.decode() if isinstance(label, bytes) else str(label) for label in classes]


def _without_infinities(values: Floats | None) -> Any:
    return None if values is None else np.where(np.isinf(values), np.array(None), values)


def _positions(stored: list[Any], count: int) -> Indices:
    if not all(type(position) is int and 0 <= position < count for position in stored):
        raise ValueError("it names a column that the model does not have")
    return np.array(stored, dtype=np.intp)


def _numbers(stored: Document, key: str, *shape: int, null: Any = None) -> Floats:
    """`null` gives the numbers that JSON's null stands for, where it is allowed."""
    values = np.array(stored[key], dtype=np.float64)
    allowed = np.isfinite(values) if null is None else ~np.isinf(values)
    if values.shape != (shape if shape[0] else (0,)) or not allowed.all():
        raise ValueError(f"{key!r} has the wrong size or a value that is not finite")
    return (values if null is None else np.where(np.isnan(values), null, values)).reshape(shape)


def _optional(stored: Document, key: str, *shape: int, null: Any = None) -> Floats | None:
    return None if stored[key] is None else _numbers(stored, key, *shape, null=null)


def _names(stored: Document, key: str, count: int) -> tuple[str, ...] | None:
    if (names := stored[key]) is None:
        return None
    if len(names) != count or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{key!r} is not a list of {count} names")
    return tuple(names)
