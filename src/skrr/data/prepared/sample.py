"""The training rows as the fit wants them: repeats merged, weights relative, shuffled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skrr.data.prepared.groups import shuffle_in_batches
from skrr.data.prepared.ranges import snap
from skrr.data.prepared.repeats import are_settings, group_means, lie_on_grid, number_distinct
from skrr.runtime.arrays import Floats, Indices

# Replicates hint at the noise but cannot fix it: rows that share their inputs often share more.
_MOST_REPLICATES = 10


@dataclass(frozen=True)
class Sample:
    """One row for each distinct input, in random order."""

    unit: Floats
    targets: Floats  # standardised
    amounts: Floats  # the same as multiples of their mean, for a log link
    weights: Floats  # their mean is 1
    squares: Floats  # for each row and target, the weighted squared error that merging has hidden
    repeats: Indices  # how many observations of the noise those are worth
    inputs_recur: bool
    groups: Indices | None  # rows with the same number are not independent
    members: Indices  # for each row that was given, the row that it became, or -1

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def scatter(self) -> Floats:
        """For each target, the mean squared error that merging has hidden."""
        return self.squares.sum(axis=0) / self.weights.sum()

    @cached_property
    def replicates(self) -> int:
        return min(int(self.repeats.sum()), _MOST_REPLICATES)

    @cached_property
    def replicate_noise(self) -> Floats:
        """The variance that the replicates show, for a row of weight 1."""
        return self.squares.sum(axis=0) / max(self.repeats.sum(), 1)

    @property
    def repeat_error(self) -> Floats:
        """The error to expect at a known input; infinite if few were repeated."""
        count = self.repeats.sum()
        if count < len(self) or self.groups is not None:
            return np.full_like(self.scatter, np.inf)
        return self.scatter * (count + 2 * len(self)) / count

    def take(self, rows: slice | Indices) -> "Sample":
        names = ("unit", "targets", "amounts", "weights", "squares", "repeats")
        places = np.full(len(self) + 1, -1)
        places[:-1][rows] = np.arange(len(self.weights[rows]))
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in names},
            groups=None if self.groups is None else self.groups[rows],
            members=places[self.members],
        )

    def to_given(self, values: Floats) -> Floats:
        """Spread values for these rows over the rows that were given; NaN where there is none."""
        return np.where(self.members[:, None] < 0, np.nan, values[self.members])

    def only_columns(self, kept: Indices) -> "Sample":
        return replace(self, unit=self.unit[:, kept])

    def only_targets(self, kept: Indices) -> "Sample":
        names = ("targets", "amounts", "squares")
        return replace(self, **{name: getattr(self, name)[:, kept] for name in names})

    def centred(self) -> tuple["Sample", Floats]:
        """Return the sample less its targets' means, and those."""
        offset = np.average(self.targets, axis=0, weights=self.weights)
        return replace(self, targets=self.targets - offset), offset

    def mean_square(self, errors: Floats) -> Floats:
        """Return the weighted mean square of each column of errors."""
        return self.weights @ errors**2 / self.weights.sum()

    @classmethod
    def of(
        cls,
        unit: Floats,
        targets: Floats,
        amounts: Floats,
        weights: Floats,
        groups: Indices | None = None,
    ) -> "Sample":
        """Return rows as they are."""
        rows = np.arange(len(unit))
        return cls(unit, targets, amounts, weights, 0 * targets, 0 * rows, False, groups, rows)

    def merged(self, rng: np.random.Generator, copies: Indices | None = None) -> "Sample":
        """Merge rows with equal inputs, or of one cluster of `copies`, into their weighted mean.

        Without that, a row left out would be predicted from its own copy. Rows are sorted before
        they are shuffled, so the order in which they came has no effect. Rows of different groups
        are never merged.
        """
        unit, groups = self.unit, self.groups
        if copies is not None:
            unit = snap(group_means(copies, unit, self.weights))[copies]
        first, merged = number_distinct(unit if groups is None else np.column_stack([groups, unit]))
        weights = self.weights * (len(first) / self.weights.sum())
        totals, means = np.bincount(merged, weights), group_means(merged, self.targets, weights)
        squares = group_means(merged, (self.targets - means[merged]) ** 2, weights)

        recur = groups is None and copies is None and are_settings(unit[first], len(unit))
        # Off a grid, equal inputs mark a copied row; on one, a copy of the target proves nothing.
        observed = merged if recur else np.arange(len(first))
        if not recur and len(first) < len(unit) and lie_on_grid(unit[first]):
            observed = merged[number_distinct(np.column_stack([merged, self.targets]))[0]]

        order = rng.permutation(len(first))
        if groups is not None:
            order = order[shuffle_in_batches(groups[first][order], rng)]
        amounts = group_means(merged, self.amounts, weights)
        return Sample(
            unit=unit[first],
            targets=snap(means),
            amounts=np.where(amounts > 1e-12, snap(amounts), amounts),
            weights=np.maximum(snap(totals), 1e-12),
            squares=snap(squares * totals[:, None]),
            repeats=np.bincount(observed) - 1,
            inputs_recur=recur,
            groups=None if groups is None else groups[first],
            members=merged,
        ).take(order)
