"""Copies of a row would predict each other, so leave-one-out leaves them out together."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skrr.data.prepared.repeats import are_settings, group_means, lie_on_grid, number_distinct
from skrr.runtime.arrays import Floats, Indices


@dataclass(frozen=True)
class DistinctRows:
    """The different rows of a table, as the leave-one-out formulas take them."""

    rows: Indices
    roots: Floats  # of the total weight of each row's copies
    copies: Floats
    targets: Floats  # the mean over each row's copies, times its root, ...
    scatter: Floats  # ... and the mean squared error about it

    @classmethod
    def of(cls, inputs: Floats, y: Floats, weights: Floats) -> Self:
        rows, group = number_distinct(inputs)
        if len(rows) == len(y) or are_settings(inputs[rows], len(y)):
            rows = group = np.arange(len(y))
        elif lie_on_grid(inputs[rows]):
            rows, group = number_distinct(np.column_stack([group, y]))
        means, roots = group_means(group, y, weights), np.sqrt(np.bincount(group, weights))
        scatter = weights @ (y - means[group]) ** 2 / len(y)
        return cls(rows, roots, np.bincount(group), roots[:, None] * means, scatter)

    def design(self, Z: Floats) -> Floats:
        """Return a design on these rows that gives the same fits as the square matrix Z."""
        # The intercept absorbs any constant, and without one a wide kernel keeps more digits.
        Z = Z - Z.mean()
        if len(self.rows) < len(Z):
            Z = Z[np.ix_(self.rows, self.rows)] * np.sqrt(self.copies)
        return Z if (self.roots == 1).all() else Z * self.roots[:, None]
