"""Rows that stay on the workers of a Dask cluster, which send back only their sums."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import dask

from skrr.data.rows.blocks import Block, BlockFunction, Combine, add_up
from skrr.data.rows.engine import computing
from skrr.data.rows.streamed import StreamedRows
from skrr.runtime.arrays import Floats

_FAN_IN = 16


@dataclass(frozen=True)
class ClusterRows:
    parts: list[Any]  # Dask's delayed values, or small descriptions of what to read
    read: Callable[[Any], Iterable[Any]]  # yields a part's batches
    prepare: Callable[[Any], Block]
    device: str  # on each worker

    def sum(self, function: BlockFunction, combine: Combine = add_up) -> tuple[Floats, ...]:
        read, prepare, device = self.read, self.prepare, self.device

        def of_part(part: Any) -> tuple[Floats, ...]:
            with computing(device):
                return StreamedRows(lambda: read(part), prepare).sum(function, combine)

        sums = each_part(of_part, self.parts)
        # Adding up in a fixed tree keeps the result the same whichever workers do it.
        while len(sums) > 1:
            starts = range(0, len(sums), _FAN_IN)
            sums = [dask.delayed(combine)(sums[start : start + _FAN_IN]) for start in starts]
        return tuple(sums[0].compute())


def each_part(function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """Return the delayed result of a function for each part."""
    # Each task carries the function. Were it a dependency, its worker would draw the rows to it.
    task = dask.delayed(function, name="skrr", traverse=False)
    return [task(*own, dask_key_name=f"skrr-{uuid4().hex}") for own in zip(*arguments, strict=True)]
