"""The table as every search sees it: ranks, in an order that depends on the values alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skrr.data.prepared.ranges import varies
from skrr.data.prepared.repeats import mix
from skrr.data.rows.engine import current_engine
from skrr.runtime.arrays import Floats, Indices

_CHUNK_CELLS = 2**20
_MOST_LEVELS = 5  # so few values may be codes, whose order means nothing
_TARGET_WAVES = 3  # wave k counts 1 / k^2 in the kernel, so the rest would add little
# A rare value is not scaled up further than this allows, or its few rows would rule the kernel.
_LEAST_SPREAD = 0.4


@dataclass(frozen=True)
class Ranked:
    """The columns that vary, less exact copies. Arrays are columns by rows, in single precision."""

    source: Indices  # each column's place in the table
    original: Indices  # for each of the table's columns, itself or what it copies; -1 if constant
    positions: Floats  # mid-ranks, from 0 to 1
    waves: Floats  # two arrays: a monotonic function of the ranks, and a U-shaped one
    few_levels: Floats  # true where a column has so few values that their order may mean nothing
    target: Floats  # rows by features, whose inner products say how alike two targets are

    @property
    def width(self) -> int:
        return len(self.source)


def rank_table(X: Any, y: Floats, classes: bool) -> Ranked:
    """Rank a dense or sparse table. Classes are numbered from 0; quantities may be several."""
    ranks, levels = _rank_columns(X)
    target_ranks = y[None] if classes else _mid_ranks(np.atleast_2d(y.T))[0]
    rows, column_keys = _canonical_order(ranks, target_ranks[0])
    varying = np.flatnonzero(levels > 1)
    _, first, group = np.unique(column_keys[varying], return_index=True, return_inverse=True)
    source, original = varying[first], np.full(len(ranks), -1)
    original[varying] = source[group]

    positions = _to_positions(ranks[source].take(rows, axis=1))
    features = _class_features if classes else _value_features
    target = np.hstack([features(each[rows]) for each in target_ranks])
    target -= target.mean(axis=0)
    target /= np.sqrt(np.mean(np.sum(target**2, axis=1))) or 1
    few_levels = (levels[source] > 2) & (levels[source] <= _MOST_LEVELS)
    return Ranked(
        source, original, positions, to_waves(positions), few_levels, target.astype(np.float32)
    )


def to_waves(positions: Floats, count: int = 2) -> Floats:
    """Return the first cosine waves of the ranks, standardised, and orthogonal to the first.

    They are the leading eigenfunctions of the absolute difference between ranks, so their inner
    products measure much what the L1 distance does, at the speed of a matrix product.
    """
    waves = np.empty((count, *positions.shape), np.float32)
    first = np.cos(np.float32(np.pi) * positions, out=waves[0])
    for index in range(1, count):  # Chebyshev's recurrence
        waves[index] = 2 * first * waves[index - 1] - (waves[index - 2] if index > 1 else 1)
    waves -= waves.mean(axis=2, keepdims=True)
    waves[1:] -= first * (np.vecdot(first, waves[1:]) / np.vecdot(first, first))[:, :, None]
    spreads = np.sqrt(np.vecdot(waves, waves) / positions.shape[1])
    waves /= np.maximum(spreads, _LEAST_SPREAD)[:, :, None]
    return waves


def _rank_columns(X: Any) -> tuple[Indices, Indices]:
    """Return twice the mid-ranks, as columns by rows, and each column's number of values."""
    n, width = X.shape
    ranks, levels = np.empty((width, n), np.int32), np.empty(width, np.intp)
    step = max(1, _CHUNK_CELLS // n)

    def rank_from(start: int) -> None:
        part = slice(start, start + step)
        chunk = X[:, part].toarray() if sparse.issparse(X) else X[:, part]
        ranks[part], levels[part] = _mid_ranks(np.ascontiguousarray(chunk.T))
        constant = start + np.flatnonzero(~varies(chunk))
        ranks[constant], levels[constant] = n - 1, 1

    current_engine().threads.each(rank_from, range(0, width, step))
    return ranks, levels


def _mid_ranks(values: Floats) -> tuple[Indices, Indices]:
    """Return twice the mid-ranks of each row, as integers to hash, and its number of values."""
    order = np.argsort(values, axis=1)
    ordered, n = np.take_along_axis(values, order, axis=1), values.shape[1]
    starts = np.ones(values.shape, dtype=bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=starts.size)
    ranks: Indices = np.empty(values.shape, np.intp)
    doubled = np.repeat(2 * (first % n) + lengths - 1, lengths).reshape(values.shape)
    np.put_along_axis(ranks, order, doubled, axis=1)
    return ranks, np.count_nonzero(starts, axis=1)


def _to_positions(doubled_ranks: Indices) -> Floats:
    return (doubled_ranks + 1).astype(np.float32) / np.float32(2 * doubled_ranks.shape[-1])


def _canonical_order(ranks: Indices, groups: Indices) -> tuple[Indices, Floats]:
    """Return an order of the rows, and a key for each column that only its copies share.

    A search amplifies rounding, and many rows are paired only within blocks. Sorting by hashes
    of the content shuffles the rows, and leaves no trace of how rows, columns or classes were
    ordered. Sums of 64-bit integers are exact, whatever their order.
    """
    width, n = ranks.shape
    codes = np.random.default_rng(0).integers(2**64, size=2 * n, dtype=np.uint64)
    step = max(1, _CHUNK_CELLS // n)
    parts = [slice(start, start + step) for start in range(0, width, step)]

    def hash_rows(column_keys: Floats) -> Floats:
        keys = mix(sum(column_keys[part] @ codes[ranks[part]] for part in parts))
        by_group = np.zeros(groups.max() + 1, np.uint64)
        np.add.at(by_group, groups, keys)
        return mix(keys + mix(by_group)[groups])

    def hash_columns(row_keys: Floats) -> Floats:
        return mix(np.concatenate([codes[ranks[part]] @ row_keys for part in parts]))

    # Rows with the same values in different columns are told apart once the columns are.
    rows = np.argsort(hash_rows(hash_columns(hash_rows(np.ones(width, np.uint64)))), kind="stable")
    place_keys = np.empty(n, np.uint64)
    place_keys[rows] = mix(codes[:n])
    return rows, hash_columns(place_keys)


def _class_features(labels: Indices) -> Floats:
    """Centred, their inner products are the weights that tr(S_B) gives the kernel's entries."""
    _, first, counts = np.unique(labels, return_index=True, return_counts=True)
    by_appearance = np.argsort(first)
    return (labels[:, None] == by_appearance) / np.sqrt(counts[by_appearance])


def _value_features(doubled_ranks: Indices) -> Floats:
    """A smooth kernel on the target's ranks takes the place of classes."""
    frequencies = np.arange(1, _TARGET_WAVES + 1)
    return np.cos(np.pi * np.outer(_to_positions(doubled_ranks), frequencies)) / frequencies
