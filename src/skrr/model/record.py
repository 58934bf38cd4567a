"""The one form that every fitted model takes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skrr.model.arrays import Floats
from skrr.model.encoding import Encoding
from skrr.model.inputs import (
    column_names,
    finite_blocks,
    locate_columns,
)
from skrr.model.kernels import Kernel

# Kernel values in one block of a prediction: few enough to stay in the processor's cache.
_BLOCK_VALUES = 2**16


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted model: encode the columns, evaluate the kernel at the centres, weigh and clip."""

    encoding: Encoding
    centers: Floats  # (centres, coordinates)
    weights: Floats  # (centres, targets)
    intercept: Floats  # (targets,), as are the next three
    output_low: Floats
    output_high: Floats
    estimated_rmse: Floats
    n_rows: int  # of the training table, as is n_columns
    n_columns: int
    kernel: Kernel = field(default_factory=Kernel)
    importances: Floats | None = None  # one for each column, used or not
    flat_output: bool = False  # the target was one-dimensional, so predictions are too
    column_names: tuple[str, ...] | None = None
    target_names: tuple[str, ...] | None = None

    @property
    def n_centers(self) -> int:
        return len(self.centers)

    @property
    def used_columns(self) -> list[Any]:
        """The columns that predictions depend on: their names, or else their positions."""
        labels = self.column_names or range(self.n_columns)
        return [labels[position] for position in self.encoding.source]

    def predict(self, X: Any) -> Floats:
        """Predict for each row of an array or a data frame.

        An array has the training table's columns, in its order. A frame is matched by name, if
        the model was fitted on one, and needs only the columns in `used_columns`.
        """
        labels = self.used_columns
        table, positions = self._locate(X, labels)
        predictions = np.empty((len(table), len(self.intercept)))
        step = max(64, _BLOCK_VALUES // max(self.n_centers, len(positions), 1))
        for start, values in finite_blocks(table, positions, labels, step):
            kernel = self.kernel(self.encoding.encode(values), self.centers)
            predictions[start : start + step] = kernel @ self.weights + self.intercept
        np.clip(predictions, self.output_low, self.output_high, out=predictions)
        return predictions[:, 0] if self.flat_output else predictions

    def _locate(self, X: Any, labels: list[Any]) -> tuple[Any, Any]:
        """Return a table that can be sliced by rows, and where in it the used columns are."""
        names = column_names(X)
        if names is not None and self.column_names is not None:
            return X, locate_columns(labels, names)
        table = np.asarray(X) if names is None else X
        if len(table.shape) != 2 or table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has shape {table.shape}, but the model needs rows of {self.n_columns} columns"
            )
        return table, self.encoding.source

    def __repr__(self) -> str:
        used = len(self.encoding.source)
        return f"<skrr.Model: {self.n_centers} centres on {used} of {self.n_columns} columns>"
