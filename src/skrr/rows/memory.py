"""Rows held in arrays, on the host or on a device."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from skrr.model.arrays import Floats
from skrr.rows.blocks import Block, BlockFunction, add_up, namespace
from skrr.rows.engine import current_engine

# Threads want blocks that outlast their turns at Python's lock, and a GPU wants few and large ones.
_ONE_BLOCK_ROWS, _BLOCK_ROWS, _DEVICE_BLOCK_ROWS = 4096, 8192, 2**18


@dataclass(frozen=True)
class MemoryRows:
    blocks: tuple[Block, ...]
    pending: tuple[BlockFunction, ...] = ()

    @classmethod
    def of(cls, *arrays: Floats, block_rows: int | None = None) -> "MemoryRows":
        """Cut NumPy arrays into blocks, on the device that the fit runs on."""
        place = current_engine().place or np.asarray
        return cls(_cut(tuple(map(place, arrays)), block_rows))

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
        """Return at most the first `count` rows, cut evenly again."""
        if count >= len(self):
            return self
        ends = accumulate(block[0].shape[0] for block in self.blocks)
        needed = self.blocks[: 1 + sum(end < count for end in ends)]
        xp = namespace(needed[0][0])
        joined = tuple(xp.concat(parts)[:count, ...] for parts in zip(*needed, strict=True))
        return MemoryRows(_cut(joined), self.pending)

    def _each(self, function: Callable[[Block], Block]) -> list[Block]:
        if len(self.blocks) > 1 and isinstance(self.blocks[0][0], np.ndarray):
            return current_engine().each(function, self.blocks)
        return list(map(function, self.blocks))

    def _applied(self, block: Block) -> Block:
        for function in self.pending:
            block = function(*block)
        return block


def _cut(arrays: Block, block_rows: int | None = None) -> tuple[Block, ...]:
    """Return blocks of nearly equal size; by default an even number, to keep two threads busy."""
    count, on_host = arrays[0].shape[0], isinstance(arrays[0], np.ndarray)
    pieces = -(-count // (block_rows or (_BLOCK_ROWS if on_host else _DEVICE_BLOCK_ROWS)))
    if on_host and block_rows is None and count > _ONE_BLOCK_ROWS:
        pieces += pieces % 2
    ends = (count * at // max(pieces, 1) for at in range(pieces + 1))
    return tuple(tuple(array[a:b, ...] for array in arrays) for a, b in pairwise(ends))
