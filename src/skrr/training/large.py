"""Tables that are too large to search on, and so are sampled and then streamed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.rows.blocks import Block, Rows
from skrr.data.rows.streamed import StreamedRows
from skrr.runtime.arrays import Floats
from skrr.runtime.model import Model

# Turns a batch's targets and weights, as the user gave them, into what a solver takes.
Coder = Callable[[Any, Any], tuple[Floats, Floats]]
_BATCH_CELLS = 2**19


class LargeTable(Protocol):
    """All the rows of a table, of which the estimator is given a sample."""

    def converter(self, model: Model, code: Coder) -> Callable[[Any], Block]:
        """Return a function from a batch to the model's source columns, targets and weights."""

    def rows(self, prepare: Callable[[Any], Block], device: str) -> Rows:
        """Return the rows whose blocks `prepare` makes of the batches."""


@dataclass(frozen=True)
class MemoryTable:
    whole: Examples

    def converter(self, model: Model, code: Coder) -> Callable[[Examples], Block]:
        return lambda batch: (batch.X[:, model.source], batch.y, batch.weights)

    def rows(self, prepare: Callable[[Any], Block], device: str) -> Rows:
        count, width = self.whole.X.shape
        step = int(np.clip(_BATCH_CELLS // width, 1000, 2**15)) * (1 if device == "cpu" else 4)
        batches = [self.whole.take(slice(start, start + step)) for start in range(0, count, step)]
        return StreamedRows(lambda: batches, prepare)


def is_dask(collection: Any) -> bool:
    return hasattr(type(collection), "__dask_graph__")
