"""What both exporters check and say about a model."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats
from skrr.runtime.model import Model, model_of

# Of the target's spread, or of a logit: the rounding error that single precision may bring.
_FLOAT_TOLERANCE = 5e-4
_MOST_PROBES = 300


@dataclass(frozen=True)
class Request:
    model: Model
    single: bool
    multipliers: tuple[Floats, Floats] | None  # of the intervals, if they are wanted

    @property
    def units(self) -> Floats:
        """Powers of two that bring each output's weights near 1, so that a float can hold them."""
        return 2.0 ** np.frexp(np.abs(self.model.weights).max(axis=0, initial=0))[1]


def check_request(fitted: Any, precision: str, interval: float | None) -> Request:
    model = model_of(fitted)
    model.require_named_kernel("exported")
    if precision not in ("double", "float"):
        raise ValueError(f"precision must be 'double' or 'float', not {precision!r}")
    multipliers = None if interval is None else model.require_intervals().multipliers(interval)
    single = precision == "float"
    if single and _float_error(model) > _FLOAT_TOLERANCE:
        warnings.warn(
            "this model's weights are large and cancel, which float cannot follow, so the export "
            "computes in double",
            stacklevel=3,
        )
        single = False
    return Request(model, single, multipliers)


def describe_column(model: Model, position: int) -> tuple[str, tuple[str, ...]]:
    """Return what a column's number means, and its categories if it has any."""
    if position in model.schema.categories:
        return "category", model.schema.categories[position]
    return "seconds since 1970 began, in UTC" if position in model.schema.dates else "number", ()


def _float_error(model: Model) -> float:
    """Estimate the worst rounding error, from the size of the terms at the centres themselves."""
    if not model.n_centers:
        return 0.0
    probes = model.centers[:: -(-model.n_centers // _MOST_PROBES)]
    kernel = model.kernel(probes, model.centers)
    spread: Any = 1.0
    if model.classes is None:
        sums = kernel @ model.weights
        spread = np.hypot.reduce(sums - sums.mean(axis=0))
        spread = (
            spread / np.sqrt(len(probes)) if model.intervals is None else model.intervals.far_error
        )
        spread = np.maximum(spread, np.asarray(model.estimated_rmse)) + 1e-300
    terms = np.abs(kernel) @ np.abs(model.weights) / spread
    return float(np.finfo(np.float32).eps * terms.max())
