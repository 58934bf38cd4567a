"""Decide which columns the teacher gets: a shortlist, or many that each matter a little."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.dependence import differ_within, find_clusters, serial_blocks
from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.data.prepared.table import Prepared
from skrr.fit.teacher.class_rows import promote_rare_classes, unmerged
from skrr.fit.teacher.estimate import cross_validate
from skrr.fit.teacher.model import Teacher, fit_teacher
from skrr.fit.teacher.newton import FINE_ROWS, ROUGH_ROWS
from skrr.fit.teacher.screening import Shortlist, screen
from skrr.fit.teacher.tuning import MOST_OWN_SCALES, Tuning, tune
from skrr.runtime.arrays import Floats, Indices

# A teacher takes up to so many distinct rows, in about a second. Beyond, it sees only a head.
_TAUGHT_ROWS, _MANY_GROUPS = 2000, 200
_MOST_UNSCREENED, _LEAST_SCREENED_ROWS = 24, 10
# On fewer rows than these, screening can flatter itself, so it is cross-validated.
_TRUSTED_ROWS, _TRUSTED_ROWS_PER_COLUMN = 300, 4
# All columns are kept only if that cuts the cross-validated squared error by this share.
_WORTHWHILE_SHARE, _COLUMNS_PER_ROW = 0.1, 5
# All columns are a rival only if, on a few rows, they have this share of a shortlist's evidence.
_HOPEFUL_SHARE = 0.25
_LARGEST_SQUARE = 9.0  # three standard deviations
_LEAST_GROUPED_CLUSTERS = 10  # fewer are regions that new rows will fall in too


@dataclass(frozen=True)
class Plan:
    columns: Columns
    sample: Sample
    tuning: Tuning
    price: float = 0.0  # the log likelihood that choosing the columns may have won by luck
    crossed: Floats | None = None  # for each given row, a prediction made without it, or NaN

    def taught_rows(self) -> Sample:
        """Return the rows for the teacher: all if it can take them, or else a head."""
        whole = len(self.sample) <= _TAUGHT_ROWS or self._few_groups()
        return self.sample.take(slice(_TAUGHT_ROWS if whole else FINE_ROWS))

    def is_covered_by(self, teacher: Teacher) -> bool:
        """Tell whether the teacher knows all that the rows can teach."""
        # Where a few groups differ, more rows of the same ones would only teach their quirks.
        return len(self.sample) <= _TAUGHT_ROWS or (self._few_groups() and teacher.groups_differ)

    def _few_groups(self) -> bool:
        groups = self.sample.groups
        return groups is not None and len(np.unique(groups)) < _MANY_GROUPS


def make_plans(
    table: Prepared,
    targets: Floats,
    amounts: Floats,
    classes: bool,
    tuning: Tuning,
    rng: np.random.Generator,
) -> list[Plan]:
    """Return the plans that may beat the mean, the likeliest first. Targets are standardised."""
    columns, examples = table.columns, table.examples
    given = Sample.of(
        columns.to_unit(examples.X), targets, amounts, examples.weights, examples.groups
    )
    given, copies = _with_dependence(given, table, rng)

    def merged(kept: Indices) -> Sample:
        sample = given.only_columns(kept).merged(rng, copies)
        if classes and sample.inputs_recur:
            sample = unmerged(sample, given, rng)
        many = classes and len(sample) > _TAUGHT_ROWS
        return promote_rare_classes(sample, rng) if many else sample

    def plan(shortlist: Shortlist, crossed: Floats | None = None) -> Plan:
        kept = shortlist.kept
        sample = whole if len(kept) == len(columns) else merged(kept)
        chosen = replace(shortlist.tuning, trend=tuning.trend and crossed is None)
        return Plan(columns.subset(kept), sample, chosen, shortlist.price, crossed)

    whole = merged(np.arange(len(columns)))
    if len(whole) + whole.replicates < 3:
        return []
    narrow = min(len(columns), table.given.X.shape[1]) <= _MOST_UNSCREENED
    if (narrow and len(columns) <= MOST_OWN_SCALES) or len(whole) < _LEAST_SCREENED_ROWS:
        return [Plan(columns, whole, tuning)]
    plain = replace(tuning, trend=False)
    trusted = min(_TRUSTED_ROWS, _TRUSTED_ROWS_PER_COLUMN * len(columns))
    if len(whole) < trusted and not whole.inputs_recur:
        choice, crossed = _cross_validated_choice(columns, whole, classes, plain)
        shortlist = _by_length(columns, whole, classes, plain)[choice]
        return [plan(shortlist, crossed[whole.members])] if shortlist.evidence > 0 else []

    few, alike = screen(columns, whole, classes, plain).few, replace(plain, looseness=0)
    rough = whole.take(slice(ROUGH_ROWS))
    shortlists, hope = [few], tune(columns, rough, alike).evidence
    if hope + 3 > _HOPEFUL_SHARE * few.evidence * len(rough) / min(len(whole), FINE_ROWS):
        evidence = hope if len(rough) == len(whole) else tune(columns, whole, alike).evidence
        shortlists.append(Shortlist(np.arange(len(columns)), alike, evidence))
    # Between near equals, such as one column and a hundred copies of it, the shorter list wins.
    shortlists.sort(key=lambda each: 2 * np.log(len(each.kept)) - each.evidence)
    return [plan(shortlist) for shortlist in shortlists if shortlist.evidence > 0]


def _with_dependence(
    given: Sample, table: Prepared, rng: np.random.Generator
) -> tuple[Sample, Indices | None]:
    """Return the rows with any groups that they show, and the clusters of near-copies to merge."""
    groups, copies = given.groups, find_clusters(given.unit, rng)
    if copies is not None and differ_within(copies, given.unit, given.targets):
        many = groups is None and copies.max() >= _LEAST_GROUPED_CLUSTERS
        groups, copies = copies if many else groups, None
    if groups is None and copies is None:
        sources = table.expansion.source[table.columns.source]
        dated = np.flatnonzero(np.isin(sources, list(table.schema.dates)))
        groups = serial_blocks(given.unit, given.targets, dated)
    return replace(given, groups=groups), copies


def _by_length(columns: Columns, sample: Sample, classes: bool, tuning: Tuning) -> list[Shortlist]:
    """Return a few columns, then several for each row, then all."""
    found, alike = screen(columns, sample, classes, tuning), replace(tuning, looseness=0)
    every = Shortlist(np.arange(len(columns)), alike, tune(columns, sample, alike).evidence)
    # The evidence for a list of the best-looking columns says nothing, so it takes the others'.
    evidence = max(found.few.evidence, every.evidence)
    leading = np.sort(found.by_own_effect[: _COLUMNS_PER_ROW * len(sample)])
    return [found.few, Shortlist(leading, alike, evidence), every]


def _cross_validated_choice(
    columns: Columns, sample: Sample, classes: bool, tuning: Tuning
) -> tuple[int, Floats]:
    """Screen again without each fold. Return the best kind of list, and its predictions."""

    def predict(known: Sample, unit: Floats) -> Floats:
        if not np.ptp(known.targets, axis=0).any():  # the fold holds all of a rare class
            return np.tile(known.targets[0], (len(unit), 3, 1))
        predictions = []
        for shortlist in _by_length(columns, known, classes, tuning):
            kept = shortlist.kept
            teacher = fit_teacher(columns.subset(kept), known.only_columns(kept), shortlist.tuning)
            predictions.append(teacher.predict(unit[:, kept]))
        return np.stack(predictions, axis=1)

    crossed = cross_validate(sample, predict)
    # No list can predict an outlier or a class's only row, so such a row must not decide.
    squares = np.minimum((crossed - sample.targets[:, None]) ** 2, _LARGEST_SQUARE)
    errors = np.nansum(sample.weights[:, None, None] * squares, axis=(0, 2))
    choice = int(np.argmin(errors * [1, 1, 1 + _WORTHWHILE_SHARE]))
    return choice, crossed[:, choice]
