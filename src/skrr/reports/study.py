"""What a report is made from: a model, some rows, and how it did on rows that it had not seen."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.inputs import as_floats, require_finite, to_numpy
from skrr.runtime.model import Model, model_of
from skrr.runtime.schema import number_among


@dataclass(frozen=True)
class Trial:
    """Actual and predicted values as rows by targets, or else class numbers and probabilities."""

    actual: Any  # a class that the model does not know is -1
    predicted: Floats
    noise: Floats | None = None  # the relative noise level of rows that the fit left out
    row_numbers: Indices | None = None  # if they are the study's rows, as the user counts them

    @property
    def is_given(self) -> bool:
        return self.row_numbers is not None


@dataclass(frozen=True)
class Study:
    model: Model
    rows: Floats | None = None  # as `Model.as_numbers` gives them
    trial: Trial | None = None
    path: tuple[Model, ...] = ()  # the sizes that the fit tried

    @classmethod
    def of(cls, estimator: Any, X: Any = None, y: Any = None) -> Self:
        """Use the rows that are given, or else those that an estimator has kept of its fit."""
        model, trial = model_of(estimator), None
        if X is None and y is not None:
            raise ValueError("y was given without X")
        rows = getattr(estimator, "_sample_rows", None) if X is None else model.as_numbers(X)
        if rows is not None and not len(rows):
            raise ValueError("X has no rows")
        if y is not None:
            trial = try_on(model, rows, y, np.arange(len(X)))
        elif hasattr(estimator, "left_out_"):
            trial = _left_out(model, estimator.left_out_)
        path = estimator.path_.model if hasattr(estimator, "path_") else ()
        return cls(model, rows, trial, tuple(path))

    def require_rows(self) -> Floats:
        if self.rows is None:
            raise ValueError("a saved model keeps no rows, so give X")
        return self.rows

    def require_trial(self) -> Trial:
        if self.trial is None:
            raise ValueError("this model keeps no rows that were left out, so give X and y")
        return self.trial

    def reaches(self, coverage: float) -> Floats:
        """Return the trial's bounds less its predictions, as (rows, targets, 2)."""
        trial, intervals = self.require_trial(), self.model.require_intervals()
        if trial.noise is not None:
            return trial.noise[:, :, None] * intervals.multipliers(coverage)[0] * [-1, 1]
        return reaches_at(self.model, self.require_rows(), coverage)


def outputs_at(model: Model, rows: Floats) -> Floats:
    """Return predictions or probabilities, with a column for each target or class."""
    plain = model.on_numbers()
    found = plain.predict(rows) if model.classes is None else plain.predict_proba(rows)
    return found.reshape(len(rows), -1)


def reaches_at(model: Model, rows: Floats, coverage: float) -> Floats:
    bounds = model.on_numbers().predict_interval(rows, coverage).reshape(len(rows), -1, 2)
    return bounds - outputs_at(model, rows)[:, :, None]


def try_on(model: Model, rows: Any, y: Any, row_numbers: Indices) -> Trial:
    actual, predicted = to_numpy(y), outputs_at(model, rows)
    if actual.shape[:1] != (len(rows),) or actual.size != len(rows) * len(model.targets):
        raise ValueError(
            f"y has shape {actual.shape}, for {len(rows)} rows and {len(model.targets)} target(s)"
        )
    if model.classes is None:
        actual = as_floats(actual.reshape(predicted.shape), model.targets)
        require_finite(actual, model.targets, "target")
    elif ((actual := number_among(model.classes, actual.ravel())) < 0).all():
        raise ValueError("no row has one of the model's classes")
    return Trial(actual, predicted, row_numbers=row_numbers)


def _left_out(model: Model, kept: Any) -> Trial:
    if model.classes is not None:
        return Trial(number_among(model.classes, kept.actual), kept.probabilities)
    shape = (len(kept.actual), -1)
    noise = kept.noise.reshape(shape) if "noise" in kept else None
    return Trial(kept.actual.reshape(shape), kept.predicted.reshape(shape), noise)
