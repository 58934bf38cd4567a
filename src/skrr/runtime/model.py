"""The one form that every fitted model takes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.batches import map_blocks
from skrr.runtime.formula import Formula
from skrr.runtime.inputs import (
    as_table,
    column_names,
    locate_columns,
    number_reader,
    refuse_infinite,
)
from skrr.runtime.intervals import IntervalModel
from skrr.runtime.ops import NUMPY, NUMPY_COMPLETE, Ops, Value
from skrr.runtime.schema import Schema

BYTES_PER_NUMBER = 4


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model, which predicts with NumPy alone. Any number of threads may share one.

    It is an estimator's `model_`, and what `skrr.load` returns.

    Attributes
    ----------
    n_centers, n_terms, n_bytes : int
        The size: centres, polynomial terms, and 4 bytes for each number that `predict` reads.
    used_columns, interval_columns : list
        The names, or else the positions, of the columns that predictions and intervals depend on.
    n_rows, n_columns : int
        The size of the training table.
    column_names, target_names : tuple of str, or None
    estimated_rmse, importances : ndarray, or None
        One for each target; one for each column.
    classes, estimated_error, estimated_log_loss
        Of a classifier, or None.

    Examples
    --------
    >>> import skrr
    >>> model = skrr.SparseKernelRidge().fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 9]).model_
    >>> model.predict([[2.5]]).round()
    array([6.])
    """

    formula: Formula
    n_rows: int  # of the training table, as is n_columns
    n_columns: int
    schema: Schema = field(default_factory=Schema)
    ranges: dict[int, tuple[float, float]] | None = None  # of the used columns, in training
    importances: Floats | None = None  # one for each column, used or not
    flat_output: bool = False  # the target was one-dimensional, so predictions are too
    column_names: tuple[str, ...] | None = None
    target_names: tuple[str, ...] | None = None
    numbered_width: int | None = None  # of the training file, if it had no header
    estimated_rmse: Floats | None = None  # a regression has this, and may have the next
    intervals: IntervalModel | None = None
    classes: Any = None  # a classifier has this array of labels, and the next two
    estimated_error: float | None = None
    estimated_log_loss: float | None = None

    @property
    def n_centers(self) -> int:
        return self.formula.n_centers

    @property
    def n_terms(self) -> int:
        return self.formula.n_terms

    @property
    def n_bytes(self) -> int:
        return BYTES_PER_NUMBER * self.formula.n_numbers

    @property
    def source(self) -> Indices:
        """The columns that the formula takes: one for each coordinate."""
        return self.formula.encoding.source

    @property
    def targets(self) -> tuple[str, ...]:
        """The targets' names, made up if they had none."""
        count = 1 if self.classes is not None else len(self.formula.intercept)
        numbered = tuple(f"y{number}" for number in range(count)) if count > 1 else ("y",)
        return self.target_names or numbered

    @property
    def used_columns(self) -> list[Any]:
        """The columns that predictions depend on: their names, or else their positions."""
        return self.labels(self.needed())

    @property
    def interval_columns(self) -> list[Any]:
        """The columns that intervals depend on: those used, and any that tell the noise level."""
        return self.labels(self.needed(intervals=True))

    def predict(self, X: Any) -> Any:
        """Predict the targets or the class of each row of an array or a data frame.

        An array has the training table's columns, in its order. A frame is matched by name, if
        the model was fitted on one, and needs only the columns in `used_columns`.
        """
        if self.classes is not None:
            return self._by_blocks(self._classify, X, self.source)
        predictions = self._by_blocks(self.formula.outputs, X, self.source)
        return predictions[:, 0] if self.flat_output else predictions

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes`."""
        self._require_classes()
        return self._by_blocks(self.probabilities, X, self.source)

    def decision_function(self, X: Any) -> Floats:
        """Return each class's logit; for two classes, the log odds of the second."""
        self._require_classes()
        logits = self._by_blocks(self.formula.predictor, X, self.source)
        return logits[:, 0] if len(self.classes) == 2 else logits

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Return the lower and upper bound of each prediction, on a last axis of length 2."""
        multipliers = self.require_intervals().multipliers(coverage)

        def of_block(values: Floats, ops: Ops) -> Floats:
            return np.stack(self.bounds(values, *multipliers, ops)[1:], axis=2)

        bounds = self._by_blocks(of_block, X, self.interval_source)
        return bounds[:, 0] if self.flat_output else bounds

    def in_range(self, X: Any) -> Any:
        """Tell for each row whether training has covered it.

        That is so if each used column lies within its training range, and holds no category or
        gap that training did not meet.
        """
        self.require_ranges()
        return self._by_blocks(self.strangeness, X, self.needed())[:, 0] == 0

    def as_numbers(self, X: Any) -> Floats:
        """Return all the training table's columns as the exported models take them.

        Categories are their listed numbers, and dates are seconds. Unused columns are NaN.
        """
        source = self.needed(self.intervals is not None)
        values = self.source_values(X, source)
        numbers = np.full((len(values), self.n_columns), np.nan)
        numbers[:, source] = values
        return numbers

    def source_values(self, X: Any, source: Indices | None = None) -> Floats:
        """Return some columns as numbers; by default, those that the formula takes."""
        source = self.source if source is None else source
        return self._by_blocks(_unchanged, X, source)

    def on_numbers(self) -> "Model":
        """Return the same model for arrays such as `as_numbers` gives."""
        return replace(self, schema=Schema(gaps=self.schema.gaps))

    def needed(self, intervals: bool = False) -> Indices:
        """Return the positions of the columns that predictions, or intervals, depend on."""
        return np.unique(self.interval_source if intervals else self.source)

    @property
    def interval_source(self) -> Indices:
        """The columns that `bounds` takes."""
        return np.concatenate([self.source, self.require_intervals().source])

    def logits(self, values: Value, ops: Ops = NUMPY) -> Value:
        """Return a logit for every class, for rows that hold the `source` columns."""
        eta = self.formula.predictor(values, ops)
        return ops.join([ops.constant(np.zeros(1), eta), eta]) if len(self.classes) == 2 else eta

    def probabilities(self, values: Value, ops: Ops = NUMPY) -> Value:
        return ops.softmax(self.logits(values, ops))

    def bounds(
        self, values: Value, ends: Floats, far: Floats, ops: Ops = NUMPY
    ) -> tuple[Value, Value, Value]:
        """Return predictions, lower and upper bounds, given the interval model's multipliers."""
        intervals, width = self.require_intervals(), len(self.source)
        own, others = np.split(np.arange(width + len(intervals.source)), [width])
        eta = self.formula.predictor(ops.take(values, own), ops)
        below, above = intervals.reaches(ops.take(values, others), eta, ends, far, ops)
        predictions = self.formula.link(eta, ops)
        lower = predictions - below
        lower = lower if intervals.floor is None else ops.clip(lower, intervals.floor, np.inf)
        return predictions, lower, predictions + above

    def strangeness(self, values: Value, ops: Ops = NUMPY) -> Value:
        """Return one column that is 0 for rows in range. They hold the `needed` columns."""
        if not len(self.source):
            return ops.constant(np.zeros(1), values)
        return self.excess(values, ops) @ np.ones((len(self.needed()), 1))

    def excess(self, values: Value, ops: Ops = NUMPY) -> Value:
        """Return 0 for each cell of the `needed` columns that is in range, and else up to 1."""
        ranges, used = self.require_ranges(), self.needed().tolist()
        low, high = np.array([ranges[position] for position in used]).T
        excess = ops.clip(ops.apply("abs", values - ops.clip(values, low, high)), 0.0, 1.0)
        unmet = np.array([position not in self.schema.gaps for position in used], dtype=np.float64)
        return ops.fill_gaps(excess, values, unmet)

    def require_intervals(self) -> IntervalModel:
        if self.intervals is None:
            raise ValueError(
                "this model has no intervals; only a SparseKernelRidge that was fitted on at "
                "least 3 rows has them"
            )
        return self.intervals

    def require_ranges(self) -> dict[int, tuple[float, float]]:
        if self.ranges is None:
            raise ValueError("this model was saved without its training ranges; fit it again")
        return self.ranges

    def require_named_kernel(self, action: str) -> None:
        if not self.formula.kernel.is_named:
            what = (
                "precomputed similarities"
                if self.formula.kernel.form == "precomputed"
                else "a function"
            )
            raise ValueError(
                f"a model whose kernel is {what} cannot be {action}, because it would not predict "
                "by itself; use a named kernel, or pickle the estimator"
            )

    def _require_classes(self) -> None:
        if self.classes is None:
            raise ValueError("this model is a regression, so it has no classes")

    def labels(self, source: Indices) -> list[Any]:
        """Return the names of some columns, or else their positions."""
        names = self.column_names
        return source.tolist() if names is None else [names[position] for position in source]

    def _classify(self, values: Floats, ops: Ops) -> Any:
        return self.classes[self.logits(values, ops).argmax(axis=1)]

    def _by_blocks(self, function: Callable[[Floats, Ops], Any], X: Any, source: Indices) -> Any:
        """Apply a function to X's `source` columns, in blocks."""
        table, positions = as_table(X), source
        if self.column_names is not None and (names := column_names(X)) is not None:
            positions = np.array(locate_columns(self.labels(source), names), dtype=np.intp)
        elif len(table.shape) != 2 or table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has shape {table.shape}, but the model needs rows of {self.n_columns} columns"
            )

        def apply(values: Floats, first: int) -> Any:
            if np.count_nonzero(np.isfinite(values)) == values.size:
                return function(values, NUMPY_COMPLETE)
            refuse_infinite(values, self.labels(source), first)
            return function(values, NUMPY)

        reader = partial(number_reader, table, positions, source, self.labels, self.schema)
        width = self.n_centers + 3 * self.n_terms + len(source) + len(self.formula.intercept)
        # The user's own kernel may not be safe on several threads.
        may_thread = function is not _unchanged and not callable(self.formula.kernel.form)
        return map_blocks(apply, reader, len(table), width, may_thread)

    def __repr__(self) -> str:
        used = len(self.used_columns)
        size = f"{self.n_terms} terms and {self.n_centers} centres"
        return f"<skrr.Model: {size} on {used} of {self.n_columns} columns>"


def _unchanged(values: Floats, ops: Ops) -> Floats:
    return values


def model_of(fitted: Any) -> Model:
    """Return a fitted estimator's model, or a model itself."""
    model = getattr(fitted, "model_", fitted)
    if not isinstance(model, Model):
        raise TypeError(
            f"a fitted skrr estimator or a skrr.Model is needed, and this "
            f"{type(fitted).__name__} is not one"
        )
    return model
