"""Read Weka's ARFF: dense or sparse rows, with their weights, and dates in their own format."""

import datetime
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from skrr.data.files.tables import WEIGHTS, Table, limit_width
from skrr.runtime.schema import MOST_CELLS

# Text in quotes, a comment, a brace or a word. Commas and blanks only separate these.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# The letters of Java's SimpleDateFormat, as strptime has them. A single one stands for any number.
_DIRECTIVES = dict(zip("yMdHhmsSaEDZXz", "YmdHIMSfpajzzZ", strict=True))
_DIRECTIVES |= {"yy": "y", "MMM": "b", "MMMM": "B", "EEEE": "A"}
_WEIGHT_NAME = "instance weight"


class _Attribute(NamedTuple):
    name: str
    type: Any
    convert: Callable[[str], Any]
    absent: Any  # the value that a sparse row leaves out


def read_arff(name: str, text: str) -> Iterator[Table]:
    attributes: list[_Attribute] = []
    rows, numbers, weights, in_data = [], [], [], False
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not (tokens := [own for own in _TOKEN.findall(line) if own[0] != "%"]):
            continue
        try:
            if in_data:
                weighted = len(tokens) > 3 and tokens[-3::2] == ["{", "}"]
                weights.append(float(tokens[-2]) if weighted else 1.0)
                rows.append(_row(tokens[:-3] if weighted else tokens, attributes))
                numbers.append(number)
            elif tokens[0].lower() == "@attribute":
                attributes.append(_attribute(*tokens[1:]))
            in_data |= tokens[0].lower() == "@data"
        except (ValueError, TypeError, IndexError) as error:
            fault = error if isinstance(error, ValueError) else "this is not in ARFF's format"
            raise ValueError(f"line {number}: {fault}") from error
        limit_width(len(attributes))
        if len(rows) * len(attributes) > MOST_CELLS:
            raise ValueError(f"it has more than the limit of {MOST_CELLS:,} cells, zeros included")
    names = [own.name for own in attributes]
    columns = [pa.array([row[at] for row in rows], own.type) for at, own in enumerate(attributes)]
    marked = {_WEIGHT_NAME: WEIGHTS} if any(weight != 1 for weight in weights) else {}
    columns += [pa.array(weights)] * len(marked)
    yield Table.of(name, [*names, *marked], columns, np.array(numbers, np.intp), marked=marked)


def _attribute(name: str, kind: str, *rest: str) -> _Attribute:
    name, kind, details = _unquoted(name), kind.lower(), list(map(_unquoted, rest))
    if kind in ("numeric", "real", "integer"):  # all three may hold fractions
        return _Attribute(name, pa.float64(), float, 0.0)
    if kind == "string":
        return _Attribute(name, pa.string(), str, None)
    if kind == "date":
        pattern = _strptime_format(" ".join(details))
        read = partial(_time, pattern) if details else datetime.datetime.fromisoformat
        return _Attribute(name, pa.timestamp("us"), read, datetime.datetime(1970, 1, 1))
    if kind != "{":
        raise ValueError(f"attribute {name!r} is of the type {kind}, which skrr does not read")
    listed = set(details[:-1])

    def nominal(cell: str) -> str:
        if cell not in listed:
            raise ValueError(f"{cell!r} is not among the values of attribute {name!r}")
        return cell

    return _Attribute(name, pa.dictionary(pa.int32(), pa.string()), nominal, details[0])


def _row(tokens: list[str], attributes: list[_Attribute]) -> list[Any]:
    cells: Any = enumerate(tokens)
    if tokens[0] == "{":
        cells = zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True)
    elif len(tokens) != len(attributes):
        raise ValueError(f"it has {len(tokens)} values, where the table has {len(attributes)}")
    row = [own.absent for own in attributes]
    for at, cell in cells:
        row[at] = None if cell == "?" else attributes[at].convert(_unquoted(cell))
    return row


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _strptime_format(pattern: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if match[2] is None:
            return match[1] or "'"
        if (directive := _DIRECTIVES.get(match[0]) or _DIRECTIVES.get(match[2])) is None:
            raise ValueError(f"skrr does not read {match[0]!r} in the format of a date")
        return "%" + directive

    return re.sub(r"'([^']*)'|([a-zA-Z])\2*", translated, pattern.replace("%", "%%"))


def _time(pattern: str, cell: str) -> datetime.datetime:
    return datetime.datetime.strptime(cell, pattern)
