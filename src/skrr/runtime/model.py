"""The one form that every fitted model takes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import isfinite
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.batches import map_blocks
from skrr.runtime.family import Family
from skrr.runtime.formula import Formula
from skrr.runtime.inputs import (
    as_table,
    column_names,
    locate_columns,
    number_reader,
    refuse_infinite,
)
from skrr.runtime.intervals import IntervalModel
from skrr.runtime.numpy_ops import NUMPY, NUMPY_COMPLETE
from skrr.runtime.ops import Ops, Value
from skrr.runtime.schema import Schema

BYTES_PER_NUMBER = 4
# Errors need not be normal, so a deviation can match the intervals at one coverage only.
_STD_COVERAGE, _STD_QUANTILE = 0.9, 1.6448536269514722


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
    trims : ndarray, or None
        The numbers that `skrr.recalibrate` found for this unit.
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
    family: Family | None = None  # how units differ, if it was fitted with groups
    trims: Floats | None = None  # of the one unit that it was recalibrated for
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

    @cached_property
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

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the targets or the class of each row.

        Parameters
        ----------
        X : array or data frame
            An array has the training table's columns, in its order. A frame is matched by name, if
            the model was fitted on one, and needs only the columns in `used_columns`.
        return_std : bool, default=False
            Also return the standard deviation of a new target about each, noise included. It is
            that of the normal distribution whose 90% interval is as wide as the model's.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets), or a pair of them
        """
        if return_std:
            both = self.predict_with_std(X)
            return both[..., 0], both[..., 1]
        if self.classes is not None:
            return self._by_blocks(self._classify, X, self.source)
        return self.shaped(self._by_blocks(self.formula.outputs, X, self.source))

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes`."""
        self._require_classes()
        return self._by_blocks(self.probabilities, X, self.source)

    def decision_function(self, X: Any) -> Floats:
        """Return each class's logit; for two classes, the log odds of the second."""
        self._require_classes()
        return self.shaped(self._by_blocks(self.formula.predictor, X, self.source))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Return bounds that hold this share of new targets, on a last axis of length 2."""
        multipliers = self.require_intervals().multipliers(coverage)

        def of_block(values: Floats, ops: Ops) -> Floats:
            return np.stack(self.bounds(values, *multipliers, ops)[1:], axis=2)

        bounds = self._by_blocks(of_block, X, self.interval_source)
        return bounds[:, 0] if self.flat_output else bounds

    def predict_with_std(self, X: Any) -> Floats:
        """Return each prediction and its standard deviation, on a last axis of length 2."""
        multipliers = self.require_intervals().multipliers(_STD_COVERAGE)

        def of_block(values: Floats, ops: Ops) -> Floats:
            predictions, below, above = self._reaches(values, *multipliers, ops)
            return np.stack([predictions, (below + above) / (2 * _STD_QUANTILE)], axis=2)

        both = self._by_blocks(of_block, X, self.interval_source)
        return both[:, 0] if self.flat_output else both

    def in_range(self, X: Any) -> Any:
        """Tell for each row whether training has covered it.

        That is so if each used column lies within its training range, and holds no category or
        gap that training did not meet.
        """
        self.require_ranges()
        return self._by_blocks(self.strangeness, X, self.needed())[:, 0] == 0

    def gradient(self, X: Any) -> Floats:
        """Return the exact derivative of each prediction, or logit, by each column.

        Parameters
        ----------
        X : array or data frame, as for `predict`

        Returns
        -------
        ndarray of shape (n_rows, n_columns), or with a last axis for several targets or logits
            In the table's units, and per second for dates. A category or a gap has 0.

        Examples
        --------
        >>> import numpy as np, skrr
        >>> X = np.random.default_rng(0).uniform(-2, 2, (100, 2))
        >>> model = skrr.SparseKernelRidge().fit(X, X[:, 0] ** 2 - X[:, 1]).model_
        >>> model.gradient([[1.5, 0]]).round()
        array([[ 3., -1.]])
        """
        from skrr.runtime.duals import jacobian

        if callable(self.formula.kernel.form):
            raise ValueError("a kernel that is a function has no exact gradient; use a named one")

        def of_block(values: Floats, ops: Ops) -> Floats:
            return self._in_all_columns(jacobian(self.formula.outputs, values, self.source))

        return self.shaped(self._by_blocks(of_block, X, self.source, 1 + len(self.needed())))

    def contributions(self, X: Any, background: Any = None) -> Floats:
        """Return each column's share of each prediction, or logit, as Shapley values.

        They are exact if the model uses at most 8 columns. Otherwise they are sampled until each
        standard error is under 2% of the row's largest value, or else a warning gives the error.

        Parameters
        ----------
        X : array or data frame, as for `predict`
        background : array or data frame, default=None
            The rows to compare with. Time grows with their number, and 100 are plenty. None takes
            the middles of the training rows' clusters, or for a classifier one row of medians.

        Returns
        -------
        ndarray of shape (n_rows, n_columns + 1), or with a last axis for several targets or logits
            The last column is the background's mean prediction. A row sums to its own.

        Examples
        --------
        >>> import numpy as np, skrr
        >>> X = np.random.default_rng(0).uniform(-2, 2, (100, 2))
        >>> model = skrr.SparseKernelRidge().fit(X, 5 + X[:, 0] ** 2 - 2 * X[:, 1]).model_
        >>> model.contributions([[1, 1]], background=[[0, 0]]).round()
        array([[ 1., -2.,  5.]])
        """
        from skrr.runtime.background import typical_rows
        from skrr.runtime.shapley import explain

        rows = typical_rows(self) if background is None else self.source_values(background)
        if not len(rows):
            raise ValueError("the background has no rows")
        shares, baseline = explain(self.formula, self.source_values(X), rows, self.row_cost)
        baselines = np.tile(baseline, (len(shares), 1, 1))
        return self.shaped(np.hstack([self._in_all_columns(shares), baselines]))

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
        return replace(self, schema=Schema(gaps=self.schema.gaps, whole=self.schema.whole))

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
        predictions, below, above = self._reaches(values, ends, far, ops)
        lower, floor = predictions - below, self.require_intervals().floor
        lower = lower if floor is None else ops.clip(lower, floor, np.inf)
        return predictions, lower, predictions + above

    def _reaches(self, values: Value, ends: Floats, far: Floats, ops: Ops) -> list[Value]:
        """Return predictions, and how far errors reach below and above them."""
        intervals, width = self.require_intervals(), len(self.source)
        own, others = np.split(np.arange(width + len(intervals.source)), [width])
        eta = self.formula.predictor(ops.take(values, own), ops)
        reaches = intervals.reaches(ops.take(values, others), eta, ends, far, ops)
        return [self.formula.link(eta, ops), *reaches]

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

    def shaped(self, outputs: Floats) -> Floats:
        """Drop a last axis of outputs, if the target had none or there are just two classes."""
        is_flat = self.flat_output if self.classes is None else len(self.classes) == 2
        return outputs[..., 0] if is_flat else outputs

    @cached_property
    def row_cost(self) -> int:
        """How many values the formula computes for a row, roughly."""
        return self.n_centers + self.n_terms + len(self.source) + len(self.formula.intercept)

    @cached_property
    def _tiled_cost(self) -> int:
        """Those of them that NumPy takes a few rows at a time, however long the block is."""
        return self.n_centers * (self.formula.kernel.form == "gaussian")

    def _in_all_columns(self, of_used: Floats) -> Floats:
        """Widen (rows, used columns, outputs) with zeros."""
        wide = np.zeros((len(of_used), self.n_columns, of_used.shape[2]))
        wide[:, self.needed()] = of_used
        return wide

    def _classify(self, values: Floats, ops: Ops) -> Any:
        return self.classes[self.logits(values, ops).argmax(axis=1)]

    def _by_blocks(
        self, function: Callable[[Floats, Ops], Any], X: Any, source: Indices, passes: int = 1
    ) -> Any:
        """Apply a function, as costly as so many predictions, to blocks of X's `source` columns."""
        is_row = type(X) is np.ndarray and X.shape == (1, self.n_columns) and X.dtype == np.float64
        if is_row and self.schema.is_numeric:  # finding the blocks would cost as much as the row
            values = X.take(source, axis=1)
            if isfinite(sum(values.tolist()[0])):
                return function(values, NUMPY_COMPLETE)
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
        width = passes * self.row_cost + max(len(source) - len(self.source), 0)
        # The user's own kernel may not be safe on several threads. Terms alone are short calls,
        # between which threads would mostly wait for Python's lock.
        shares_well = self.n_centers > 0 and function is not _unchanged
        may_thread = shares_well and not callable(self.formula.kernel.form)
        tiled = self._tiled_cost * (passes == 1)
        return map_blocks(apply, reader, len(table), width - tiled, may_thread, tiled)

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
