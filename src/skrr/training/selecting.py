"""A selection of columns, from the user's table to its ranking."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.expansion import expand
from skrr.data.rows.engine import computing
from skrr.papers.separability.select import Selection, select_columns
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.inputs import refuse_infinite
from skrr.runtime.schema import MOST_CELLS
from skrr.training.checks import NUMBERS, check_table, generator
from skrr.training.labels import read_target

ALPHA, REGULARIZATION = 0.05, 0.001
_LEAST_ROWS = 4  # two classes, each with a pair to compare


@dataclass(frozen=True)
class SelectionJob:
    """A selection whose input has passed its checks."""

    table: Any  # finite columns, dense or sparse, ...
    source: Indices  # ... and which of the user's each was made from
    width: int
    target: Floats
    classes: bool
    count: int | None

    @classmethod
    def of(cls, X: Any, y: Any, task: str, count: int | None) -> "SelectionJob":
        if y is None:
            raise ValueError(
                "SeparabilitySelector requires y to be passed, but the target y is None"
            )
        table, source, width = _finite_columns(X)
        target, classes = read_target(y, task)
        if len(target) != table.shape[0]:
            raise ValueError(f"X has {table.shape[0]} rows but y has {len(target)}")
        if count and count > width:
            warnings.warn(f"{count} columns were asked for, and all {width} are kept", stacklevel=4)
        return cls(table, source, width, target, classes, count and min(count, width))

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    def run(
        self,
        proceed: Callable[[float], bool],
        method: str,
        random_state: Any,
        device: str,
        alpha: float = ALPHA,
        regularization: float = REGULARIZATION,
    ) -> Selection:
        rng = generator(random_state)
        with computing(device):
            found = select_columns(
                self.table,
                self.target,
                self.classes,
                self.count,
                method,
                regularization,
                alpha,
                rng,
                proceed,
            )
        return found.by_source(self.source, self.width, self.count)


def _finite_columns(X: Any) -> tuple[Any, Indices, int]:
    if np.prod(getattr(X, "shape", 0), dtype=float) > MOST_CELLS:
        raise ValueError(
            f"X has shape {X.shape}, and the limit is {MOST_CELLS:,} cells, zeros included"
        )
    if sparse.issparse(X):
        from sklearn.utils import check_array

        X = check_array(X, "csc", ensure_min_samples=_LEAST_ROWS, input_name="X", **NUMBERS)
        if np.isfinite(X.data).all():
            return X, np.arange(X.shape[1]), X.shape[1]
        if (infinite := np.isinf(X.data)).any():
            column = int(X.tocoo().col[infinite.argmax()])
            refuse_infinite(X[:, [column]].toarray(), [column])
        X = X.toarray()
    numbers, schema = check_table(X, _LEAST_ROWS)
    if not (schema.categories or schema.gaps):  # spares finding every column's median
        return numbers, np.arange(numbers.shape[1]), numbers.shape[1]
    given = Examples.of(numbers, numbers[:, :0])
    # The target must not shape the columns, or the permutation test would not hold.
    expansion, examples = expand(given, schema, supervised=False, classes=False)
    return examples.X, expansion.source, numbers.shape[1]
