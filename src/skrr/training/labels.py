"""Tell classes from a continuous target, and number the classes."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.cells import is_missing
from skrr.runtime.inputs import as_floats, require_finite, to_numpy

TASKS = ("auto", "classification", "regression")
MOST_CLASSES, MOST_FITTED_CLASSES = 1000, 256  # memory is rows times classes, or more
# Whole numbers plainly are classes if they are this few, and none is much rarer than another.
_PLAINLY_CLASSES, _EVENNESS = 10, 0.2
_PLAINLY_A_QUANTITY = 40  # more values than this, of which some are rare


class AmbiguousTargetWarning(UserWarning):
    """A target of whole numbers could be either classes or a quantity.

    Give `task="classification"` or `task="regression"` to say which, or else accept the guess.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", AmbiguousTargetWarning)
    """


def is_classification(y: Any, task: str) -> bool:
    """Follow the task, or guess it from the target, with a warning where that is not plain."""
    if task not in TASKS:
        raise ValueError(f"task must be one of {', '.join(TASKS)}, not {task!r}")
    return _look_like_classes(_one_column(y)) if task == "auto" else task == "classification"


def read_target(y: Any, task: str) -> tuple[Floats, bool]:
    """Return a selector's target as class numbers or as values, and whether it is classes."""
    values = _one_column(y)
    if not is_classification(values, task):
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
    _limit_classes(int(labels.max()) + 1, MOST_CLASSES)
    return labels, True


def read_classes(y: Any) -> tuple[Any, Indices]:
    """Return a classifier's labels in order, and each row's place among them."""
    if y is None:
        raise ValueError("a classifier requires y to be passed, but the target y is None")
    values = _one_column(y)
    classes, codes = number_labels(values)
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes != classes.round()).any():
        raise ValueError(
            "Unknown label type: the target is continuous, for it has fractions; predict it with "
            "a regression, or give its classes as text"
        )
    _limit_classes(len(classes), MOST_FITTED_CLASSES)
    return classes, codes


def weigh_classes(class_weight: Any, classes: Any, examples: Examples) -> Floats:
    """Return the factor that `class_weight` puts on the weights of each class."""
    codes = examples.y[:, 0].astype(np.intp)
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, examples.weights, len(classes))
        return np.divide(1, totals, where=totals > 0, out=np.zeros(len(classes)))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}")
    labels = classes.tolist()
    # A fold may lack a class, so a strange key is a slip only if some class is left without one.
    strange = [label for label in class_weight if label not in labels]
    if strange and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {strange[0]!r}, which is not one of the classes")
    factors = np.array([class_weight.get(label, 1) for label in labels], dtype=np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError("each class_weight must be finite and not negative")
    return factors


def number_classes(y: Any) -> Indices:
    """Number the classes from 0. There must be at least two."""
    classes, labels = number_labels(_one_column(y))
    if len(classes) < 2:
        raise ValueError("the target has only 1 class, and at least 2 are needed")
    return labels


def number_labels(labels: Any, what: str = "target 'y'") -> tuple[Any, Indices]:
    """Return the distinct labels in order, and each row's place among them."""
    values = _without_gaps(labels, what).ravel()
    if values.dtype == object:
        first, codes = np.unique(values.astype(str), return_index=True, return_inverse=True)[1:]
        return values[first], codes
    return np.unique(values, return_inverse=True)


def _limit_classes(count: int, most: int) -> None:
    if count > most:
        raise ValueError(f"there are {count:,} classes, and the limit is {most:,}")


def _one_column(y: Any) -> Any:
    values = _without_gaps(y, "target 'y'")
    if values.ndim == 1 and values.dtype.kind != "c":
        return values
    from sklearn.utils import column_or_1d

    return column_or_1d(values, warn=True)


def _without_gaps(labels: Any, what: str) -> Any:
    values = to_numpy(labels)
    if values.dtype == object:
        gaps = np.array(list(map(is_missing, values.flat)), dtype=bool)
        # A list of the values lets NumPy see whether they are all numbers.
        if not gaps.any() and not any(isinstance(value, str) for value in values.flat):
            values = np.array(values.tolist())
    else:
        gaps = (values != values).ravel()
    if gaps.any():
        raise ValueError(f"{what} has a missing value (NaN) in row {gaps.argmax()} (from 0)")
    if values.dtype.kind == "f" and (infinite := np.isinf(values).ravel()).any():
        raise ValueError(f"{what} has an infinite value in row {infinite.argmax()} (from 0)")
    return values


def _look_like_classes(values: Any) -> bool:
    if values.dtype.kind not in "fiu":
        return True
    counts = np.unique(values, return_counts=True)[1]
    if len(counts) <= 2 or (values != np.round(values)).any():
        return len(counts) <= 2
    classes = bool(counts.min() >= max(2, _EVENNESS * counts.max()))
    if len(counts) > _PLAINLY_CLASSES if classes else len(counts) <= _PLAINLY_A_QUANTITY:
        warnings.warn(
            f"the target's {len(counts)} whole numbers were taken as "
            f"{'classes' if classes else 'a quantity'}; give the task as classification or "
            "regression to say which they are",
            AmbiguousTargetWarning,
            stacklevel=7,
        )
    return classes
