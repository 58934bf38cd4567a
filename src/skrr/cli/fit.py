"""`skrr fit`: choose a table's columns, and fit them behind a progress bar."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skrr.cli.columns import input_columns
from skrr.cli.progress import progress_bar
from skrr.files.tables import Table
from skrr.model.record import Model


@dataclass(frozen=True)
class Roles:
    """The names of the columns that are not inputs."""

    targets: Sequence[str]
    weight: str | None = None
    group: str | None = None


def fit_table(
    table: Table, roles: Roles, task: str, max_centers: int | None, seed: int
) -> tuple[Model, list[str], list[str]]:
    """Return the model, each thing that was left out of it, and notes."""
    targets = [table.find(name) for name in roles.targets]
    special = targets + [table.find(name) for name in (roles.weight, roles.group) if name]
    if len(set(special)) < len(special):
        raise ValueError("a column is named twice among --target, --weight and --group")
    text = task != "regression" and table.why_unusable(targets[0]) == "not numbers"
    y = np.column_stack([table.labels(at) if text else table.numbers(at) for at in targets])
    weights = None if roles.weight is None else table.numbers(table.find(roles.weight))
    if weights is not None and (weights < 0).any():
        row = table.rows[np.argmax(weights < 0)]
        raise ValueError(f"{table.path}, row {row}: the weight {roles.weight!r} is negative")
    groups = None if roles.group is None else table.labels(table.find(roles.group))
    inputs, left_out = input_columns(table, special)
    X = np.column_stack([table.numbers(position) for position in inputs])

    # scikit-learn takes a second to import, which a mistake in the table need not wait for.
    from skrr import SparseKernelClassifier, SparseKernelRidge
    from skrr.estimators.labels import is_classification

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        classes = len(targets) == 1 and is_classification(y[:, 0], task)
    kind = SparseKernelClassifier if classes else SparseKernelRidge
    estimator = kind(max_centers=max_centers, random_state=seed)
    with progress_bar(estimator, "Fitting"):
        estimator.fit(X, y[:, 0] if len(targets) == 1 else y, weights, groups)
    model = replace(
        estimator.model_,
        column_names=tuple(table.names[position] for position in inputs),
        target_names=tuple(table.names[position] for position in targets),
    )
    if wild := (len(y) if weights is None else int(np.count_nonzero(weights))) - model.n_rows:
        left_out.append(f"{wild} row{'s' * (wild > 1)} (a lone wild value)")
    return model, left_out, [str(warning.message) for warning in caught]
