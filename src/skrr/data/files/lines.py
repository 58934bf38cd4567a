"""What a line of a text file is, by its own look: values, units, a rule or a comment."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from skrr.runtime.cells import FORMULA_ERROR, MISSING_NUMBERS, is_number
from skrr.runtime.dates import is_date

_JUDGED_CELLS = 50  # at each end of a line
_COMMENT = re.compile(r"\s*\"?(#|//|[%!*;]+ )")
_RULE = re.compile(r"[-=_~*+:|#%,;\s]*[-=_~*]{3}[-=_~*+:|#%,;\s]*")
# What may stand before the first name: the mark of a comment, or a label.
_LABEL = re.compile(r"(?i)(#+\s*)?(data|columns|fields|variables|names)\s*[:=]\s*(?=\S)")
_LEAD = re.compile(_LABEL.pattern + r"|#+\s*(?!of )(?=\S)")  # "# of rooms" is a name
_MEASURE = (
    r"([kMGcdmunpµμh]?(m|g|s|A|V|W|J|N|K|F|H|T|L|l|S|Pa|Hz|Wh|Ah|eV|Nm|mol|bar|rad|Ω|[Oo]hms?)"
    r"|(?i:deg\w*( ?[cfk])?|c|rh|pp[mbt]v?|rpm|psi\w?|dB\w?|in|ft|lbs?|mph|kph|kn|kt|atm|mmhg|torr"
    r"|lux|ph|psu|ntu|cfs|usd|eur|gbp|utc|min|hr?|yr|a\.?u\.?|m?sec|unitless|dimensionless|pct"
    r"|percent|celsius|fahrenheit|kelvin|(milli|kilo|centi)?(volt|amp|watt|met(er|re)|gram|second)s?"
    r"|(minute|hour|day|year|count|unit|pixel)s|avg|smp|tot|std|ts|rn))"
    r"(\^?-?\d|[²³])?"
)
_SYMBOLS = r"[(\[].*[)\]]|(deg|wt|vol|at)?\.? ?[%°$€£‰] ?(\w|RH|FS)?(/\w+)?|-+"
_UNIT = re.compile(rf"{_SYMBOLS}|1|(1/)?{_MEASURE}([/*·. ]{_MEASURE})*")


@dataclass(frozen=True)
class Line:
    number: int  # from 1
    text: str
    cells: list[str]
    start: int  # in the file's text

    @cached_property
    def values(self) -> dict[int, bool]:
        """Whether each filled cell is a value or a word. Of a long line, only the ends count."""
        places = range(len(self.cells))
        ends = {*places[:_JUDGED_CELLS], *places[-_JUDGED_CELLS:]}
        cells = {at: self.cells[at] for at in ends if self.cells[at].lower() not in MISSING_NUMBERS}
        return {at: _is_value(cell) for at, cell in cells.items()}

    @property
    def value_share(self) -> float:
        return sum(self.values.values()) / max(len(self.values), 1)

    @property
    def is_comment(self) -> bool:
        is_cell = self.cells[0].upper() == "#N/A" or re.match(FORMULA_ERROR, self.cells[0])
        return bool(_COMMENT.match(self.text)) and not is_cell

    @property
    def is_labelled(self) -> bool:
        return bool(_LABEL.match(self.text))

    @property
    def is_rule(self) -> bool:
        return bool(_RULE.fullmatch(self.text))

    @property
    def is_units(self) -> bool:
        cells = [cell for cell in self.cells if cell and cell != "#"]
        units = sum(bool(_UNIT.fullmatch(cell.lstrip("# "))) for cell in cells)
        return 2 * units >= len(cells) > 0 and self.value_share < 0.5

    def names(self, width: int, delimiter: str) -> list[str]:
        """Return the line as names: so many, if it can be read that way."""
        cells = self.cells
        if delimiter == " " and len(cells) > width:
            # A name may hold single spaces, or have its unit after it in brackets.
            bare = re.sub(r"^\s*[#%!*;/]*([\w ]+[:=](?=\s))?", "", self.text).strip()
            ways = (r"\s+", r"\s{2,}|\t", r"\s+(?![(\[])")
            splits = (re.split(way, text) for way in ways for text in (bare, self.text.strip()))
            cells = [
                cell.strip('"') for cell in next((s for s in splits if len(s) == width), cells)
            ]
        elif len(cells) == width - 1 and self.text.count('"') == 2 * len(cells):
            return ["", *cells]  # as R leaves the rows' labels without a name
        lead = _LEAD.match(cells[0])
        return [cells[0][lead.end() :], *cells[1:]] if lead else cells


def _is_value(cell: str) -> bool:
    """A failed formula stands where a value should, so its line is a row, and gets its error."""
    return is_number(cell) or is_date(cell) or bool(re.match(FORMULA_ERROR, cell))


def split_lines(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
