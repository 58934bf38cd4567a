"""`skrr fit`: fit a table behind a progress bar."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from skrr.cli.large import FileTable, draw_sample
from skrr.cli.progress import progress_bar
from skrr.cli.roles import Problem, Roles, pose, with_targets
from skrr.data.files.sources import Source
from skrr.data.files.tables import Table
from skrr.data.files.totals import WithoutTotals
from skrr.data.rows.devices import open_device
from skrr.runtime.inputs import listed
from skrr.runtime.model import Model

_MOST_SET_POINTS = 30


@dataclass(frozen=True)
class Outcome:
    estimator: Any
    problem: Problem
    left_out: list[str]
    notes: list[str]
    chosen: Model  # as the estimator's path has it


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
    levels = _set_points(y) if roles.task == "auto" and not problem.labelled else []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        classes = y.ndim == 1 and not levels and is_classification(y, roles.task)
    if classes and y.dtype.kind == "f" and (y == y.round()).all() and np.abs(y).max() < 2**53:
        y = y.astype(np.int64)
    elif classes and y.dtype.kind == "f":
        y = y.astype(str)  # the user has asked for classes, fractions or not
    kind = SparseKernelClassifier if classes else SparseKernelRidge
    if not classes and parameters.pop("class_weight"):
        raise ValueError("--class-weight is for classes, and the target was taken as a quantity")
    limit, pairs = parameters.pop("max_error"), parameters.pop("monotonic_cst")
    if classes and (limit or pairs):
        raise ValueError(
            "--max-error, --increasing and --decreasing are for quantities, and the target was "
            "taken as classes"
        )
    if not classes:
        parameters |= {"max_error": limit, "monotonic_cst": _signs(pairs, table)}
    periods = parameters.pop("periodic").items()
    estimator = kind(periodic={table.name_of(own): each for own, each in periods}, **parameters)
    large = None
    if len(table) < drawn.count:
        large = FileTable(reader, on_cluster, roles, table, drawn.count, problem.labelled)
    with progress_bar(estimator, "Fitting"):
        estimator._fit(problem.X, y, weights, problem.groups, large)
    # Text in a frame is to be read as it was in this file.
    chosen = estimator.model_
    schema, names, read = estimator.model_.schema, problem.X.column_names, table.conventions
    dates = {at: read.dates_by_column.get(table.find(names[at])) for at in schema.dates}
    estimator.model_ = replace(
        estimator.model_,
        schema=replace(schema, dates=dates, decimal=read.decimal),
        target_names=problem.target_names,
        numbered_width=table.numbered_width,
    )
    left_out = problem.left_out + reader.notes()
    if len(typos := estimator.typos_):
        rows = (
            with_targets(table, [table.find(own) for own in roles.targets], problem.labelled)[
                0
            ].origins[typos, 1]
            if large is None
            else large.row_numbers(typos)
        )
        named = listed([str(row) for row in rows.tolist()])
        left_out.append(f"{len(rows):,} row{'s' * (len(rows) > 1)} (a typo or a code: row {named})")
    notes = source.notes() + problem.notes + [str(warning.message) for warning in caught]
    if limit:
        largest = np.max(estimator.largest_error_)
        notes.append(f"the largest error on rows left out is {largest:.4g}, within {limit:g}")
    if levels:
        notes.append(
            f"the target has only the values {listed(levels)}, which were taken as set points; "
            "if they are classes, give --task classification"
        )
    if large is not None:
        notes.append(
            f"the search, and any count of rows with no target, is of a sample of {len(table):,}"
        )
    if table.numbered:
        notes.append("the table has no header, so its columns are named by their numbers")
    return Outcome(estimator, problem, left_out, notes, chosen)


def _signs(pairs: list[tuple[str, int]], table: Table) -> dict[str, int]:
    signs: dict[str, int] = {}
    for column, sign in pairs:
        if signs.setdefault(table.name_of(column), sign) != sign:
            raise ValueError(f"column {column!r} is given as both increasing and decreasing")
    return signs


def _set_points(y: Any) -> list[str]:
    """Return a numeric target's few values, unless they are spaced as class numbers are."""
    if (
        y.ndim > 1
        or y.dtype.kind not in "fiu"
        or not 2 < len(values := np.unique(y)) <= _MOST_SET_POINTS
    ):
        return []
    # A class or two may be absent from a table, so only a mean step of 2 or more tells.
    numbered = (values == values.round()).all() and np.ptp(values) < 2 * (len(values) - 1)
    return [] if numbered or 2 * len(values) > len(y) else [f"{value:g}" for value in values]
