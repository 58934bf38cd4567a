"""`skrr select`: rank a table's columns, and mark those that are chosen."""

import warnings

from skrr.cli.progress import progress_bar
from skrr.cli.roles import Roles, pose
from skrr.data.files.sources import Source
from skrr.data.files.tables import concatenate
from skrr.data.files.totals import WithoutTotals
from skrr.runtime.inputs import listed, printable
from skrr.training.selecting import ALPHA, SelectionJob


def select_source(
    source: Source, roles: Roles, count: int | None, method: str, seed: int, device: str
) -> str:
    reader = WithoutTotals(source, roles.targets[0], roles.text)
    problem = pose(concatenate(list(reader.batches())), roles)
    names, left_out = problem.X.column_names, problem.left_out + reader.notes()

    with warnings.catch_warnings(record=True) as caught, progress_bar("Selecting") as proceed:
        warnings.simplefilter("always", UserWarning)
        job = SelectionJob.of(problem.X, problem.y, roles.task, count)
        found = job.run(proceed, method, seed, device)
    notes = source.notes() + problem.notes + [str(warning.message) for warning in caught]
    why = "as asked" if count else f"significant at the {ALPHA:.0%} level"
    lines = [
        f"Task:      {job.task} of {printable(problem.target_names[0])}",
        f"Chosen:    {found.count} of {len(names)} columns, {why}",
        *([f"Left out:  {listed(left_out)}"] if left_out else []),
        *(f"Note:      {note}" for note in notes),
        "\nRank       Score  Chosen  Column",
    ]
    for rank, at in enumerate(found.order, start=1):
        name, mark = printable(names[at]), "*" if rank <= found.count else ""
        lines.append(f"{rank:>4}  {found.scores[at]:>10.4g}  {mark:^6}  {name}")
    return "\n".join(lines)
