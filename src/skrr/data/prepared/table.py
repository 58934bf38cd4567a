"""The prepared table, which every stage of a fit shares."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.expansion import Expansion, expand
from skrr.data.prepared.outliers import far_values
from skrr.data.prepared.ranges import Columns, find_columns
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.model import Model
from skrr.runtime.schema import Schema

# So few far values could teach nothing. More get a flag, from which their mean target is learned.
_MOST_SLIPS = 2
# Rows with a code lack a value, so they are noisier than the rest. While they are few, they are
# given little weight, lest they blur the others.
_RARE_CODE_SHARE, _CODE_WEIGHT = 0.1, 0.05
# Fewer different whole numbers may well be set points, with fractions to come between them.
_LEAST_WHOLE_LEVELS = 12


@dataclass(frozen=True)
class Prepared:
    given: Examples  # the sound rows, in the user's columns
    examples: Examples  # the same rows in finite columns, ...
    columns: Columns  # ... of which these vary
    expansion: Expansion
    schema: Schema
    ranges: Floats  # (2, the user's columns)
    suspects: Indices  # the user's rows that hold a slip or a code

    def restore(self, model: Model) -> Model:
        """Turn a model of the finite columns into one of the user's."""
        model = self.expansion.restore(model)
        needed = model.needed(model.intervals is not None).tolist()
        ranges = {at: tuple(self.ranges[:, at].tolist()) for at in model.needed().tolist()}
        return replace(model, schema=self.schema.only(set(needed)), ranges=ranges)


def prepare(given: Examples, schema: Schema, classes: bool) -> Prepared:
    """Leave out slips, flag codes, and turn categories and gaps into finite columns."""
    numeric = np.setdiff1d(np.arange(given.X.shape[1]), [*schema.categories, *schema.identifiers])
    far = far_values(given.X, given.y[:, : 0 if classes else None], numeric)
    weights = given.weights.copy()
    rare = [own.rows for own in far if len(own.rows) <= max(1, _RARE_CODE_SHARE * len(given))]
    for rows in rare:
        weights[rows] = given.weights[rows] * _CODE_WEIGHT * (len(rows) > _MOST_SLIPS)
    # In a wide table, most rows may hold some far value.
    if np.mean(weights != given.weights) > 2 * _RARE_CODE_SHARE:
        weights, rare = given.weights, []
    suspects = given.rows[weights != given.weights]
    kept = replace(given, weights=weights).without(np.flatnonzero(weights == 0))
    flagged = [own for own in far if weights[own.rows].any()]
    table = as_given(kept, schema, *expand(kept, schema, True, classes, flagged))
    return replace(table, given=given.without(np.flatnonzero(weights == 0)), suspects=suspects)


def as_given(given: Examples, schema: Schema, expansion: Expansion, finite: Examples) -> Prepared:
    """Return a table in which no row is in doubt."""
    ranges = np.nan_to_num([np.fmin.reduce(given.X), np.fmax.reduce(given.X)]).astype(np.float64)
    ranges = ranges.clip(*expansion.limits)
    ranges[0, list(schema.categories)] = 0  # -1 stands for any that is not listed
    gaps = tuple(np.flatnonzero(np.isnan(given.X.min(axis=0))).tolist())
    columns = find_columns(finite.X)
    many = expansion.source[columns.source[columns.levels >= _LEAST_WHOLE_LEVELS]]
    whole = ~(np.rint(given.X) < given.X).any(axis=0) & ~(np.rint(given.X) > given.X).any(axis=0)
    counts = np.setdiff1d(np.intersect1d(many, np.flatnonzero(whole)), list(schema.dates))
    schema = replace(schema, gaps=gaps, whole=tuple(counts.astype(np.intp).tolist()))
    return Prepared(given, finite, columns, expansion, schema, ranges, given.rows[:0])
