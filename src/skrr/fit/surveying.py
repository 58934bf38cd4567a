"""One pass over all the rows of a sampled table, for their number, ranges and typos."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.outliers import gap_above, share_a_column
from skrr.data.prepared.table import Prepared
from skrr.data.rows.blocks import Block, BlockFunction, Rows, join_up
from skrr.fit.writing import Fit
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.model import Model

_TAIL = 300  # the sample's largest errors, from which their tail is judged
_MOST_KEPT = 32  # surprising rows of one block, of which the inputs are kept
_LEAST_RATIO = 1.8  # of a typo's error to the next


@dataclass(frozen=True)
class Stream:
    """All the rows. `rows` takes the columns to read, a function of (X, y, weights), a device."""

    rows: Callable[[Indices, BlockFunction, str], Rows]
    device: str
    settled: bool = False  # the sample already holds the rows that it had missed


@dataclass(frozen=True)
class Survey:
    """What one pass has found. A row is surprising if its error exceeds all in the sample."""

    model: Model
    count: int
    ranges: Floats
    gaps: Indices
    fence: float = np.inf  # beyond which an error is a typo's
    typos: Indices | None = None
    surprising: Examples | None = None

    def missed(self, given: Examples) -> Examples | None:
        """Return the rows beyond the fence, if some column shows them to be an effect."""
        if self.surprising is None:
            return None
        X = np.vstack([self.surprising.X, given.X])
        return self.surprising if share_a_column(X, np.arange(len(self.surprising))) else None

    def believes(self, values: Floats, source: Indices, y: Floats) -> Floats:
        """Tell for each row of the `source` columns whether its error is within the fence."""
        return _error_sizes(self.model, _spread(values, source, self.model), y) <= self.fence

    def counted(self, fit: Fit) -> Fit:
        """Tell a fit of all the rows, their ranges and their typos."""

        def told(model: Model) -> Model:
            ranges = {at: tuple(self.ranges[:, at].tolist()) for at in model.ranges or ()}
            gaps = tuple(np.intersect1d(self.gaps, model.needed()).tolist())
            rows = self.count if model is fit.model else model.n_rows
            return replace(
                model, n_rows=rows, ranges=ranges, schema=replace(model.schema, gaps=gaps)
            )

        return replace(fit.map(told), typos=fit.typos[:0] if self.typos is None else self.typos)


def survey(fit: Fit, table: Prepared, stream: Stream) -> Survey:
    """Count the rows, widen the ranges, and find errors that stand apart from the sample's."""
    model, given = fit.model, table.given
    sampled = np.sort(_error_sizes(model, given.X, given.y))[-_TAIL:]
    # Half a range beyond its end, a column that has a code has no ordinary value.
    reach = np.where(np.isfinite(table.expansion.limits), 1, 10) * np.array([[-1], [1]])
    believed = table.ranges + reach * (table.ranges[1] / 2 - table.ranges[0] / 2)
    believed[
        :,
        (table.ranges[0] == table.ranges[1])
        | np.isin(np.arange(believed.shape[1]), list(table.schema.categories)),
    ] = [[-np.inf], [np.inf]]
    usual = np.array([given.y.min(axis=0), given.y.max(axis=0)])
    usual += np.outer([-0.25, 0.25], usual[1] - usual[0]).astype(usual.dtype)
    look = partial(_look, model, float(sampled[-1]), believed, usual)
    filled = np.flatnonzero(~np.isnan(given.X).all(axis=0))
    source = np.setdiff1d(filled, table.schema.identifiers).astype(np.intp)
    rows = stream.rows(source, lambda values, *rest: (_spread(values, source, model), *rest), "cpu")
    tallies, ends, gaps, codes, places, sizes, kept, X, y = rows.sum(look, join_up)

    counts, weighed, n_codes, n_found = tallies.astype(np.intp).T
    codes = codes.astype(np.intp) + np.repeat(counts.cumsum() - counts, n_codes)
    places = places.astype(np.intp) + np.repeat(counts.cumsum() - counts, n_found)
    fence = gap_above(np.append(sampled, sizes), len(sizes), _LEAST_RATIO)
    ranges = np.array(
        [np.fmin.reduce([table.ranges[0], *ends]), np.fmax.reduce([table.ranges[1], *ends])]
    )
    ranges[0, list(table.schema.categories)] = 0
    beyond, typos = sizes[kept > 0] > fence, places[sizes > fence]
    surprising = Examples(X, y, np.full(len(X), given.weights.mean()), places[kept > 0])
    return Survey(
        model,
        count=int(weighed.sum()) - len(typos),
        ranges=ranges,
        gaps=np.flatnonzero(gaps.any(axis=0)),
        fence=fence,
        typos=np.union1d(typos, codes),
        surprising=None if stream.settled else surprising.take(np.flatnonzero(beyond)),
    )


def _spread(values: Floats, source: Indices, model: Model) -> Floats:
    """Put some columns in their places in the whole table."""
    if len(source) == model.n_columns:
        return values
    X = np.full((len(values), model.n_columns), np.nan)
    X[:, source] = values
    return X


def _look(
    model: Model,
    largest: float,
    believed: Floats,
    usual: Floats,
    X: Floats,
    y: Floats,
    weights: Floats,
) -> Block:
    sizes = _error_sizes(model, X, y) * (weights > 0)
    places = np.flatnonzero(sizes > largest)
    kept = np.argsort(np.argsort(-sizes[places])) < _MOST_KEPT
    sound = X if weights.all() else X[weights > 0]
    ends = np.array([np.fmin.reduce(sound, initial=np.inf), np.fmax.reduce(sound, initial=-np.inf)])
    # As in the sample, a far value is true if its target is far out as well.
    codes = np.flatnonzero(((believed[0] > X) | (believed[1] < X)).any(axis=1))
    codes = codes[((y[codes] >= usual[0]) & (y[codes] <= usual[1])).all(axis=1)]
    return (
        np.array([[len(X), len(sound), len(codes), len(places)]]),
        np.where((ends >= believed[0]) & (ends <= believed[1]), ends, np.nan),
        np.isnan(sound.sum(axis=0, keepdims=True)),
        *(codes, places, sizes[places], kept, X[places[kept]], y[places[kept]]),
    )


def _error_sizes(model: Model, X: Floats, y: Floats) -> Floats:
    """Return each row's largest error, in proportion to its noise. A label is never a typo."""
    if model.intervals is None:
        return np.zeros(len(X))
    eta, intervals = model.formula.of_table(X), model.intervals
    errors = np.abs(y - model.formula.link(eta))
    if intervals.growth is not None:
        errors = errors * np.exp(intervals.growth[0] * (intervals.growth[1] - eta))
    return (errors / np.where(intervals.far_error > 0, intervals.far_error, np.inf)).max(axis=1)
