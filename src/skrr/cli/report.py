"""`skrr report`: the page about a saved model, on the rows of a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skrr.cli.roles import read_targets, with_targets
from skrr.cli.score import keeping_classes, match_beside_targets, target_names
from skrr.data.files.drawing import draw_rows
from skrr.data.files.sources import Source
from skrr.data.files.totals import WithoutTotals
from skrr.reports.page import page_of
from skrr.reports.study import Study, try_on
from skrr.runtime.model import Model


def report_source(model: Model, source: Source, targets: Sequence[str]) -> tuple[str, list[str]]:
    """Return the page, and notes on what was read. The table need not have the target."""
    source, rng = keeping_classes(model, source), np.random.default_rng(0)
    first = next(source.batches())
    has_targets = targets or any(map(first.has, model.target_names or ()))
    names = target_names(model, targets) if has_targets else ()
    batches = WithoutTotals(source, names[0]).batches() if names else source.batches()
    drawn = draw_rows(batches, names[0] if names else max(first.names), rng)
    table, labelled = drawn.table(), model.classes is not None
    notes = [f"the page is of a sample of {len(table):,} rows"] * (len(table) < drawn.count)
    positions = [table.find(name) for name in names]
    table, left_out = with_targets(table, positions, labelled)
    if not len(table):
        raise ValueError(f"{source.name} has no row with a value of every target")
    matched, X = match_beside_targets(model, table, positions)
    model, rows = replace(model, intervals=matched.intervals), matched.as_numbers(X)
    trial = None
    if names:
        trial = try_on(model, rows, read_targets(table, positions, labelled), table.origins[:, 1])
    notes += [f"left out {note}" for note in left_out]
    if not names:
        notes.append("the page shows no accuracy; if the table has the target, give --target")
    return page_of(Study(model, rows, trial)), source.notes() + notes
