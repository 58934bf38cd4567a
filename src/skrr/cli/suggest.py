"""`skrr suggest`: the next runs, as columns to write."""

from typing import Any

import numpy as np

from skrr.cli.output import note
from skrr.cli.roles import Roles, pose
from skrr.data.files.sources import Source
from skrr.data.files.tables import concatenate
from skrr.training.suggesting import suggest


def suggest_source(
    source: Source, roles: Roles, bounds: dict[str, Any], count: int, goal: str, seed: int
) -> list[tuple[str, Any]]:
    table = concatenate(list(source.batches()))
    # A run with no result yet is kept, so that it is not suggested again.
    problem = pose(table, roles, with_gaps=True)
    bounds = {table.name_of(name): pair for name, pair in bounds.items()}

    runs = suggest(problem.X, problem.y, bounds, count, goal, random_state=seed)
    notes = source.notes() + problem.notes + [f"left out {own}" for own in problem.left_out]
    if waiting := np.isnan(problem.y).sum():
        notes.append(f"{waiting:,} of the runs have no result, and are kept clear of")
    note(notes)
    return list(zip(problem.X.column_names, runs.T.tolist(), strict=True))
