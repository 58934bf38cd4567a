"""Tell classes from a continuous target, and number the classes."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from skrr.model.arrays import Floats, Indices
from skrr.model.inputs import as_floats, require_finite

TASKS = ("auto", "classification", "regression")
MOST_CLASSES = 1000
# Whole numbers plainly are classes if they are this few, and none is much rarer than another.
_PLAINLY_CLASSES, _EVENNESS = 10, 0.2


class AmbiguousTargetWarning(UserWarning):
    """A target of whole numbers could be either classes or a quantity."""


def read_target(y: Any, task: str) -> tuple[Floats, bool]:
    """Return the target as class numbers or as values, and whether it is classes."""
    if task not in TASKS:
        raise ValueError(f"task must be one of {', '.join(TASKS)}, not {task!r}")
    values = _one_column(y)
    if task == "regression" or (task == "auto" and not _look_like_classes(values)):
        values = as_floats(values[:, None], ["y"])
        require_finite(values, ["y"], "target")
        if values.min() == values.max():
            raise ValueError("the target is constant, so no column can say anything about it")
        return values[:, 0], False
    labels = number_classes(values)
    if labels.max() + 1 == len(labels):
        raise ValueError(
            "every class has only one row, so there is nothing to compare within a class; "
            "if the target is a quantity, give the task as regression"
        )
    if labels.max() >= MOST_CLASSES:
        raise ValueError(
            f"there are {labels.max() + 1:,} classes, and the limit is {MOST_CLASSES:,}"
        )
    return labels, True


def number_classes(y: Any) -> Indices:
    """Number the classes from 0. There must be at least two."""
    values = _one_column(y)
    if values.dtype == object:
        values = values.astype(str)  # which can be sorted, whatever the labels are
    classes, labels = np.unique(values, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("the target has only 1 class, and at least 2 are needed")
    return labels


def _one_column(y: Any) -> Any:
    values = np.asarray(y)
    if values.dtype == object and values.ndim == 1:
        # A list of the values lets NumPy see whether they are all numbers.
        gaps = y.isna() if hasattr(y, "isna") else [v is None or v != v for v in values]
        if np.any(gaps):
            raise ValueError(f"target 'y' has a missing value in row {np.argmax(gaps)} (from 0)")
        values = np.array(values.tolist())
    values = column_or_1d(values, warn=True)
    if values.dtype.kind == "f":
        require_finite(values[:, None], ["y"], "target")
    return values


def _look_like_classes(values: Any) -> bool:
    if values.dtype.kind not in "fiu":
        return True
    counts = np.unique(values, return_counts=True)[1]
    if len(counts) <= 2 or (values != np.round(values)).any():
        return len(counts) <= 2
    classes = bool(counts.min() >= max(2, _EVENNESS * counts.max()))
    if not classes or len(counts) > _PLAINLY_CLASSES:
        warnings.warn(
            f"the target's {len(counts)} whole numbers were taken as "
            f"{'classes' if classes else 'a quantity'}; give the task as classification or "
            "regression to say which they are",
            AmbiguousTargetWarning,
            stacklevel=5,
        )
    return classes
