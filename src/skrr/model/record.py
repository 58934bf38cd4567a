"""The one form that every fitted model takes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from skrr.model.arrays import Floats, Indices
from skrr.model.batches import map_blocks
from skrr.model.encoding import Encoding
from skrr.model.inputs import as_table, column_names, locate_columns, number_reader, refuse_infinite
from skrr.model.kernels import Kernel
from skrr.model.schema import Schema
from skrr.model.spread import Spread


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model: encode the columns, evaluate the kernel at the centres, weigh and clip.

    The outputs are the targets, or a logit for each class. Of two classes, only the second has
    one, which is measured against the first.
    """

    encoding: Encoding
    centers: Floats  # (centres, coordinates)
    weights: Floats  # (centres, outputs)
    intercept: Floats  # (outputs,), as are the next two
    output_low: Floats
    output_high: Floats
    n_rows: int  # of the training table, as is n_columns
    n_columns: int
    kernel: Kernel = field(default_factory=Kernel)
    schema: Schema = field(default_factory=Schema)
    importances: Floats | None = None  # one for each column, used or not
    flat_output: bool = False  # the target was one-dimensional, so predictions are too
    column_names: tuple[str, ...] | None = None
    target_names: tuple[str, ...] | None = None
    numbered_width: int | None = None  # of the training file, if it had no header
    estimated_rmse: Floats | None = None  # a regression has this, and may have the next
    spread: Spread | None = None
    classes: Any = None  # a classifier has this array of labels, and the next two
    estimated_error: float | None = None
    estimated_log_loss: float | None = None

    @property
    def n_centers(self) -> int:
        return len(self.centers)

    @property
    def targets(self) -> tuple[str, ...]:
        """The targets' names, made up if they had none."""
        count = 1 if self.classes is not None else len(self.intercept)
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
            return self._by_blocks(self._classify, X, self.encoding.source)
        predictions = self._by_blocks(self.outputs, X, self.encoding.source)
        return predictions[:, 0] if self.flat_output else predictions

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes`."""
        self._require_classes()
        return self._by_blocks(
            lambda *block: self.probabilities(self.outputs(*block)), X, self.encoding.source
        )

    def decision_function(self, X: Any) -> Floats:
        """Return each class's logit; for two classes, the log odds of the second."""
        self._require_classes()
        logits = self._by_blocks(self.outputs, X, self.encoding.source)
        return logits[:, 0] if len(self.classes) == 2 else logits

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Return the lower and upper bound of each prediction, on a last axis of length 2."""
        spread, width = self.require_spread(), len(self.encoding.source)
        multipliers = spread.multipliers(coverage)

        def of_block(values: Floats, finite: bool) -> Floats:
            predictions = self.outputs(values[:, :width], finite)
            return spread.bounds(values[:, width:], predictions, *multipliers)

        bounds = self._by_blocks(of_block, X, np.concatenate([self.encoding.source, spread.source]))
        return bounds[:, 0] if self.flat_output else bounds

    def as_numbers(self, X: Any) -> Floats:
        """Return all the training table's columns as the exported models take them.

        Categories are their listed numbers, and dates are seconds. Unused columns are NaN.
        """
        source = self.needed(self.spread is not None)
        values = self.source_values(X, source)
        numbers = np.full((len(values), self.n_columns), np.nan)
        numbers[:, source] = values
        return numbers

    def source_values(self, X: Any, source: Indices | None = None) -> Floats:
        """Return some columns as numbers; by default, those that `outputs` takes."""
        source = self.encoding.source if source is None else source
        return self._by_blocks(_unchanged, X, source)

    def on_numbers(self) -> "Model":
        """Return the same model for arrays such as `as_numbers` gives."""
        return replace(self, schema=Schema())

    def needed(self, intervals: bool = False) -> Indices:
        """Return the positions of the columns that predictions, or intervals, depend on."""
        extra = self.require_spread().source if intervals else self.encoding.source
        return np.union1d(self.encoding.source, extra)

    def outputs(self, values: Floats, finite: bool = False) -> Floats:
        """Evaluate a block of rows that hold the encoding's `source` columns."""
        outputs = self._kernel(self.encoding.encode(values, finite)) @ self.weights
        outputs += self.intercept
        return np.minimum(np.maximum(outputs, self.output_low), self.output_high)

    def probabilities(self, outputs: Floats) -> Floats:
        """Turn a classifier's outputs into probabilities."""
        logits = np.zeros((len(self.classes), len(outputs)))
        logits[len(logits) - outputs.shape[1] :] = outputs.T
        odds = np.exp(logits - logits.max(axis=0))
        return (odds / odds.sum(axis=0)).T

    def require_spread(self) -> Spread:
        if self.spread is None:
            raise ValueError(
                "this model has no intervals; only a SparseKernelRidge that was fitted on at "
                "least 3 rows has them"
            )
        return self.spread

    def require_named_kernel(self, action: str) -> None:
        if not self.kernel.is_named:
            what = "precomputed similarities" if self.kernel.form == "precomputed" else "a function"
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

    @cached_property
    def _kernel(self) -> Callable[[Floats], Floats]:
        return self.kernel.against(self.centers)

    def _classify(self, values: Floats, finite: bool) -> Any:
        return self.classes[self.probabilities(self.outputs(values, finite)).argmax(axis=1)]

    def _by_blocks(self, function: Callable[[Floats, bool], Any], X: Any, source: Indices) -> Any:
        """Apply a function to X's `source` columns and whether those are finite, in blocks."""
        table, positions = as_table(X), source
        if self.column_names is not None and (names := column_names(X)) is not None:
            positions = np.array(locate_columns(self.labels(source), names), dtype=np.intp)
        elif len(table.shape) != 2 or table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has shape {table.shape}, but the model needs rows of {self.n_columns} columns"
            )

        def apply(values: Floats, first: int) -> Any:
            if not (finite := np.count_nonzero(np.isfinite(values)) == values.size):
                refuse_infinite(values, self.labels(source), first)
            return function(values, finite)

        reader = partial(number_reader, table, positions, source, self.labels, self.schema)
        width = len(self.centers) + len(source) + len(self.intercept)
        # The user's own kernel may not be safe on several threads.
        may_thread = function is not _unchanged and not callable(self.kernel.form)
        return map_blocks(apply, reader, len(table), width, may_thread)

    def __repr__(self) -> str:
        used = len(self.used_columns)
        return f"<skrr.Model: {self.n_centers} centres on {used} of {self.n_columns} columns>"


def _unchanged(values: Floats, finite: bool) -> Floats:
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
