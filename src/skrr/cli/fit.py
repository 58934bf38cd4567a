"""`skrr fit`: choose a table's columns, and fit them behind a progress bar."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skrr.cli.columns import input_columns
from skrr.cli.progress import progress_bar
from skrr.files.tables import Table
from skrr.model.record import Model


def fit_table(
    table: Table, targets: Sequence[str], weight: str | None, max_centers: int | None, seed: int
) -> tuple[Model, list[str]]:
    """Return the model, and a note on each thing that was left out of it."""
    target_positions = [table.find(name) for name in targets]
    special = target_positions + ([] if weight is None else [table.find(weight)])
    if len(set(special)) < len(special):
        raise ValueError("a column is named twice among --target and --weight")
    y = np.column_stack([table.numbers(position) for position in target_positions])
    weights = None if weight is None else table.numbers(special[-1])
    if weights is not None and (weights < 0).any():
        row = table.rows[np.argmax(weights < 0)]
        raise ValueError(f"{table.path}, row {row}: the weight {weight!r} is negative")
    inputs, left_out = input_columns(table, special)
    X = np.column_stack([table.numbers(position) for position in inputs])

    # scikit-learn takes a second to import, which a mistake in the table need not wait for.
    from skrr.estimators.sparse_ridge import SparseKernelRidge

    estimator = SparseKernelRidge(max_centers=max_centers, random_state=seed)
    with progress_bar(estimator, "Fitting"):
        estimator.fit(X, y[:, 0] if len(targets) == 1 else y, sample_weight=weights)
    model = replace(
        estimator.model_,
        column_names=tuple(table.names[position] for position in inputs),
        target_names=tuple(table.names[position] for position in target_positions),
    )
    if wild := (len(y) if weights is None else int(np.count_nonzero(weights))) - model.n_rows:
        left_out.append(f"{wild} row{'s' * (wild > 1)} (a lone wild value)")
    return model, left_out
