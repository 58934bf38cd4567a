"""Rows held in arrays, on the host or on a device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from skrr.model.arrays import Floats
from skrr.rows.blocks import Block, BlockFunction, add_up
from skrr.rows.engine import current_engine

# A processor wants blocks that stay in its cache, and a GPU wants few and large ones.
_BLOCK_ROWS, _DEVICE_BLOCK_ROWS = 2048, 2**18
_ONE_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class MemoryRows:
    blocks: tuple[Block, ...]
    pending: tuple[BlockFunction, ...] = ()

    @classmethod
    def of(cls, *arrays: Floats, block_rows: int | None = None) -> "MemoryRows":
        """Cut NumPy arrays into blocks, on the device that the fit runs on."""
        place, count = current_engine().place, len(arrays[0])
        if block_rows is None:
            block_rows = (
                _DEVICE_BLOCK_ROWS if place else count if count <= _ONE_BLOCK_ROWS else _BLOCK_ROWS
            )
        cuts = (slice(start, start + block_rows) for start in range(0, count, max(block_rows, 1)))
        return cls(
            tuple(tuple((place or np.asarray)(array[rows]) for array in arrays) for rows in cuts)
        )

    def __len__(self) -> int:
        return sum(int(block[0].shape[0]) for block in self.blocks)

    def sum(self, function: BlockFunction) -> tuple[Floats, ...]:
        return add_up(self._each(lambda block: function(*self._applied(block))))

    def map(self, function: BlockFunction) -> "MemoryRows":
        mapped = MemoryRows(self.blocks, (*self.pending, function))
        # A single block is computed once and kept. Keeping more could make memory grow with
        # rows times centres, so those are computed again in each pass unless `kept` is called.
        return mapped.kept() if len(self.blocks) == 1 else mapped

    def kept(self) -> "MemoryRows":
        """Apply the pending functions now, and keep the result."""
        return MemoryRows(tuple(self._each(self._applied))) if self.pending else self

    def head(self, count: int) -> "MemoryRows":
        """Return at most the first `count` rows."""
        blocks = []
        for block in self.blocks:
            if count > 0:
                blocks.append(tuple(array[: min(count, array.shape[0]), ...] for array in block))
            count -= block[0].shape[0]
        return MemoryRows(tuple(blocks), self.pending)

    def _each(self, function: Callable[[Block], Block]) -> Iterator[Block]:
        threaded = len(self.blocks) > 1 and isinstance(self.blocks[0][0], np.ndarray)
        return (current_engine().each if threaded else map)(function, self.blocks)

    def _applied(self, block: Block) -> Block:
        for function in self.pending:
            block = function(*block)
        return block
