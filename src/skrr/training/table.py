"""A checked training table, and the way from a solver's model back to the user's columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.expansion import expand
from skrr.data.prepared.table import Prepared, as_given
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.inputs import column_names
from skrr.runtime.model import Model
from skrr.runtime.schema import Schema
from skrr.training.checks import (
    check_periods,
    check_table,
    check_targets,
    check_weights,
    target_names,
)
from skrr.training.labels import number_labels

_LEAST_GROUPS = 3


@dataclass(frozen=True)
class Training:
    """The rows of positive weight, and how the user laid them out."""

    examples: Examples
    n_given: int  # how many rows the user's table has
    flat_output: bool
    column_names: tuple[str, ...] | None
    target_names: tuple[str, ...] | None
    schema: Schema
    table: Prepared | None = None

    @property
    def rows(self) -> Indices:
        return self.examples.rows

    def reweighted(self, factors: Floats) -> "Training":
        """Multiply the rows' weights, and leave out those that become 0."""
        weights = self.examples.weights * factors
        if not weights.any():
            raise ValueError("every sample weight is zero; at least one must be positive")
        examples = replace(self.examples, weights=weights / weights.max())
        examples = examples.without(np.flatnonzero(examples.weights == 0))
        if examples.groups is not None:
            examples = replace(examples, groups=_renumber(examples.groups))
        return replace(self, examples=examples)

    def take(self, rows: Indices) -> "Training":
        return replace(self, examples=self.examples.take(rows)).reweighted(np.ones(len(rows)))

    def wrapping(self, periodic: Any) -> "Training":
        periods = check_periods(periodic, self.column_names, self.examples.X, self.schema)
        return replace(self, schema=replace(self.schema, periods=periods))

    def expanded(self) -> "Training":
        """Turn categories and missing values into finite columns, with no row in doubt."""
        table = as_given(
            self.examples, self.schema, *expand(self.examples, self.schema, False, False)
        )
        return replace(self, examples=table.examples, table=table)

    def label(self, model: Model) -> Model:
        """Give a model the names and the output shape of this table."""
        return replace(
            self.table.restore(model) if self.table else model,
            flat_output=self.flat_output,
            column_names=self.column_names,
            target_names=self.target_names,
        )


def check_training(X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Training:
    names, targets = column_names(X), target_names(y)
    if y is None:
        raise ValueError("a regressor requires y to be passed, but the target y is None")
    X, schema = check_table(X)
    y, flat_output = check_targets(y)
    if len(y) != len(X):
        raise ValueError(f"X has {len(X)} rows but y has {len(y)}")

    weights = check_weights(sample_weight, len(X))
    examples = Examples(X, y, np.ones(len(X)), np.arange(len(X)), _check_groups(groups, len(X)))
    table = Training(examples, len(X), flat_output, names, targets, schema)
    return table.reweighted(weights / (weights.max() or 1))


def _check_groups(groups: Any, n_rows: int) -> Indices | None:
    if groups is None:
        return None
    if np.shape(groups) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {np.shape(groups)}, but X has {n_rows} rows")
    return number_labels(groups, "groups")[1]


def _renumber(groups: Indices) -> Indices | None:
    """Number the groups from 0. If each is one row, they are no groups."""
    present, numbers = np.unique(groups, return_inverse=True)
    if len(present) == len(groups):
        return None
    if len(present) < _LEAST_GROUPS:
        raise ValueError(
            f"at least {_LEAST_GROUPS} groups are needed to tell how a new one will differ, and "
            f"there are {len(present)}"
        )
    return numbers
