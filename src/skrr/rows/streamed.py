"""Rows that are read again for each pass, a batch at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from skrr.model.arrays import Floats
from skrr.rows.blocks import Block, BlockFunction, add_up
from skrr.rows.engine import current_engine
from skrr.rows.memory import MemoryRows


@dataclass(frozen=True)
class StreamedRows:
    read: Callable[[], Iterable[Any]]
    prepare: Callable[[Any], Block]  # turns a batch into NumPy arrays
    count: int
    pending: tuple[BlockFunction, ...] = ()

    def __len__(self) -> int:
        return self.count

    def sum(self, function: BlockFunction) -> tuple[Floats, ...]:
        def of_arrays(arrays: Block) -> tuple[Floats, ...]:
            return MemoryRows(MemoryRows.of(*arrays).blocks, self.pending).sum(function)

        engine = current_engine()
        if engine.place is not None:  # threads prepare the batches, and this one feeds the device
            return add_up(map(of_arrays, engine.streaming(self.prepare, self.read())))
        return add_up(engine.streaming(lambda batch: of_arrays(self.prepare(batch)), self.read()))

    def map(self, function: BlockFunction) -> "StreamedRows":
        return replace(self, pending=(*self.pending, function))
