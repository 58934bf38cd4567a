"""Turn categories and missing values into finite columns, and write that into a model's encoding.

A missing number becomes its column's median, beside a flag. Common categories get an indicator
each. Where they are too many for that, a column holds each one's effect on the target. A logger's
code is held at the edge of the ordinary values, beside a flag. A date is joined by its cycles, and
a column that wraps is replaced by one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from skrr.data.prepared.cycles import Wave, helpful, wrapping
from skrr.data.prepared.examples import Examples
from skrr.data.prepared.levels import Unexplained, effects_of_levels, left_for_levels
from skrr.data.prepared.outliers import FarValues
from skrr.runtime.arrays import Array, Floats, Indices
from skrr.runtime.encoding import Cycle, Encoding
from skrr.runtime.formula import Formula
from skrr.runtime.model import Model
from skrr.runtime.schema import Schema

_FEW_LEVELS, _MOST_LEVELS, _MOST_INDICATORS = 12, 32, 56
_COMMON_SHARE = 0.05  # among many categories, one this common still gets an indicator
_JUDGED_ROWS, _JUDGED_COLUMNS = 20_000, 100  # bound the cost of choosing a date's cycles


@dataclass(frozen=True)
class _Made:
    """One finite column."""

    source: int
    missing: float
    table: Floats | None = None  # its value for each category, then for any other
    met_missing: bool = True
    met_unlisted: bool = True
    limits: tuple[float, float] = (-np.inf, np.inf)
    cycle: Cycle | None = None

    @property
    def n_numbers(self) -> int:
        return 7 + 2 * bool(self.cycle) if self.table is None else len(self.table) + 3


_Filled = tuple[_Made, Floats]  # a column, and its values in the training rows


@dataclass(frozen=True)
class Expansion:
    made: list[_Made]
    n_columns: int

    @cached_property
    def source(self) -> Indices:
        return np.array([column.source for column in self.made], dtype=np.intp)

    @property
    def n_numbers(self) -> Indices:
        """At most how many numbers a model stores to encode each finite column."""
        return np.array([own.n_numbers for own in self.made])

    @property
    def limits(self) -> Floats:
        """For each of the user's columns, the two ends beyond which a value is a code."""
        first = np.unique(self.source, return_index=True)
        limits = np.outer([-np.inf, np.inf], np.ones(self.n_columns))
        limits[:, first[0]] = np.reshape([self.made[at].limits for at in first[1]], (-1, 2)).T
        return limits

    @cached_property
    def is_tabled(self) -> Array:
        return np.array([own.table is not None for own in self.made], dtype=bool)

    def restore(self, model: Model) -> Model:
        """Turn a model of the finite columns into one of the user's."""
        importances, intervals = model.importances, model.intervals
        if importances is not None:
            importances = np.bincount(self.source, importances, minlength=self.n_columns)
        if intervals is not None and importances is not None:
            # A value that training never met lies off all clusters, by as much as it matters.
            shares = importances[self.source[intervals.space.source]]
            rim = intervals.anchors.max(axis=0) + intervals.radii.max()
            intervals = replace(
                intervals,
                space=self._compose(intervals.space, rim + np.sqrt(np.expm1(shares**0.5))),
                column_features=self._compose(intervals.column_features),
                sparseness=intervals.sparseness and self.restore_formula(intervals.sparseness),
            )
        return replace(
            model,
            formula=self.restore_formula(model.formula),
            importances=importances,
            intervals=intervals,
            n_columns=self.n_columns,
        )

    def restore_formula(self, formula: Formula) -> Formula:
        return replace(formula, encoding=self._compose(formula.encoding))

    def _compose(self, encoding: Encoding, strange: Floats | None = None) -> Encoding:
        """`strange` gives the coordinates of values that training never met."""
        if not len(encoding):
            return encoding
        made = [self.made[index] for index in encoding.source]
        low, high = np.reshape([column.limits for column in made], (-1, 2)).T
        encoding = replace(
            encoding, low=encoding.low.clip(low), high=encoding.high.clip(None, high)
        )
        missing = encoding.encode(np.array([[column.missing for column in made]]))[0]
        tables: list[Floats | None] = []
        for index, column in enumerate(made):
            if strange is not None and not column.met_missing:
                missing[index] = strange[index]
            if column.table is None:
                tables.append(None)
                continue
            table = encoding.subset(np.array([index])).encode(column.table[:, None])[:, 0]
            if strange is not None and not column.met_unlisted:
                table[-1] = strange[index]
            tables.append(table)
        plain = np.array([table is None for table in tables], dtype=bool)
        numbers = {
            name: np.where(plain, getattr(encoding, name), 0.0)
            for name in ("low", "high", "origin", "warp", "scale")
        }
        curves = tuple(
            curve if own else None for curve, own in zip(encoding.curves, plain, strict=True)
        )
        source = self.source[encoding.source]
        cycles = {at: column.cycle for at, column in enumerate(made) if column.cycle}
        return Encoding(
            source, **numbers, missing=missing, tables=tuple(tables), curves=curves, cycles=cycles
        )


