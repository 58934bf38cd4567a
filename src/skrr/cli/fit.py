"""`skrr fit`: fit a table behind a progress bar."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from skrr.cli.large import FileTable, draw_sample
from skrr.cli.progress import progress_bar
from skrr.cli.roles import Problem, Roles, pose
from skrr.data.files.sources import Source
from skrr.data.files.totals import WithoutTotals
from skrr.data.rows.devices import open_device


@dataclass(frozen=True)
class Outcome:
    estimator: Any
    problem: Problem
    left_out: list[str]
    notes: list[str]


def fit_source(source: Source, roles: Roles, on_cluster: bool, **parameters: Any) -> Outcome:
    """The parameters are the estimator's."""
    open_device(parameters["device"])
    reader = WithoutTotals(source, roles.targets[0], roles.text)
    drawn = draw_sample(reader, on_cluster, parameters["random_state"])
    table = drawn.table()
    problem = pose(table, roles)
    pa.default_memory_pool().release_unused()  # what the batches took, before the search needs more

    # scikit-learn takes a second to import, which a mistake in the table need not wait for.
    from skrr import SparseKernelClassifier, SparseKernelRidge
    from skrr.estimators.labels import is_classification

    y, weights = problem.y, problem.weights
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        classes = y.ndim == 1 and is_classification(y, roles.task)
    if classes and y.dtype.kind == "f" and (y == y.round()).all() and np.abs(y).max() < 2**53:
        y = y.astype(np.int64)
    elif classes and y.dtype.kind == "f":
        y = y.astype(str)  # the user has asked for classes, fractions or not
    kind = SparseKernelClassifier if classes else SparseKernelRidge
    estimator = kind(**parameters)
    large = None
    if len(table) < drawn.count:
        large = FileTable(reader, on_cluster, roles, table, drawn.count, problem.labelled)
    with progress_bar(estimator, "Fitting"):
        estimator._fit(problem.X, y, weights, problem.groups, large)
    # Text in a frame is to be read as it was in this file.
    schema, names, read = estimator.model_.schema, problem.X.column_names, table.conventions
    dates = {at: read.dates_by_column.get(table.find(names[at])) for at in schema.dates}
    estimator.model_ = replace(
        estimator.model_,
        schema=replace(schema, dates=dates, decimal=read.decimal),
        target_names=problem.target_names,
        numbered_width=table.numbered_width,
    )
    left_out = problem.left_out + reader.notes()
    given = len(y) if weights is None else int(np.count_nonzero(weights))
    if (wild := given - estimator.model_.n_rows) > 0:
        left_out.append(f"{wild} row{'s' * (wild > 1)} (a lone wild value)")
    notes = source.notes() + problem.notes + [str(warning.message) for warning in caught]
    if large is not None:
        notes.append(
            f"the search, and any count of rows left out, is of a sample of {len(table):,}"
        )
    if table.numbered:
        notes.append("the table has no header, so its columns are named by their numbers")
    return Outcome(estimator, problem, left_out, notes)
