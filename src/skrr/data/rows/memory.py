"""Rows held in arrays, on the host or on a device."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from skrr.data.rows.blocks import Block, BlockFunction, Combine, add_up, namespace
from skrr.data.rows.engine import current_engine
from skrr.runtime.arrays import Floats

# Threads want blocks that outlast their turns at Python's lock, and a GPU wants few and large ones.
_ONE_BLOCK_ROWS, _DEVICE_BLOCK_ROWS = 4096, 2**18
_BLOCK_VALUES, _LEAST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 2**19, 2048, 8192


@dataclass(frozen=True)
class MemoryRows:
    blocks: tuple[Block, ...]
    pending: tuple[BlockFunction, ...] = ()

    @classmethod
    def of(cls, *arrays: Floats, block_rows: int | None = None) -> "MemoryRows":
        """Cut NumPy arrays into blocks, on the device that the fit runs on."""
        place = current_engine().place or np.asarray
        placed = tuple(map(place, arrays))
        pieces = -(-len(arrays[0]) // block_rows) if block_rows else _pieces(placed)
        return cls(_cut(placed, pieces))

    def __len__(self) -> int:
        return sum(int(block[0].shape[0]) for block in self.blocks)

    def sum(self, function: BlockFunction, combine: Combine = add_up) -> tuple[Floats, ...]:
        return combine(self._each(lambda block: function(*self._applied(block))))

    def map(self, function: BlockFunction) -> "MemoryRows":
        mapped = MemoryRows(self.blocks, (*self.pending, function))
        # A single block is computed once and kept. Keeping more could make memory grow with
        # rows times centres, so those are computed again in each pass unless `kept` is called.
        return mapped.kept() if len(self.blocks) == 1 else mapped

    def kept(self) -> "MemoryRows":
        """Apply the pending functions now, and keep the result."""
        return MemoryRows(tuple(self._each(self._applied))) if self.pending else self

    def head(self, count: int, width: int = 1) -> "MemoryRows":
        """Return at most the first `count` rows, cut again for work on `width` values a row."""
        if count >= len(self) and len(self.blocks) == 1:
            return self
        ends = accumulate(block[0].shape[0] for block in self.blocks)
        needed = self.blocks[: 1 + sum(end < count for end in ends)]
        xp = namespace(needed[0][0])
        joined = tuple(
            xp.concat(parts)[: min(count, len(self)), ...] for parts in zip(*needed, strict=True)
        )
        return MemoryRows(_cut(joined, _pieces(joined, width)), self.pending)

    def _each(self, function: Callable[[Block], Block]) -> list[Block]:
        if len(self.blocks) > 1 and isinstance(self.blocks[0][0], np.ndarray):
            return current_engine().threads.each(function, self.blocks)
        return list(map(function, self.blocks))

    def _applied(self, block: Block) -> Block:
        for function in self.pending:
            block = function(*block)
        return block


def _pieces(arrays: Block, width: int = 1) -> int:
    count = int(arrays[0].shape[0])
    if not isinstance(arrays[0], np.ndarray):
        return -(-count // _DEVICE_BLOCK_ROWS)
    if count <= _ONE_BLOCK_ROWS:
        return min(count, 1)
    most = min(max(_BLOCK_VALUES // max(width, 1), _LEAST_BLOCK_ROWS), _MOST_BLOCK_ROWS)
    return 2 * -(-count // (2 * most))  # an even number keeps two threads busy to the end


def _cut(arrays: Block, pieces: int) -> tuple[Block, ...]:
    ends = (arrays[0].shape[0] * at // max(pieces, 1) for at in range(pieces + 1))
    return tuple(tuple(array[a:b, ...] for array in arrays) for a, b in pairwise(ends))
