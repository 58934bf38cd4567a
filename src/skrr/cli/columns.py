"""Which of a table's columns can serve as inputs."""

from skrr.cli.summary import printable
from skrr.files.tables import Table


def input_columns(table: Table, special: list[int]) -> tuple[list[int], list[str]]:
    """Return the inputs' positions, and a note on each other column that is not `special`."""
    inputs, left_out = [], []
    for position, name in enumerate(table.names):
        if position in special:
            continue
        reason = table.why_unusable(position)
        if reason is None:
            inputs.append(table.find(name))  # which refuses a repeated name
        elif name or reason != "empty":
            left_out.append(f"{printable(name) or f'column {position + 1}'} ({reason})")
    if not inputs:
        raise ValueError(f"{table.path} has no column of numbers to predict the target from")
    return inputs, left_out