def expand(
    examples: Examples,
    schema: Schema,
    supervised: bool,
    classes: bool,
    far: Sequence[FarValues] = (),
) -> tuple[Expansion, Examples]:
    """Return finite columns. They depend on the target only if `supervised`."""
    X, gaps = examples.X, np.isnan(examples.X)
    has_gaps = gaps.any(axis=0)
    medians = _medians(X, has_gaps)
    plain = [_Made(at, median, met_missing=False) for at, median in enumerate(medians.tolist())]
    dates = [at for at in schema.dates if supervised and at not in schema.periods]
    if not (has_gaps.any() or schema.categories or far or dates or schema.periods):
        return Expansion(plain, X.shape[1]), examples

    by_source: dict[int, list[_Filled]] = {at: [(own, X[:, at])] for at, own in enumerate(plain)}
    for at in np.flatnonzero(has_gaps).tolist():
        filled = _Made(at, medians[at]), np.where(gaps[:, at], medians[at], X[:, at])
        by_source[at] = [filled, (_Made(at, 1.0, np.zeros(1)), gaps[:, at])]
    for own in (own for own in far if own.column not in schema.periods):
        (made, values), *others = by_source[own.column]
        low, high = made.limits
        held = (own.edge, high) if own.nearest < own.edge else (low, own.edge)
        flag = (min(own.edge, own.nearest), max(own.edge, own.nearest))
        raw = np.where(gaps[:, own.column], medians[own.column], X[:, own.column])
        by_source[own.column] = [
            (replace(made, limits=held), values.clip(*held)),
            *others,
            (replace(made, limits=flag), raw.clip(*flag)),
        ]
    for at, period in schema.periods.items():
        (made, values), *others = by_source[at]
        by_source[at] = [*_from_waves(made, values, wrapping(values, period)), *others]
    unexplained = None
    if supervised and schema.categories:
        numeric = [own for at, own in by_source.items() if at not in schema.categories]
        unexplained = left_for_levels(examples, [each for _, each in chain(*numeric)], classes)
    room = _MOST_INDICATORS
    for at, levels in sorted(schema.categories.items(), key=lambda item: len(item[1])):
        most = _MOST_LEVELS if not supervised else int(np.clip(room, _FEW_LEVELS, _MOST_LEVELS))
        by_source[at] = _from_categories(examples, at, len(levels), most, unexplained)
        room -= len(by_source[at])
    for at in dates:
        made, values = by_source[at][0]
        known = [own for _, own in chain(*by_source.values())]
        by_source[at] += _from_waves(made, values, _calendar(examples, values, known, classes))
    columns = list(chain(*by_source.values()))
    finite = np.array([values for _, values in columns], dtype=X.dtype).T
    expansion = Expansion([made for made, _ in columns], X.shape[1])
    return expansion, replace(examples, X=finite)


def _calendar(examples: Examples, dates: Floats, others: list[Floats], classes: bool) -> list[Wave]:
    """Return the cycles that add to what a parabola in each of the other columns explains."""
    rows = np.random.default_rng(0).permutation(np.argsort(dates, kind="stable"))[:_JUDGED_ROWS]
    lines = [own[rows].astype(np.float64) for own in (dates, *others[:_JUDGED_COLUMNS])]
    squares = [((own - own.mean()) / (np.ptp(own) or 1)) ** 2 for own in lines]
    left = left_for_levels(examples.take(rows), lines + squares, classes)
    return helpful(lines[0], left.residuals * np.sqrt(left.weights)[:, None])


def _from_waves(plain: _Made, values: Floats, waves: list[Wave]) -> list[_Filled]:
    filled = []
    for cycle, limits in waves:
        missing = float(cycle.of(np.array([plain.missing]))[0])
        made = replace(plain, missing=missing, limits=limits, cycle=cycle)
        filled.append((made, cycle.of(values).clip(*limits)))
    return filled


def _medians(X: Floats, has_gaps: Array) -> Floats:
    """Return each column's median. Where nothing is missing, a sample's is good enough."""
    medians = np.median(X[:: max(1, len(X) // 20_000)], axis=0).astype(np.float64)
    for at in np.flatnonzero(has_gaps):
        present = X[~np.isnan(X[:, at]), at]
        medians[at] = np.median(present) if len(present) else 0
    return medians


def _from_categories(
    examples: Examples, source: int, n_levels: int, most: int, unexplained: Unexplained | None
) -> list[_Filled]:
    # After the listed categories come the unlisted ones, as one, and then the missing value.
    column = examples.X[:, source]
    codes = np.where(np.isnan(column), n_levels + 1, np.where(column < 0, n_levels, column))
    codes = codes.astype(np.intp)
    shares = np.bincount(codes, examples.weights, n_levels + 2) / examples.weights.sum()
    common = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    effects = crossed = np.zeros((n_levels + 2, 0))
    if unexplained is not None:
        effects, crossed = effects_of_levels(unexplained, codes, n_levels + 2)
    many = len(common) > most and unexplained is not None
    shown = common[shares[common] >= _COMMON_SHARE] if many else common[:most]
    if len(common) == 2:
        shown = shown[:1]

    # A value that training never met is taken for the most ordinary of the common ones.
    usual = common[shares[common] >= shares.max() / 4]
    ordinary = usual[np.argmin(np.sum(effects[usual] ** 2, axis=1))]
    known = np.where((shares > 0) | many, np.arange(n_levels + 2), ordinary)
    tables = [(known == level).astype(np.float64) for level in np.sort(shown)]
    values = [table[codes] for table in tables]
    if many:
        tables, values = [*tables, *effects.T], [*values, *crossed.T]
    return [
        (_Made(source, table[-1], table[:-1], shares[-1] > 0, shares[-2] > 0), own)
        for own, table in zip(values, tables, strict=True)
    ]
