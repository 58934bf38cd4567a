"""The table that a fit is given."""

from dataclasses import dataclass

import numpy as np

from skrr.model.arrays import Floats, Indices
from skrr.solvers.columns import Columns, find_columns, lone_wild_rows


@dataclass(frozen=True)
class Examples:
    """Finite inputs, targets with a column for each, and positive weights."""

    X: Floats
    y: Floats
    weights: Floats
    groups: Indices | None = None  # rows with the same number are not independent

    def take(self, rows: Indices) -> "Examples":
        groups = None if self.groups is None else self.groups[rows]
        return Examples(self.X[rows], self.y[rows], self.weights[rows], groups)


def prepare(examples: Examples) -> tuple[Examples, Columns]:
    """Return the rows worth fitting, and the columns that vary in them."""
    columns = find_columns(examples.X)
    if len(wild := lone_wild_rows(examples.X, columns)):
        examples = examples.take(np.delete(np.arange(len(examples.X)), wild))
        columns = find_columns(examples.X)
    return examples, columns
