"""`skrr fit`: fit a table behind a progress bar."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from skrr.cli.large import FileTable, draw_sample
from skrr.cli.progress import progress_bar
from skrr.cli.roles import Problem, Roles, pose, with_targets
from skrr.data.files.sources import Source
from skrr.data.files.tables import Table, rows_left_out
from skrr.data.files.totals import WithoutTotals
from skrr.data.rows.devices import open_device
from skrr.fit.writing import Fit
from skrr.runtime.inputs import listed
from skrr.runtime.model import Model
from skrr.training.fitting import Job, Settings
from skrr.training.labels import is_classification

_MOST_SET_POINTS = 30


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    problem: Problem
    left_out: list[str]
    notes: list[str]


def fit_source(source: Source, roles: Roles, on_cluster: bool, asked: Settings) -> Outcome:
    """The settings name columns as the user did, and do not know yet what the target is."""
    open_device(asked.device)
    reader = WithoutTotals(source, roles.targets[0], roles.text)
    drawn = draw_sample(reader, on_cluster, asked.random_state)
    table = drawn.table()
    problem = pose(table, roles)
    pa.default_memory_pool().release_unused()  # what the batches took, before the search needs more
    y, classes, notes = _read_task(problem, roles.task)
    large = None
    if len(table) < drawn.count:
        large = FileTable(reader, on_cluster, roles, table, problem.labelled)
    job = Job.of(
        _settled(asked, classes, table), problem.X, y, problem.weights, problem.groups, large
    )
    with progress_bar("Fitting") as proceed:
        fit = job.run(proceed).map(partial(_as_in_file, table, problem))

    left_out = problem.left_out + reader.notes()
    if len(fit.typos):
        if large is None:
            targets = [table.find(own) for own in roles.targets]
            rows = with_targets(table, targets, problem.labelled)[0].origins[fit.typos, 1]
        else:
            rows = large.row_numbers(fit.typos)
        left_out.append(rows_left_out(rows.tolist(), "a typo or a code"))
    notes = source.notes() + problem.notes + notes
    if limit := asked.max_error:
        largest = fit.largest_errors.max()
        notes.append(f"the largest error on rows left out is {largest:.4g}, within {limit:g}")
    if large is not None:
        notes.append(
            f"the search, and any count of rows with no target, is of a sample of {len(table):,}"
        )
    if table.numbered:
        notes.append("the table has no header, so its columns are named by their numbers")
    return Outcome(fit, problem, left_out, notes)


def report_of(outcome: Outcome) -> str:
    """Return the page of a fit, whose errors are those on the rows that it left out."""
    from skrr.reports.page import page_of
    from skrr.reports.study import Study, Trial

    fit, model = outcome.fit, outcome.fit.model
    actual = fit.actual if model.classes is None else fit.actual[:, 0].astype(np.intp)
    trial = Trial(actual, fit.left_out, fit.noise)
    return page_of(Study(model, model.as_numbers(outcome.problem.X), trial, tuple(fit.path)))


def _read_task(problem: Problem, task: str) -> tuple[Any, bool, list[str]]:
    """Return the target, whether it is classes, and notes on any doubt about that."""
    y = problem.y
    if task == "auto" and not problem.labelled and (levels := _set_points(y)):
        note = (
            f"the target has only the values {listed(levels)}, which were taken as set points; "
            "if they are classes, give --task classification"
        )
        return y, False, [note]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        classes = y.ndim == 1 and is_classification(y, task)
    if classes and y.dtype.kind == "f":
        # Fractions are classes only because the user has said so, and become text.
        y = y.astype(np.int64 if (y == y.round()).all() and np.abs(y).max() < 2**53 else str)
    return y, classes, [str(warning.message) for warning in caught]


def _settled(asked: Settings, classes: bool, table: Table) -> Settings:
    if not classes and asked.class_weight:
        raise ValueError("--class-weight is for classes, and the target was taken as a quantity")
    if classes and (asked.max_error or asked.monotonic_cst):
        raise ValueError(
            "--max-error, --increasing and --decreasing are for quantities, and the target was "
            "taken as classes"
        )
    periods = {table.name_of(column): period for column, period in asked.periodic.items()}
    signs = _signs(asked.monotonic_cst, table)
    return replace(asked, classes=classes, monotonic_cst=signs, periodic=periods)


def _as_in_file(table: Table, problem: Problem, model: Model) -> Model:
    """Text in a frame is to be read as it was in this file."""
    names, read = problem.X.column_names, table.conventions
    dates = {at: read.dates_by_column.get(table.find(names[at])) for at in model.schema.dates}
    return replace(
        model,
        schema=replace(model.schema, dates=dates, decimal=read.decimal),
        target_names=problem.target_names,
        numbered_width=table.numbered_width,
    )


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
