"""Take a table's columns in their roles: inputs, targets, weights and groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skrr.data.files.gaps import settle_words
from skrr.data.files.tables import INDEX, WEIGHTS, Table, distinct_cells, rows_left_out
from skrr.runtime.arrays import Floats
from skrr.runtime.cells import TRUTHS, as_text
from skrr.runtime.inputs import printable


@dataclass(frozen=True)
class Roles:
    """What the user has said about columns, by name."""

    targets: Sequence[str]
    task: str = "auto"
    weight: str | None = None
    group: str | None = None
    dropped: Sequence[str] = ()
    text: Sequence[str] = ()  # categories, even if they look like numbers
    numeric: Sequence[str] = ()  # numbers, even if they have leading zeros

    def weight_in(self, table: Table) -> str | None:
        """Return the column of weights: the user's, or else the file's own."""
        own = (name for name, what in table.marked.items() if what == WEIGHTS)
        return self.weight or next((name for name in own if name not in self.dropped), None)


@dataclass(frozen=True)
class Problem:
    """What an estimator is given, and a note on each thing that it is not."""

    X: Any  # an Arrow table
    y: Any
    labelled: bool  # y is text
    target_names: tuple[str, ...]
    weights: Floats | None
    groups: Any
    left_out: list[str]
    notes: list[str]


def pose(table: Table, roles: Roles, with_gaps: bool = False) -> Problem:
    """Rows that lack a target are left out, unless `with_gaps`."""
    targets = [table.find(name) for name in roles.targets]
    weight, group = roles.weight_in(table), roles.group
    named = [table.find(name) for name in (weight, group) if name is not None]
    dropped = set(map(table.find, roles.dropped))
    special = [*targets, *named, *dropped]
    if len(set(special)) < len(special):
        raise ValueError("a column is named twice among --target, --weight, --group and --drop")
    declared = dict.fromkeys(map(table.find, roles.numeric), "numbers")
    declared |= dict.fromkeys(map(table.find, roles.text), "text")
    kinds = {
        at: declared.get(at) or (at not in special and table.marked.get(name)) or table.kind(at)
        for at, name in enumerate(table.names)
        if at not in dropped
    }
    notes = settle_words(table, [at for at, kind in kinds.items() if kind in ("text", "empty")])
    labelled = _has_labels(table, targets, roles.task, kinds)
    table, left_out = with_targets(table, [] if with_gaps else targets, labelled)
    inputs = {at: kind for at, kind in kinds.items() if at not in special}
    X, unused = _inputs(table, inputs)
    for at in (at for at in inputs if inputs[at] == "text" and at not in declared):
        if (
            table.columns[at].type == pa.string()
            and pc.all(pc.utf8_is_digit(table.text(at))).as_py()
        ):
            notes.append(
                f"column {table.names[at]!r} has leading zeros, so it was taken as text; "
                "if it holds numbers, name it with --numeric"
            )
    return Problem(
        X=X,
        y=read_targets(table, targets, labelled),
        labelled=labelled,
        target_names=tuple(table.names[position] for position in targets),
        weights=None if weight is None else read_weights(table, table.find(weight)),
        groups=None if group is None else _groups(table, table.find(group)),
        left_out=unused + left_out,
        notes=notes,
    )


def with_targets(table: Table, targets: list[int], labelled: bool) -> tuple[Table, list[str]]:
    """Leave out the rows that lack a target, and say which they were."""
    notes = []
    for position in targets:
        gaps = (
            np.asarray(table.text(position).is_null())
            if labelled
            else np.isnan(table.numbers(position))
        )
        if gaps.any():
            notes.append(lacking(table, gaps, table.names[position]))
            table = table.take(np.flatnonzero(~gaps))
    return table, notes


def lacking(table: Table, gaps: Any, name: str) -> str:
    """Say which rows have no value in a column."""
    return rows_left_out(table.origins[gaps, 1].tolist(), f"no value of {name!r}")


def read_targets(table: Table, targets: list[int], labelled: bool) -> Any:
    if labelled:
        return _strings(table.text(targets[0]))
    values = np.column_stack([table.numbers(position) for position in targets])
    return values[:, 0] if len(targets) == 1 else values


def read_weights(table: Table, position: int) -> Floats:
    weights = table.numbers(position)
    if (bad := ~(weights >= 0)).any():
        fault = "missing" if np.isnan(weights[bad.argmax()]) else "negative"
        raise ValueError(
            f"{table.where(int(bad.argmax()))}: the weight {table.names[position]!r} is {fault}"
        )
    return weights


def _has_labels(table: Table, targets: list[int], task: str, kinds: dict[int, str]) -> bool:
    """Tell whether the target is text, and so must be classes."""
    for position in targets:
        if (kind := kinds[position]) not in ("numbers", "text"):
            raise ValueError(
                f"the target {table.names[position]!r} must be numbers or text, and is {kind}"
            )
    if len(targets) > 1 and task == "classification":
        raise ValueError("a classification has one target; fit a model for each")
    if len(targets) > 1 or task == "regression":
        return False
    first = table.text(targets[0]).drop_null()[0].as_py().lower()
    return kind == "text" or first in TRUTHS


def _groups(table: Table, position: int) -> Any:
    groups = table.text(position)
    if groups.null_count:
        row = int(np.argmax(np.asarray(groups.is_null())))
        raise ValueError(
            f"{table.where(row)}: the group {table.names[position]!r} is missing "
            "(if a word such as NA is a value there, give it with --keep)"
        )
    return _strings(groups)


def _strings(cells: Any) -> Any:
    distinct, places = distinct_cells(cells)
    return np.array(list(map(as_text, distinct)), dtype=str)[places]


def _inputs(table: Table, kinds: dict[int, str]) -> tuple[Any, list[str]]:
    """Return the columns that are of a useful kind, and a note on each of the others."""
    if not len(table):
        raise ValueError(f"{table.files[0]} has no row with a value of every target")
    inputs, left_out = {}, []
    for position, kind in kinds.items():
        name = table.names[position]
        if name and kind in ("numbers", "dates", "text"):
            table.find(name)  # refuses a repeated name
            if kind == "text":
                inputs[name] = table.text(position).dictionary_encode()
            else:
                inputs[name] = table.times(position) if kind == "dates" else table.numbers(position)
        elif name or kind != "empty":
            label = printable(name) or f"column {position + 1}"
            left_out.append(f"{label} ({kind if name else 'no name'})")
    if not inputs:
        hint = "; --numeric or --text makes an index an input" * (INDEX in kinds.values())
        raise ValueError(f"{table.files[0]} has no column to predict the target from{hint}")
    return pa.table(inputs), left_out
