"""What both exporters check, compute and say about a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.model import Model, model_of
from skrr.runtime.numpy_ops import NUMPY
from skrr.runtime.ops import Ops, Value

IN_DOUBLE = "float cannot follow this model closely enough, so the export computes in double"


@dataclass(frozen=True)
class Request:
    model: Model
    interval: float | None

    @property
    def source(self) -> Indices:
        """The columns that `outputs` takes."""
        return self.model.source if self.interval is None else self.model.interval_source

    @property
    def columns(self) -> Indices:
        """The same, once each and in the table's order."""
        return np.unique(self.source)

    @property
    def slots(self) -> Indices:
        """Where each of `source` is among `columns`."""
        return np.searchsorted(self.columns, self.source)

    def outputs(self, values: Value, ops: Ops = NUMPY) -> dict[str, Value]:
        model = self.model
        if model.classes is not None:
            return {"probabilities": model.probabilities(values, ops)}
        if self.interval is None:
            return {"prediction": model.formula.outputs(values, ops)}
        multipliers = model.require_intervals().multipliers(self.interval)
        found = model.bounds(values, *multipliers, ops)
        return dict(zip(("prediction", "lower", "upper"), found, strict=True))

    def expected(self, rows: Floats) -> Floats:
        """Return Python's outputs side by side, for rows that hold the `columns`."""
        return np.hstack(list(self.outputs(rows[:, self.slots]).values()))


def check_request(
    fitted: Any, precision: str, interval: float | None, offered: tuple[str, ...]
) -> Request:
    model = model_of(fitted)
    model.require_named_kernel("exported")
    if precision not in offered:
        raise ValueError(f"precision must be {' or '.join(map(repr, offered))}, not {precision!r}")
    if interval is not None:
        model.require_intervals().multipliers(interval)
    return Request(model, interval)


def describe_column(model: Model, position: int) -> tuple[str, tuple[str, ...]]:
    """Return what a column's number means, and its categories if it has any."""
    if position in model.schema.categories:
        return "category", model.schema.categories[position]
    return "seconds since 1970 began, in UTC" if position in model.schema.dates else "number", ()


def holds_whole_numbers(model: Model, position: int) -> bool:
    """Codes do, and so do columns of counts."""
    tables = (model.formula.encoding.tables[at] for at in np.flatnonzero(model.source == position))
    coded = any(own is not None and len(own) > 1 for own in tables)
    return coded or position in (*model.schema.categories, *model.schema.whole)


def power_of_two(sizes: Any) -> Any:
    """Return the least power of two above each size, or 1 for 0."""
    return np.ldexp(1.0, np.frexp(sizes)[1])
