"""`skrr fit`: choose a table's columns, and fit them behind a progress bar."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click
import numpy as np

from skrr.cli.summary import printable
from skrr.files.tables import Table
from skrr.model.record import Model


class _BarCallback:
    """A scikit-learn callback that moves a click progress bar."""

    def __init__(self, bar: Any) -> None:
        self._bar = bar

    def on_fit_task_end(self, estimator: Any, context: Any) -> None:
        if context.parent is not None:
            self._bar.update(1)

    def _ignore(self, estimator: Any, context: Any) -> None:
        """The protocol asks for these hooks too."""

    setup = teardown = on_fit_task_begin = _ignore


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
    inputs, left_out = _input_columns(table, special)
    X = np.column_stack([table.numbers(position) for position in inputs])

    # scikit-learn takes a second to import, which a mistake in the table need not wait for.
    from skrr.estimators.progress import STEPS
    from skrr.estimators.sparse_ridge import SparseKernelRidge

    estimator = SparseKernelRidge(max_centers=max_centers, random_state=seed)
    bar: Any = click.progressbar(
        length=STEPS,
        label="Fitting",
        show_eta=False,
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
    )
    with bar:
        estimator.set_callbacks(_BarCallback(bar))
        estimator.fit(X, y[:, 0] if len(targets) == 1 else y, sample_weight=weights)
    model = replace(
        estimator.model_,
        column_names=tuple(table.names[position] for position in inputs),
        target_names=tuple(table.names[position] for position in target_positions),
    )
    if wild := (len(y) if weights is None else int(np.count_nonzero(weights))) - model.n_rows:
        left_out.append(f"{wild} row{'s' * (wild > 1)} (a lone wild value)")
    return model, left_out


def _input_columns(table: Table, special: list[int]) -> tuple[list[int], list[str]]:
    inputs, left_out = [], []
    for position, name in enumerate(table.names):
        if position in special:
            continue
        reason = table.why_unusable(position)
        if reason is None:
            inputs.append(table.find(name))  # which refuses a repeated name
        elif name or reason != "empty":
            left_out.append(f"{printable(name) or f'column {position + 1}'} ({reason})")
    if not inputs:
        raise ValueError(f"{table.path} has no column of numbers to predict the target from")
    return inputs, left_out
