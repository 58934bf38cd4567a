"""Draw a uniform sample of a file's rows in one pass, however they are ordered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from skrr.data.files.tables import Table, concatenate, distinct_cells
from skrr.data.rows.sampling import sample_size
from skrr.runtime.arrays import Floats

_SLACK = 1.3  # the sample may outgrow its size by this much before it is thinned
_MOST_LABELS = 600  # spellings, which may be more than the classes


@dataclass
class Drawn:
    """A sample, and one row of each label in case the target turns out to be classes."""

    target: str
    pieces: list[Table] = field(default_factory=list)
    count: int = 0  # of the rows that were read
    firsts: list[Table] = field(default_factory=list)
    labels: set[str] | None = field(default_factory=set)  # None if there are too many

    def table(self) -> Table:
        """Return the sample, with a row of each label that it has missed."""
        sample = concatenate(self.pieces)
        if len(sample) == self.count or not self.firsts:
            return sample
        firsts = concatenate(self.firsts)
        missed = self._first_rows(firsts, set(self._first_rows(sample, set())))
        if not missed:
            return sample
        return concatenate([sample, firsts.take(np.array(list(missed.values())))])

    def note_labels(self, batch: Table) -> None:
        if self.labels is None:
            return
        new = self._first_rows(batch, self.labels)
        if len(self.labels) + len(new) > _MOST_LABELS:
            self.labels, self.firsts = None, []
        elif new:
            self.labels |= set(new)
            self.firsts.append(batch.take(np.array(list(new.values()))))

    def _first_rows(self, table: Table, known: set[str]) -> dict[str, int]:
        labels, places = distinct_cells(table.cells(table.find(self.target)))
        pairs = zip(labels, np.unique(places, return_index=True)[1].tolist(), strict=True)
        return {label: row for label, row in pairs if label is not None and label not in known}


def draw_rows(
    batches: Iterable[Table], target: str, rng: np.random.Generator, size: int | None = None
) -> Drawn:
    """Give each row a random key, and keep those with the smallest."""
    drawn, limit = Drawn(target), 1.0
    keys: list[Floats] = []

    def thin(most: int) -> float:
        cut = float(np.partition(np.concatenate(keys), most)[most])
        for at, own in enumerate(keys):
            kept = np.flatnonzero(own < cut)
            drawn.pieces[at], keys[at] = drawn.pieces[at].take(kept), own[kept]
        return cut

    for batch in batches:
        size = sample_size(len(batch.names)) if size is None else size
        drawn.count += len(batch)
        drawn.note_labels(batch)
        own = rng.random(len(batch))
        if len(kept := np.flatnonzero(own < limit)):
            drawn.pieces.append(batch if len(kept) == len(batch) else batch.take(kept))
            keys.append(own[kept])
        if sum(map(len, keys)) > _SLACK * size:
            limit = thin(size)
    if size is not None and sum(map(len, keys)) > size:
        thin(size)
    return drawn


def merge(samples: Sequence[Drawn]) -> Drawn:
    """Join the samples of a table's parts, each of a size in proportion to its part."""
    whole = Drawn(samples[0].target)
    if any(part.labels is None for part in samples):
        whole.labels = None
    for part in samples:
        whole.pieces += part.pieces
        whole.count += part.count
        for firsts in part.firsts:
            whole.note_labels(firsts)
    return whole
