"""`skrr suggest`: the next runs, as columns to write."""

from dataclasses import replace
from typing import Any

import numpy as np

from skrr.cli.output import note
from skrr.cli.roles import Problem, Roles, lacking, pose
from skrr.data.files.sources import Source
from skrr.data.files.tables import Table, concatenate
from skrr.data.files.totals import WithoutTotals
from skrr.training.suggesting import suggest


def suggest_source(
    source: Source, roles: Roles, bounds: dict[str, Any], count: int, goal: str, seed: int
) -> list[tuple[str, Any]]:
    reader = WithoutTotals(source, roles.targets[0], roles.text)
    table = concatenate(list(reader.batches()))
    # A run with no result yet is kept, so that it is not suggested again.
    problem = _with_settings(pose(table, roles, with_gaps=True), table)
    bounds = {table.name_of(name): pair for name, pair in bounds.items()}

    runs = suggest(problem.X, problem.y, bounds, count, goal, random_state=seed)
    left_out = [f"left out {own}" for own in problem.left_out + reader.notes()]
    notes = source.notes() + problem.notes + left_out
    if waiting := np.isnan(problem.y).sum():
        notes.append(f"{waiting:,} of the runs have no result, and are kept clear of")
    note(notes)
    return list(zip(problem.X.column_names, runs.T.tolist(), strict=True))


def _with_settings(problem: Problem, table: Table) -> Problem:
    """Leave out the rows that lack both a setting and a result, such as one of units."""
    gaps = np.column_stack([own.is_null(nan_is_null=True) for own in problem.X.columns])
    if len(unset := np.argwhere(gaps & ~np.isnan(problem.y)[:, None])):
        row, at = unset[0].tolist()
        raise ValueError(
            f"{table.where(row)}: the setting {problem.X.column_names[at]!r} is missing"
        )
    if not (idle := gaps.any(axis=1)).any():
        return problem
    left_out = [*problem.left_out, lacking(table, idle, problem.target_names[0])]
    return replace(problem, X=problem.X.filter(~idle), y=problem.y[~idle], left_out=left_out)
