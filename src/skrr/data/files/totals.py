"""Leave out a last row that is the sum of the others, as spreadsheets often have it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from skrr.data.files.sources import Source
from skrr.data.files.tables import Table, rows_left_out
from skrr.runtime.arrays import Floats

# With fewer rows, or fewer different targets, a last row is too often a sum by chance.
_LEAST_ROWS, _LEAST_VALUES = 5, 3


@dataclass
class WithoutTotals:
    """A source's batches. Only the target is summed on the way, unless it raises a suspicion."""

    source: Source
    target: str
    text: Sequence[str] = ()  # columns that are categories, even if they look like numbers
    row: int | None = None  # the number of the row of totals, once it has been found

    def batches(self) -> Iterator[Table]:
        batches = self.source.batches()
        held = first = next(batches)
        target = first.find(self.target)
        if first.kind(target) != "numbers":
            yield from chain([first], batches)
            return
        total, count = _sums(first, [target]), len(first)
        for batch in batches:
            yield held
            held, total, count = batch, total + _sums(batch, [target]), count + len(batch)
        has_target = not np.isnan(held.numbers(target, strict=False)[-1])
        suspect = count >= _LEAST_ROWS and has_target and _are_totals(held, [target], total)[0]
        if suspect and (self.row is not None or self._confirm(first, held, target)):
            self.row, held = int(held.origins[-1, 1]), held.take(np.arange(len(held) - 1))
        if len(held):
            yield held

    def notes(self) -> list[str]:
        return [] if self.row is None else [rows_left_out([self.row], "the columns' totals")]

    def _confirm(self, first: Table, last: Table, target: int) -> bool:
        """Read again, to see whether most other columns of numbers agree."""
        text = {first.find(name) for name in self.text}
        named = [at for at, name in enumerate(first.names) if name and at not in text]
        numeric = [at for at in named if first.kind(at) == "numbers"]
        totals, values = np.zeros(len(numeric)), set()
        for batch in self.source.batches():
            totals += _sums(batch, numeric)
            values |= {*np.unique(batch.numbers(target, strict=False))[:_LEAST_VALUES].tolist()}
        agreeing = _are_totals(last, numeric, totals).sum()
        return len(values) >= _LEAST_VALUES and bool(2 * agreeing > len(numeric))


def _sums(batch: Table, positions: list[int]) -> Floats:
    with np.errstate(all="ignore"):  # infinite values get their own error later
        return np.array([np.nansum(batch.numbers(at, strict=False)) for at in positions])


def _are_totals(batch: Table, positions: list[int], sums: Floats) -> Floats:
    """Tell for each column whether its last value is half of its sum, or is no number."""
    last = np.array([batch.numbers(at, strict=False)[-1] for at in positions])
    return np.isnan(last) | np.isfinite(last) & np.isclose(last, sums / 2, rtol=5e-4, atol=0)
