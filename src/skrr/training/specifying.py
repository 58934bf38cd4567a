"""Checks on `max_error` and `monotonic_cst`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.bounds import position_of
from skrr.training.table import Training


def check_max_error(given: Any, n_targets: int) -> Floats | None:
    """Return a limit for each target."""
    if given is None:
        return None
    limits = np.asarray(given)
    is_numeric = limits.dtype.kind in "fiu" and limits.shape in ((), (n_targets,))
    if not (is_numeric and (limits > 0).all()):
        raise ValueError(
            f"max_error must be a positive number, or one for each target, not {given!r}"
        )
    return limits * np.ones(n_targets)


def check_signs(given: Any, table: Training) -> Indices | None:
    """Return 1, -1 or 0 for each column, unless all are 0."""
    if given is None:
        return None
    names, width, schema = table.column_names, table.examples.X.shape[1], table.schema
    if not isinstance(given, Mapping) and np.shape(given) != (width,):
        raise ValueError(
            f"monotonic_cst has shape {np.shape(given)}, but must be a dict or hold a value for "
            f"each of the {width} columns"
        )
    if isinstance(given, Mapping):
        pairs = [(position_of(column, names, width), sign) for column, sign in given.items()]
    else:
        pairs = list(enumerate(given))
    signs = np.zeros(width, dtype=np.intp)
    for at, sign in pairs:
        label = names[at] if names else at
        if not isinstance(sign, Real) or sign not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must be -1, 0 or 1 for column {label!r}, not {sign!r}")
        if sign and (at in schema.categories or at in schema.identifiers or at in schema.periods):
            what = "is periodic" if at in schema.periods else "holds text"
            raise ValueError(f"column {label!r} {what}, so it cannot be monotonic")
        signs[at] = float(sign)
    return signs if signs.any() else None
