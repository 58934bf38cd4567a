"""The table that a fit is given."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.runtime.arrays import Array, Floats, Indices


@dataclass(frozen=True)
class Examples:
    """Inputs, targets with a column for each, and positive weights."""

    X: Floats
    y: Floats
    weights: Floats
    rows: Indices  # where they are in the user's table
    groups: Indices | None = None  # rows with the same number are not independent

    @classmethod
    def of(cls, X: Floats, y: Floats) -> "Examples":
        return cls(X, y, np.ones(len(X)), np.arange(len(X)))

    def __len__(self) -> int:
        return len(self.X)

    def take(self, at: Indices | slice) -> "Examples":
        groups = None if self.groups is None else self.groups[at]
        return Examples(self.X[at], self.y[at], self.weights[at], self.rows[at], groups)

    def without(self, at: Indices) -> "Examples":
        return self.take(np.delete(np.arange(len(self)), at)) if len(at) else self

    def muted(self, which: Array) -> "Examples":
        """Give some rows an ordinary target and next to no weight."""
        if not which.any():
            return self
        y = np.where(which[:, None], np.median(self.y[~which], axis=0), self.y)
        return replace(self, y=y, weights=np.where(which, 1e-6, 1) * self.weights)

    def joined(self, other: "Examples") -> "Examples":
        """Add rows, each in a group of its own."""
        X, y, weights, rows = (
            np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("X", "y", "weights", "rows")
        )
        joined = Examples(X, y, weights, rows)
        if self.groups is None:
            return joined
        own = self.groups.max() + 1 + np.arange(len(other))
        return replace(joined, groups=np.append(self.groups, own))
