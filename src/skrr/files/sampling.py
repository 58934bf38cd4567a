"""Draw a uniform sample of a file's rows in one pass, however they are ordered."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from skrr.files.tables import Table, concatenate
from skrr.model.arrays import Floats
from skrr.rows.sampling import sample_size

_SLACK = 1.3  # the sample may outgrow its size by this much before it is thinned
_MOST_LABELS = 300


@dataclass
class Drawn:
    """A sample, and one row of each label in case the target turns out to be classes."""

    pieces: list[Table] = field(default_factory=list)
    firsts: dict[str, Table] | None = field(default_factory=dict)  # None if there are too many
    count: int = 0  # of the rows that were read

    def table(self, target: str) -> Table:
        """Return the sample, with a row of each label that it has missed."""
        sample = concatenate(self.pieces)
        if len(sample) == self.count or not self.firsts:
            return sample
        seen = set(pc.unique(sample.cells(sample.find(target))).to_pylist())
        return concatenate(
            [sample, *(row for label, row in self.firsts.items() if label not in seen)]
        )


def draw_rows(
    batches: Iterable[Table], target: str, rng: np.random.Generator, size: int | None = None
) -> Drawn:
    """Give each row a random key, and keep those with the smallest."""
    drawn, limit = Drawn(), 1.0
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
        _note_labels(drawn, batch, target)
        own = rng.random(len(batch))
        if len(kept := np.flatnonzero(own < limit)):
            drawn.pieces.append(batch if len(kept) == len(batch) else batch.take(kept))
            keys.append(own[kept])
        if sum(map(len, keys)) > _SLACK * size:
            limit = thin(size)
    if size is not None and sum(map(len, keys)) > size:
        thin(size)
    return drawn


def merge(samples: Iterable[Drawn]) -> Drawn:
    """Join the samples of a table's parts, each of a size in proportion to its part."""
    whole = Drawn()
    for part in samples:
        whole.pieces += part.pieces
        whole.count += part.count
        known = whole.firsts is not None and part.firsts is not None
        whole.firsts = {**(part.firsts or {}), **(whole.firsts or {})} if known else None
    return whole


def _note_labels(drawn: Drawn, batch: Table, target: str) -> None:
    if drawn.firsts is None:
        return
    cells = batch.cells(batch.find(target))
    labels = pc.unique(cells)
    if len(labels) + len(drawn.firsts) > 2 * _MOST_LABELS or len(drawn.firsts) > _MOST_LABELS:
        drawn.firsts = None
        return
    for label in set(labels.drop_null().to_pylist()) - set(drawn.firsts):
        drawn.firsts[label] = batch.take(np.array([pc.index(cells, label).as_py()]))
    drawn.firsts = dict(sorted(drawn.firsts.items()))
