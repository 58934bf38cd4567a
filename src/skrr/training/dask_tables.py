"""Dask's arrays and data frames, to fit on, to predict for and to score on."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from skrr.data.rows.blocks import Block, Rows
from skrr.data.rows.cluster import ClusterRows, each_part
from skrr.data.rows.sampling import draw, first_of_each, sample_size, share_out
from skrr.runtime.inputs import as_table, take_rows
from skrr.runtime.model import Model
from skrr.training.large import Coder, is_dask

_Batch = tuple[Any, ...]  # X, y, weights and groups; the last two may be None
_BATCH_ROWS = 2**15


class DaskTable:
    """Counts the partitions' rows and draws a sample, each in one pass."""

    def __init__(self, given: _Batch, classes: bool, rng: np.random.Generator) -> None:
        X = given[0]
        if X.ndim != 2 or given[1] is None:
            raise ValueError("a Dask fit needs a two-dimensional X, and y")
        self._parts, self._counts = _side_by_side(*given)
        shares = share_out(
            self._counts, sample_size(len(X.columns) if hasattr(X, "columns") else X.shape[1]), rng
        )
        self.is_sampled = sum(shares) < sum(self._counts)
        seeds = rng.integers(2**63, size=len(shares)).tolist()
        found = dask.compute(
            *each_part(partial(_draw, classes=classes), self._parts, shares, seeds)
        )
        sample, firsts = (_join(each) for each in zip(*found, strict=True))
        if classes:
            absent = first_of_each(_labels(firsts[1]), _labels(sample[1]))
            sample = _join([sample, _take(firsts, absent)])
        self.sample = sample

    def converter(self, model: Model, code: Coder) -> Callable[[_Batch], Block]:
        return lambda batch: (model.source_values(batch[0]), *code(batch[1], batch[2]))

    def rows(self, prepare: Callable[[Any], Block], device: str) -> Rows:
        return ClusterRows(self._parts, _batches, prepare, device)


def lazily(predict: Callable[[Any], Any], X: Any) -> Any:
    """Return a Dask array of the predictions for each partition, without computing any."""
    if hasattr(X, "map_partitions"):
        empty = predict(X._meta)
        parts = each_part(predict, _partitions(X))
        shape = (np.nan, *empty.shape[1:])
        return da.concatenate([da.from_delayed(part, shape, meta=empty) for part in parts])
    X = _by_rows(X)
    empty = predict(np.empty((0, *X.shape[1:]), X.dtype))
    axes = dict(zip("kl", empty.shape[1:], strict=False))
    return da.blockwise(
        predict, "i" + "".join(axes), X, "ij", new_axes=axes, concatenate=True, meta=empty
    )


def beside_predictions(predict: Callable[[Any], Any], X: Any, *others: Any) -> _Batch:
    """Return the predictions for X, and what comes with it, from one computation."""

    def of_part(part: _Batch) -> _Batch:
        _check(part)
        return predict(part[0]), *part[1:]

    return _join(dask.compute(*each_part(of_part, _side_by_side(X, *others)[0])))


def _side_by_side(X: Any, *others: Any) -> tuple[list[_Batch], list[int]]:
    """Return each partition of X with the same rows of the others, and its number of rows."""
    parts = _partitions(X)
    counts = _counts(X, parts)
    return list(zip(parts, *(_aligned(other, counts) for other in others), strict=True)), counts


def _aligned(other: Any, counts: list[int]) -> list[Any]:
    """Return what comes with X, cut into partitions of these lengths."""
    if other is None or np.isscalar(other):
        return [other] * len(counts)
    if not is_dask(other):
        other = da.from_array(as_table(np.asarray(other)), chunks=-1)
    parts = _partitions(other)
    if _known_counts(other) is None and len(parts) == len(counts):
        return parts  # `_check` compares their lengths once they are computed
    own = _counts(other, parts)
    if sum(own) != sum(counts):
        raise ValueError(f"X has {sum(counts)} rows, but what comes with it has {sum(own)}")
    if own == counts:
        return parts
    # Dask's own ways to cut a frame anew would optimise it apart from X.
    ends, cut = np.cumsum(own), []
    for start, stop in pairwise(accumulate(counts, initial=0)):
        first, last = np.searchsorted(ends, [start, stop]).tolist()
        pieces = [
            dask.delayed(take_rows)(parts[at], slice(max(start - begin, 0), stop - begin))
            for at, begin in enumerate((ends - own)[first : last + 1].tolist(), first)
        ]
        cut.append(dask.delayed(_concatenate)(pieces))
    return cut


def _known_counts(collection: Any) -> list[int] | None:
    is_known = isinstance(collection, da.Array) and not np.isnan(collection.shape[0])
    return list(collection.chunks[0]) if is_known else None


def _counts(collection: Any, parts: list[Any]) -> list[int]:
    return _known_counts(collection) or list(dask.compute(*each_part(len, parts)))


def _by_rows(collection: Any) -> Any:
    is_matrix = isinstance(collection, da.Array) and collection.ndim == 2
    return collection.rechunk({1: -1}) if is_matrix else collection


def _partitions(collection: Any) -> list[Any]:
    # Optimised one by one, X and y would share no task. Each would get a shuffle of its own, with
    # its own order of rows, and its own grouping of Parquet files into partitions.
    delayed = _by_rows(collection).to_delayed(optimize_graph=False)
    return list(delayed.ravel() if isinstance(delayed, np.ndarray) else delayed)


def _check(batch: _Batch) -> None:
    if any(np.ndim(each) and len(each) != len(batch[0]) for each in batch):
        raise ValueError("y, sample_weight and groups must be partitioned at the same rows as X")


def _take(batch: _Batch, rows: Any) -> _Batch:
    return tuple(take_rows(each, rows) if np.ndim(each) else each for each in batch)


def _batches(part: _Batch) -> list[_Batch]:
    return [_take(part, slice(at, at + _BATCH_ROWS)) for at in range(0, len(part[0]), _BATCH_ROWS)]


def _labels(y: Any) -> Any:
    labels = np.asarray(y).ravel()
    return labels.astype(str) if labels.dtype == object else labels


def _draw(part: _Batch, size: int, seed: int, classes: bool) -> tuple[_Batch, _Batch]:
    """Return a sample of a partition, and a row of each of its classes."""
    _check(part)
    firsts = first_of_each(_labels(part[1])) if classes else np.arange(0)
    return _take(part, draw(len(part[0]), size, seed)), _take(part, firsts)


def _join(batches: Any) -> _Batch:
    return tuple(_concatenate(pieces) for pieces in zip(*batches, strict=True))


def _concatenate(pieces: tuple[Any, ...]) -> Any:
    if not hasattr(pieces[0], "iloc"):
        return np.concatenate(pieces) if np.ndim(pieces[0]) else pieces[0]
    # This one keeps a column categorical when the partitions list different categories.
    from dask.dataframe.dispatch import concat

    return concat(list(pieces), ignore_index=True)
