"""Rows held in arrays, on the host or on a device."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from skrr.data.rows.blocks import Block, BlockFunction, Combine, add_up
from skrr.data.rows.engine import current_engine
from skrr.runtime.arrays import Floats

# Threads want blocks that outlast their turns at Python's lock, and a GPU wants few and large ones.
_ONE_BLOCK_ROWS, _BLOCK_ROWS, _DEVICE_BLOCK_ROWS = 4096, 8192, 2**18


@dataclass(frozen=True)
class MemoryRows:
    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, *arrays: Floats, block_rows: int | None = None) -> "MemoryRows":
        """Cut NumPy arrays into blocks, on the device that the fit runs on."""
        place = current_engine().place or np.asarray
        placed = tuple(map(place, arrays))
        pieces = -(-len(arrays[0]) // block_rows) if block_rows else _pieces(placed)
        return cls(_cut(placed, pieces))

    def sum(self, function: BlockFunction, combine: Combine = add_up) -> tuple[Floats, ...]:
        if len(self.blocks) > 1 and isinstance(self.blocks[0][0], np.ndarray):
            return combine(current_engine().threads.each(lambda own: function(*own), self.blocks))
        return combine(function(*block) for block in self.blocks)


def _pieces(arrays: Block) -> int:
    count = int(arrays[0].shape[0])
    if not isinstance(arrays[0], np.ndarray):
        return -(-count // _DEVICE_BLOCK_ROWS)
    if count <= _ONE_BLOCK_ROWS:
        return min(count, 1)
    return 2 * -(-count // (2 * _BLOCK_ROWS))  # an even number keeps two threads busy to the end


def _cut(arrays: Block, pieces: int) -> tuple[Block, ...]:
    ends = (arrays[0].shape[0] * at // max(pieces, 1) for at in range(pieces + 1))
    return tuple(tuple(array[a:b, ...] for array in arrays) for a, b in pairwise(ends))
