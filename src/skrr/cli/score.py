"""`skrr score`: the usual measures of a model on a table that has the target.

They are computed here, for importing scikit-learn would take most of the command's time.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skrr.cli.roles import read_targets, with_targets
from skrr.data.files.matching import Strangers, match
from skrr.data.files.sources import Source
from skrr.data.files.tables import Table
from skrr.data.files.totals import WithoutTotals
from skrr.reports.summary import aligned, printable
from skrr.runtime.arrays import Floats, Indices, rms
from skrr.runtime.cells import as_text
from skrr.runtime.model import Model
from skrr.runtime.schema import number_among

_COVERAGE = 0.9
_MOST_CONFUSED = 12  # classes, beyond which the table of confusions is too wide to read


def score_source(model: Model, source: Source, targets: Sequence[str]) -> str:
    names, labelled = target_names(model, targets), model.classes is not None
    actual, predicted, bounds, given = [], [], [], 0
    source, strangers = keeping_classes(model, source), Strangers(model)
    for table in WithoutTotals(source, names[0]).batches():
        positions = [table.find(name) for name in names]
        given += len(table)
        table = with_targets(table, positions, labelled)[0]
        actual.append(read_targets(table, positions, labelled))
        matched, X = match_beside_targets(model, table, positions)
        strangers.count(X)
        predicted.append(matched.predict_proba(X) if labelled else matched.predict(X))
        if matched.intervals is not None:
            bounds.append(matched.predict_interval(X, _COVERAGE))
    y, found = np.concatenate(actual), np.concatenate(predicted)
    if not len(y):
        raise ValueError(f"{source.name} has no row with a value of every target")
    skipped = f" ({given - len(y):,} more have no target)" if given > len(y) else ""
    lines = [("Rows", f"{len(y):,}{skipped}")]
    lines += [("Note", note) for note in source.notes() + strangers.notes()]
    if labelled:
        return _classification(lines, model.classes, y, found)
    shape = (len(y), len(names))
    held = np.concatenate(bounds).reshape(*shape, 2) if bounds else None
    for index, name in enumerate(names):
        own = None if held is None else held[:, index]
        lines += [("Target", printable(name))]
        lines += _regression(y.reshape(shape)[:, index], found.reshape(shape)[:, index], own)
    return aligned(lines)


def target_names(model: Model, given: Sequence[str]) -> Sequence[str]:
    names = given or model.target_names
    if names is None or len(names) != len(model.targets):
        raise ValueError(f"name the model's {len(model.targets)} target(s) with --target")
    return names


def keeping_classes(model: Model, source: Source) -> Source:
    """Return a source that takes none of the model's classes for a gap."""
    classes = [] if model.classes is None else model.classes.tolist()
    return replace(source, kept=(*source.kept, *map(as_text, classes)))


def match_beside_targets(model: Model, table: Table, targets: list[int]) -> tuple[Model, Any]:
    """As `match`. The model keeps its intervals only if the table has what they need."""
    if model.column_names is None:
        table = table if table.sparse else table.without(targets)
    elif model.intervals is not None:
        extra = {*model.interval_columns} - {*model.used_columns}
        model = model if all(map(table.has, extra)) else replace(model, intervals=None)
    return match(model, table, model.needed(model.intervals is not None))


def _regression(y: Floats, predicted: Floats, bounds: Floats | None) -> list[tuple[str, str]]:
    errors = np.abs(y - predicted)
    rmse, spread = rms(errors), rms(y - y.mean())
    lines = [
        ("RMSE", f"{rmse:.6g}"),
        ("MAE", f"{errors.mean():.6g}"),
        ("Largest error", f"{errors.max():.6g}"),
        ("R2", f"{1 - (rmse / spread) ** 2:.4f}" if np.ptp(y) else "none (the target is constant)"),
    ]
    if bounds is not None:
        inside = np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))
        figures = (
            f"hold {inside:.1%} of the rows, and are {np.diff(bounds).mean():.4g} wide on average"
        )
        lines.append((f"{_COVERAGE:.0%} intervals", figures))
    return lines


def _classification(lines: list[tuple[str, str]], classes: Any, y: Any, found: Floats) -> str:
    labels = tuple(map(as_text, classes.tolist()))
    codes = number_among(classes, y)
    known, right = codes >= 0, found.argmax(axis=1) == codes
    if not known.any():
        raise ValueError(f"no row has one of the model's classes; the first has {str(y[0])!r}")
    recalls = [right[codes == code].mean() for code in np.unique(codes)]
    lines += [
        ("Accuracy", f"{right.mean():.2%}"),
        ("Error", f"{1 - right.mean():.2%}"),
        ("Balanced accuracy", f"{np.mean(recalls):.2%}"),
        ("Log loss", f"{-np.mean(np.log(found[known, codes[known]])):.4f}"),
    ]
    if len(labels) == 2 == len(np.unique(codes[known])):
        area = _area_under_curve(found[codes == 0, 1], found[codes == 1, 1])
        lines.append(("ROC AUC", f"{area:.4f}"))
    if not known.all():
        first = str(y[known.argmin()])
        note = (
            f"{np.sum(~known):,} rows, such as {first!r}, count as errors but not in the log loss"
        )
        lines.append(("Unknown classes", note))
    blocks = [aligned(lines), _by_class(labels, codes, found.argmax(axis=1))]
    if len(labels) <= _MOST_CONFUSED:
        blocks.append(_confusions(labels, codes[known], found[known].argmax(axis=1)))
    return "\n\n".join(blocks)


def _by_class(labels: Sequence[str], actual: Indices, predicted: Indices) -> str:
    lines = ["Precision   Recall     Rows  Class"]
    for code, label in enumerate(labels):
        said, true = predicted == code, actual == code
        precision, recall = (
            f"{np.sum(said & true) / rows.sum():.2%}" if rows.any() else "-"
            for rows in (said, true)
        )
        lines.append(f"{precision:>9}  {recall:>7}  {true.sum():>7,}  {printable(label)}")
    return "\n".join(lines)


def _confusions(labels: Sequence[str], actual: Indices, predicted: Indices) -> str:
    counts = np.zeros((len(labels), len(labels)), dtype=np.intp)
    np.add.at(counts, (actual, predicted), 1)
    names = [printable(label)[:20] for label in labels]
    width = max(*map(len, names), len(str(counts.max()))) + 2
    rows: list[list[Any]] = [
        ["", *names],
        *([name, *row] for name, row in zip(names, counts.tolist(), strict=True)),
    ]
    table = ["".join(f"{cell:>{width}}" for cell in row) for row in rows]
    return "\n".join(["Actual class down, predicted across:", *table])


def _area_under_curve(negatives: Floats, positives: Floats) -> float:
    """Return the share of pairs that are in the right order. A tie counts as half."""
    ordered = np.sort(negatives)
    below, up_to = ordered.searchsorted(positives), ordered.searchsorted(positives, "right")
    return float(np.mean(below + up_to) / 2 / len(negatives))
