"""`skrr select`: rank a table's columns, and mark those that are chosen."""

import warnings

import numpy as np

from skrr.cli.progress import progress_bar
from skrr.cli.roles import Roles, pose
from skrr.data.files.sources import Source
from skrr.data.files.tables import concatenate
from skrr.data.files.totals import WithoutTotals
from skrr.runtime.inputs import listed, printable


def select_source(
    source: Source, roles: Roles, count: int | None, method: str, seed: int, device: str
) -> str:
    reader = WithoutTotals(source, roles.targets[0], roles.text)
    problem = pose(concatenate(list(reader.batches())), roles)
    names, left_out = problem.X.column_names, problem.left_out + reader.notes()

    from skrr.estimators.selector import SeparabilitySelector

    selector = SeparabilitySelector(
        count, method, task=roles.task, random_state=seed, device=device
    )
    with warnings.catch_warnings(record=True) as caught, progress_bar(selector, "Selecting"):
        warnings.simplefilter("always", UserWarning)
        selector.fit(problem.X, problem.y)

    chosen = selector.get_support()
    notes = source.notes() + problem.notes + [str(warning.message) for warning in caught]
    why = "as asked" if count else f"significant at the {selector.alpha:.0%} level"
    lines = [
        f"Task:      {selector.task_} of {printable(problem.target_names[0])}",
        f"Chosen:    {chosen.sum()} of {len(names)} columns, {why}",
        *([f"Left out:  {listed(left_out)}"] if left_out else []),
        *(f"Note:      {note}" for note in notes),
        "\nRank       Score  Chosen  Column",
    ]
    for rank, at in enumerate(np.argsort(selector.ranking_), start=1):
        name, mark = printable(names[at]), "*" if chosen[at] else ""
        lines.append(f"{rank:>4}  {selector.scores_[at]:>10.4g}  {mark:^6}  {name}")
    return "\n".join(lines)
