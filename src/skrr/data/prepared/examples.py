"""The table that a fit is given."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.ranges import Columns, find_columns, lone_wild_rows
from skrr.runtime.arrays import Floats, Indices


@dataclass(frozen=True)
class Examples:
    """Inputs, targets with a column for each, and positive weights. Solvers need them finite."""

    X: Floats
    y: Floats
    weights: Floats
    groups: Indices | None = None  # rows with the same number are not independent
    n_sources: int = 0  # how many of the user's columns those of X were made from

    def take(self, rows: Indices | slice) -> "Examples":
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows], groups=groups
        )


def prepare(examples: Examples) -> tuple[Examples, Columns]:
    """Return the rows worth fitting, and the columns that vary in them."""
    columns = find_columns(examples.X)
    if len(wild := lone_wild_rows(examples.X, columns)):
        examples = examples.take(np.delete(np.arange(len(examples.X)), wild))
        columns = find_columns(examples.X)
    return examples, columns
