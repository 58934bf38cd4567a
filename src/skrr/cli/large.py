"""A table that is read from its files for each pass: here, or by the workers of a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skrr.cli.roles import Roles, read_targets, read_weights, with_targets
from skrr.data.files.drawing import Drawn, draw_rows, merge
from skrr.data.files.matching import match
from skrr.data.files.sources import Source
from skrr.data.files.tables import Table
from skrr.data.files.totals import WithoutTotals
from skrr.data.rows.blocks import Block, Rows
from skrr.data.rows.sampling import sample_size, share_out
from skrr.data.rows.streamed import StreamedRows
from skrr.runtime.arrays import Indices
from skrr.runtime.model import Model

_PATIENCE = 20  # seconds, for a scheduler to answer and to have a worker


@dataclass(frozen=True)
class FileTable:
    """The estimators' `LargeTable`."""

    reader: WithoutTotals
    on_cluster: bool
    roles: Roles
    sample: Table
    labelled: bool

    def converter(self, model: Model, code: Callable[..., Block]) -> Callable[[Table], Block]:
        # The files are those that were fitted, whose names are right even if they are numbers.
        model = replace(model, numbered_width=self.sample.numbered_width)
        return partial(_convert, model, self.roles, self.labelled, code)

    def row_numbers(self, places: Indices) -> Indices:
        """Return where in their files some of the rows that have targets are, by reading again."""
        found, start = [], 0
        for batch in self.reader.batches():
            targets = [batch.find(name) for name in self.roles.targets]
            numbers = with_targets(batch, targets, self.labelled)[0].origins[:, 1]
            found.append(
                numbers[places[(places >= start) & (places < start + len(numbers))] - start]
            )
            if (start := start + len(numbers)) > places.max():
                break
        return np.concatenate(found)

    def rows(self, prepare: Callable[[Any], Block], device: str) -> Rows:
        if not self.on_cluster:
            return StreamedRows(self.reader.batches, prepare)
        from skrr.data.rows.cluster import ClusterRows

        source = self.reader.source.settled(self.sample)
        return ClusterRows(source.parts(), source.batches, prepare, device)


def draw_sample(reader: WithoutTotals, on_cluster: bool, seed: int) -> Drawn:
    # A stream of its own, for the table itself may have been drawn from this very seed.
    rng = np.random.default_rng(seed).spawn(1)[0].spawn(1)[0]
    drawn = _draw_on_cluster(reader.source, reader.target, rng) if on_cluster else None
    return drawn or draw_rows(reader.batches(), reader.target, rng)


def _draw_on_cluster(source: Source, target: str, rng: np.random.Generator) -> Drawn | None:
    """Return None if the table is no larger than its sample, and so may as well be read here."""
    import dask

    from skrr.data.rows.cluster import each_part

    def count(part: Any) -> int:
        return sum(map(len, source.batches(part)))

    def draw(part: Any, size: int, seed: int) -> Drawn:
        return draw_rows(source.batches(part), target, np.random.default_rng(seed), size)

    first = next(source.batches())
    first.find(target)
    source = source.settled(first)
    parts = source.parts()
    counts = list(dask.compute(*each_part(count, parts)))
    if sum(counts) <= (size := sample_size(len(first.names))):
        return None
    sizes, seeds = share_out(counts, size, rng), rng.integers(2**63, size=len(parts)).tolist()
    drawn = merge(dask.compute(*each_part(draw, parts, sizes, seeds)))
    # Each worker has had its own copy of what is known about the way that values are written.
    drawn.pieces = [replace(piece, conventions=first.conventions) for piece in drawn.pieces]
    return drawn


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Send Dask's work to the scheduler at this address, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "--scheduler needs Dask, which skrr's extra [dask] installs"
        ) from error
    with Client(address, timeout=_PATIENCE) as client:
        client.wait_for_workers(1, timeout=_PATIENCE)
        yield


def _convert(
    model: Model, roles: Roles, labelled: bool, code: Callable[..., Block], table: Table
) -> Block:
    targets = [table.find(name) for name in roles.targets]
    table = with_targets(table, targets, labelled)[0]
    weight = roles.weight_in(table)
    weights = None if weight is None else read_weights(table, table.find(weight))
    matched, X = match(model, table, model.needed())
    return matched.source_values(X), *code(read_targets(table, targets, labelled), weights)
