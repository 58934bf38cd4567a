"""Rows that are read again for each pass, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from skrr.data.rows.blocks import Block, BlockFunction, Combine, add_up
from skrr.data.rows.engine import current_engine
from skrr.data.rows.memory import MemoryRows
from skrr.runtime.arrays import Floats

_MOST_RESIDENT_BYTES = 2**30


@dataclass(frozen=True)
class StreamedRows:
    read: Callable[[], Iterable[Any]]
    prepare: Callable[[Any], Block]  # turns a batch into NumPy arrays
    # All the batches, once a device has been found to have room for them.
    resident: list[MemoryRows] = field(default_factory=list)

    def sum(self, function: BlockFunction, combine: Combine = add_up) -> tuple[Floats, ...]:
        def of_rows(rows: MemoryRows) -> tuple[Floats, ...]:
            return rows.sum(function, combine)

        def of_batch(batch: Any) -> tuple[Floats, ...]:
            return of_rows(MemoryRows.of(*self.prepare(batch)))

        engine = current_engine()
        if engine.place is not None:
            return combine(map(of_rows, self.resident or self._sent_to_device()))
        return combine(engine.threads.streaming(of_batch, self.read()))

    def _sent_to_device(self) -> Iterator[MemoryRows]:
        """Threads prepare the batches and this one sends them, which takes most of a pass."""
        sent, size = [], 0
        for arrays in current_engine().threads.streaming(self.prepare, self.read()):
            sent.append(MemoryRows.of(*arrays))
            size += sum(array.nbytes for array in arrays)
            yield sent[-1]
            if size > _MOST_RESIDENT_BYTES:
                sent.clear()
        self.resident.extend(sent)
