"""`condense`: replace a fitted model, or any function, by a small one that agrees with it."""

import warnings
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch
from sklearn.utils.validation import validate_data

from skrr.data.rows.engine import computing
from skrr.estimators.sparse_ridge import SparseKernelRidge
from skrr.fit.condensing import DEFAULT_TOLERANCE, condense_function, relative_rmse
from skrr.runtime.arrays import Floats, rms
from skrr.runtime.inputs import column_names, require_finite, unmasked
from skrr.training.checks import generator, require_numeric_columns


def condense(
    model: Any,
    X: Any,
    max_centers: int | None = None,
    tolerance: float | None = None,
    random_state: Any = 0,
) -> SparseKernelRidge:
    """Return a small model that agrees with `model` on inputs like X.

    Parameters
    ----------
    model : a fitted regressor or pipeline, or a function from a table to its predictions
        It is called once, on some rows of X and on new points near them, in the form of X.
    X : array or data frame of typical inputs
    max_centers : int, default=None
        The most centres to use. Without a tolerance, they are spent on the closest agreement.
    tolerance : float, default=None
        The disagreement to allow: an RMSE, as a share of the standard deviation of the model's
        predictions. With neither this nor `max_centers`, it is 0.06.
    random_state : int, RandomState instance or None, default=0

    Returns
    -------
    A fitted `SparseKernelRidge`, whose errors are measured against `model`. Its `agreement_`
    holds `rmse`, `relative_rmse` and `max_error` on `n_points` points that were not fitted.
    """
    if tolerance is not None and not (
        isinstance(tolerance, Real) and 1e-6 <= float(tolerance) <= 1
    ):
        raise ValueError(f"tolerance must be a number from 1e-6 to 1, not {tolerance!r}")
    small = SparseKernelRidge(max_centers=max_centers, random_state=random_state)
    small._check_parameters()
    rng = generator(random_state)
    original = _Original(model, X)
    require_numeric_columns(X)
    rows = validate_data(
        small, unmasked(X), dtype=np.float64, ensure_all_finite=False, ensure_min_samples=2
    )
    require_finite(rows, column_names(X) or range(rows.shape[1]), "column")

    with computing():
        found = condense_function(original, rows, max_centers, tolerance, rng)
    outputs = len(found.spread)
    label = partial(
        replace,
        flat_output=original.flat_output,
        column_names=column_names(X),
        target_names=tuple(f"original_{i}" if outputs > 1 else "original" for i in range(outputs)),
    )
    gaps = np.abs(
        label(found.model).predict(found.checked).reshape(found.answers.shape) - found.answers
    )
    rmse = rms(gaps)
    model = label(found.model, estimated_rmse=rmse)
    path = [model if each.n_centers == model.n_centers else label(each) for each in found.path]
    small._keep_path(model, path)
    small._keep_marginals(rows)
    small.agreement_ = agreement = Bunch(
        rmse=float(rms(rmse)),
        relative_rmse=relative_rmse(rmse, found.spread),
        max_error=float(gaps.max()),
        n_points=len(gaps),
    )
    wanted = tolerance or (DEFAULT_TOLERANCE if max_centers is None else np.inf)
    if agreement.relative_rmse > wanted:
        warnings.warn(
            f"the closest agreement found is {agreement.relative_rmse:.3g}, with "
            f"{small.n_centers_} centres, and not the tolerance of {wanted:g}",
            ConvergenceWarning,
            stacklevel=2,
        )
    return small


class _Original:
    """The model to condense, as a function from an array to a column for each output."""

    def __init__(self, model: Any, X: Any) -> None:
        if hasattr(model, "classes_"):
            raise TypeError(
                "condense takes a regressor; for a classifier, pass a function that gives "
                "numbers, such as its decision_function"
            )
        self._function = getattr(model, "predict", model)
        if not callable(self._function):
            raise TypeError(f"a {type(model).__name__} has no predict method and is no function")
        self._template = X
        self.flat_output = True

    def __call__(self, points: Floats) -> Floats:
        answers = np.asarray(
            unmasked(self._function(self._like_template(points))), dtype=np.float64
        )
        if answers.ndim not in (1, 2) or len(answers) != len(points) or not answers.size:
            raise ValueError(
                f"the model must give a prediction for each row, but for {len(points)} rows it "
                f"gave shape {answers.shape}"
            )
        self.flat_output = answers.ndim == 1
        return answers.reshape(len(points), -1)

    def _like_template(self, points: Floats) -> Any:
        # A copy, because a function is free to change its argument.
        if column_names(self._template) is None:
            return points.copy()
        return type(self._template)(dict(zip(self._template.columns, points.T.copy(), strict=True)))
