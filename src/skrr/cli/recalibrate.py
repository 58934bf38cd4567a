"""`skrr recalibrate`: one unit's model and trims, from a table of its points."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skrr.cli.roles import read_targets, with_targets
from skrr.cli.score import match_beside_targets, target_names
from skrr.data.files.sources import Source
from skrr.data.files.tables import concatenate
from skrr.data.files.totals import WithoutTotals
from skrr.reports.summary import aligned, printable
from skrr.runtime.family import LARGEST_TRIM, TRIM_SCALE
from skrr.runtime.model import Model
from skrr.runtime.recalibration import recalibrate


def recalibrate_source(model: Model, source: Source, targets: Sequence[str]) -> tuple[Model, str]:
    """Return the unit's model, and a few lines about it."""
    names, labelled = target_names(model, targets), model.classes is not None
    reader = WithoutTotals(source, names[0])
    table = concatenate(list(reader.batches()))
    positions = [table.find(name) for name in names]
    table, left_out = with_targets(table, positions, labelled)
    matched, X = match_beside_targets(model, table, positions)
    matched = replace(matched, intervals=model.intervals)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        unit = recalibrate(matched, X, read_targets(table, positions, labelled))
    unit = replace(unit, schema=model.schema, column_names=model.column_names)

    trims, lines = np.asarray(unit.trims), [("Points", f"{len(table):,}")]
    label = "Offset and gain" if unit.family is None else "Trims"
    lines.append((label, ", ".join(f"{own:.9g}" for own in trims)))
    if unit.family is not None:
        whole = np.rint(trims.clip(-LARGEST_TRIM, LARGEST_TRIM) * TRIM_SCALE).astype(np.int64)
        lines.append(("Trims for int", ", ".join(map(str, whole))))
    lines += [
        ("Estimated RMSE", f"{error:.4g} on this unit, for {printable(name)}")
        for name, error in zip(unit.targets, np.asarray(unit.estimated_rmse), strict=True)
    ]
    lines += [("Left out", own) for own in left_out + reader.notes()]
    notes = source.notes() + [str(warning.message) for warning in caught]
    return unit, aligned(lines + [("Note", note) for note in notes])
