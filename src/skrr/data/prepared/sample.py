"""The training rows as the solvers want them: repeats merged, weights relative, shuffled."""

from dataclasses import dataclass, replace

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
    targets: Floats
    weights: Floats  # their mean is 1
    scatter: Floats  # for each target, the mean squared error that merging has hidden
    replicates: int  # how many observations of the noise the scatter is worth
    replicate_noise: Floats  # the variance that they show, for a row of weight 1
    repeat_error: Floats  # the error to expect at a known input; infinite if few were repeated
    inputs_recur: bool
    groups: Indices | None  # rows with the same number are not independent
    members: Indices  # for each row that was given, the row that it became, or -1

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: slice | Indices) -> "Sample":
        return replace(
            self,
            unit=self.unit[rows],
            targets=self.targets[rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            members=self._places(rows)[self.members],
        )

    def to_given(self, values: Floats) -> Floats:
        """IntervalModel values for these rows over the rows that were given; NaN where there is none."""
        return np.where(self.members[:, None] < 0, np.nan, values[self.members])

    def _places(self, rows: slice | Indices) -> Indices:
        places = np.full(len(self) + 1, -1)
        places[:-1][rows] = np.arange(len(self.weights[rows]))
        return places

    def only_columns(self, kept: Indices) -> "Sample":
        return replace(self, unit=self.unit[:, kept])

    def only_targets(self, kept: Indices) -> "Sample":
        return replace(
            self,
            targets=self.targets[:, kept],
            scatter=self.scatter[kept],
            replicate_noise=self.replicate_noise[kept],
            repeat_error=self.repeat_error[kept],
        )

    def mean_square(self, errors: Floats) -> Floats:
        """Return the weighted mean square of each column of errors."""
        return self.weights @ errors**2 / self.weights.sum()


def merge_repeats(
    unit: Floats,
    targets: Floats,
    weights: Floats,
    rng: np.random.Generator,
    groups: Indices | None = None,
) -> Sample:
    """Merge rows with equal inputs into one with their mean target and their total weight.

    Without that, a row left out would be predicted from its own copy. Rows are sorted before
    they are shuffled, so the order in which they came has no effect. Rows of different groups
    are never merged.
    """
    first, merged = number_distinct(unit if groups is None else np.column_stack([groups, unit]))
    distinct = unit[first]
    weights = weights * (len(distinct) / weights.sum())
    totals = np.bincount(merged, weights)
    means = group_means(merged, targets, weights)
    squares = weights @ (targets - means[merged]) ** 2

    inputs_recur = groups is None and are_settings(distinct, len(unit))
    # Off a grid, equal inputs mark a copied row; on one, a copy of the target too proves nothing.
    if inputs_recur:
        observations = len(unit)
    elif len(distinct) < len(unit) and lie_on_grid(distinct):
        observations = len(number_distinct(np.column_stack([merged, targets]))[0])
    else:
        observations = len(distinct)
    replicates = observations - len(distinct)

    scatter = snap(squares / len(distinct))
    repeat_error = np.full_like(scatter, np.inf)
    if replicates >= len(distinct) and groups is None:
        repeat_error = scatter * (observations + len(distinct)) / replicates

    order = rng.permutation(len(distinct))
    if groups is not None:
        order = order[shuffle_in_batches(groups[first][order], rng)]
    return Sample(
        unit=distinct[order],
        targets=snap(means[order]),
        weights=np.maximum(snap(totals[order]), 1e-12),
        scatter=scatter,
        replicates=min(replicates, _MOST_REPLICATES),
        replicate_noise=snap(squares / max(replicates, 1)),
        repeat_error=repeat_error,
        inputs_recur=inputs_recur,
        groups=None if groups is None else groups[first][order],
        members=np.argsort(order)[merged],
    )
