"""`skrr select`: rank a table's columns, and mark those that are chosen."""

import warnings

import numpy as np

from skrr.cli.columns import input_columns
from skrr.cli.progress import progress_bar
from skrr.cli.summary import listed, printable
from skrr.files.tables import Table


def select_table(
    table: Table, target: str, count: int | None, method: str, task: str, seed: int
) -> str:
    position = table.find(target)
    as_text = task != "regression" and table.why_unusable(position) == "not numbers"
    y = table.labels(position) if as_text else table.numbers(position)
    inputs, left_out = input_columns(table, [position])
    X = np.column_stack([table.numbers(position) for position in inputs])

    from skrr.estimators.selector import SeparabilitySelector

    selector = SeparabilitySelector(count, method, task=task, random_state=seed)
    with warnings.catch_warnings(record=True) as caught, progress_bar(selector, "Selecting"):
        warnings.simplefilter("always", UserWarning)
        selector.fit(X, y)

    chosen = selector.get_support()
    why = "as asked" if count else f"significant at the {selector.alpha:.0%} level"
    lines = [
        f"Task:      {selector.task_} of {printable(table.names[position])}",
        f"Chosen:    {chosen.sum()} of {len(inputs)} columns, {why}",
        *([f"Left out:  {listed(left_out)}"] if left_out else []),
        *(f"Note:      {warning.message}" for warning in caught),
        "\nRank       Score  Chosen  Column",
    ]
    for rank, at in enumerate(np.argsort(selector.ranking_), start=1):
        name, mark = printable(table.names[inputs[at]]), "*" if chosen[at] else ""
        lines.append(f"{rank:>4}  {selector.scores_[at]:>10.4g}  {mark:^6}  {name}")
    return "\n".join(lines)
