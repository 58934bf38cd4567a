"""Sources of rows. Solvers touch many rows in one way only: they sum a function of a block.

A block is a tuple of arrays with the same number of rows, from any library that follows the
array API. Sums come back as NumPy arrays, so only small results ever leave a device.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device

from skrr.model.arrays import Array, Floats

Block: TypeAlias = tuple[Array, ...]
BlockFunction: TypeAlias = Callable[..., Block]


class Rows(Protocol):
    """What a solver needs from a source of rows. Functions get a block's arrays as arguments."""

    def __len__(self) -> int: ...

    def sum(self, function: BlockFunction) -> tuple[Floats, ...]:
        """Add up each of the function's results over all blocks."""

    def map(self, function: BlockFunction) -> "Rows":
        """Return the rows with each block replaced by the function's result."""

    def head(self, count: int) -> "Rows":
        """Return at most the first `count` rows."""


@dataclass(frozen=True)
class MemoryRows:
    """Rows held in arrays."""

    arrays: Block
    block_rows: int = 4096
    pending: tuple[BlockFunction, ...] = ()

    def __len__(self) -> int:
        return int(self.arrays[0].shape[0])

    def sum(self, function: BlockFunction) -> tuple[Floats, ...]:
        blocks = self._blocks()
        totals = [_to_host(part) for part in function(*next(blocks))]
        for block in blocks:
            parts = zip(totals, function(*block), strict=True)
            totals = [total + _to_host(part) for total, part in parts]
        return tuple(totals)

    def map(self, function: BlockFunction) -> "MemoryRows":
        mapped = MemoryRows(self.arrays, self.block_rows, (*self.pending, function))
        # A single block is computed once and kept. Keeping more would make memory grow with
        # rows times centres, so those are computed again in each pass.
        if len(self) <= self.block_rows:
            return MemoryRows(next(mapped._blocks()), self.block_rows)
        return mapped

    def head(self, count: int) -> "MemoryRows":
        return MemoryRows(self._slice(0, count), self.block_rows, self.pending)

    def _slice(self, start: int, stop: int) -> Block:
        return tuple(array[start : min(stop, len(self)), ...] for array in self.arrays)

    def _blocks(self) -> Iterator[Block]:
        for start in range(0, len(self), self.block_rows):
            block = self._slice(start, start + self.block_rows)
            for function in self.pending:
                block = function(*block)
            yield block


def namespace(array: Array) -> Array:
    """Return the array API functions for this array."""
    # NumPy follows the standard by itself, and the look-up would show in the time of small fits.
    return np if isinstance(array, np.ndarray) else array_namespace(array)


def beside(values: Floats, array: Array) -> Array:
    """Return small NumPy values with the library, device and precision of a block's array."""
    return namespace(array).asarray(values, dtype=array.dtype, device=device(array))


def _to_host(array: Array) -> Floats:
    if not isinstance(array, np.ndarray | np.generic):
        array = np.from_dlpack(array, device="cpu")
    return np.asarray(array, dtype=np.float64)
