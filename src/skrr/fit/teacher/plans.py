"""Decide which columns the teacher gets: a shortlist, or many that each matter a little."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample, merge_repeats
from skrr.fit.teacher.class_rows import promote_rare_classes, unmerged
from skrr.fit.teacher.estimate import cross_validate
from skrr.fit.teacher.model import Teacher, fit_teacher
from skrr.fit.teacher.screening import Shortlist, screen
from skrr.fit.teacher.tuning import FINE_ROWS, MOST_OWN_SCALES, ROUGH_ROWS, Tuning, tune
from skrr.runtime.arrays import Floats

# Up to this many distinct rows, the small model imitates a teacher of them all.
_DENSE_ROWS, _MANY_GROUPS = 2000, 200
MOST_UNSCREENED, _LEAST_SCREENED_ROWS = 24, 10
# On fewer rows than these, screening can flatter itself, so it is cross-validated.
_TRUSTED_ROWS, _TRUSTED_ROWS_PER_COLUMN = 300, 4
# All columns are kept only if that cuts the cross-validated squared error by this share.
_WORTHWHILE_SHARE, _COLUMNS_PER_ROW = 0.1, 5
# All columns are a rival only if, on a few rows, they have this share of a shortlist's evidence.
_HOPEFUL_SHARE = 0.25
_LARGEST_SQUARE = 9.0


@dataclass(frozen=True)
class Plan:
    columns: Columns
    sample: Sample
    tuning: Tuning
    price: float = 0.0  # the log likelihood that choosing the columns may have won by luck
    crossed: Floats | None = None  # for each given row, a prediction made without it, or NaN

    def dense_rows(self) -> Sample:
        """Return the rows for the teacher: all if it can take them, or else a head."""
        whole = len(self.sample) <= _DENSE_ROWS or self._few_groups()
        return self.sample.take(slice(_DENSE_ROWS if whole else FINE_ROWS))

    def imitates(self, dense: Teacher) -> bool:
        """Tell whether the small model should learn from the dense one, and not from the rows."""
        # Where a few groups differ, more rows of the same ones would only teach their quirks.
        return len(self.sample) <= _DENSE_ROWS or (self._few_groups() and dense.groups_differ)

    def _few_groups(self) -> bool:
        groups = self.sample.groups
        return groups is not None and len(np.unique(groups)) < _MANY_GROUPS


def make_plans(
    columns: Columns, examples: Examples, classes: bool, tuning: Tuning, rng: np.random.Generator
) -> list[Plan]:
    """Return the plans that may beat the mean, the likeliest first. Targets are standardised."""
    unit = columns.to_unit(examples.X)

    def merged(kept: Floats) -> Sample:
        sample = merge_repeats(unit[:, kept], examples.y, examples.weights, rng, examples.groups)
        if classes and sample.inputs_recur:
            sample = unmerged(sample, examples.y, examples.weights, rng)
        return (
            promote_rare_classes(sample, rng) if classes and len(sample) > _DENSE_ROWS else sample
        )

    def plan(shortlist: Shortlist, crossed: Floats | None = None) -> Plan:
        kept = shortlist.kept
        sample = whole if len(kept) == len(columns) else merged(kept)
        return Plan(columns.subset(kept), sample, shortlist.tuning, shortlist.price, crossed)

    whole = merged(np.arange(len(columns)))
    if len(whole) + whole.replicates < 3:
        return []
    narrow = min(len(columns), examples.n_sources or len(columns)) <= MOST_UNSCREENED
    if (narrow and len(columns) <= MOST_OWN_SCALES) or len(whole) < _LEAST_SCREENED_ROWS:
        return [Plan(columns, whole, tuning)]
    if len(whole) < min(_TRUSTED_ROWS, _TRUSTED_ROWS_PER_COLUMN * len(columns)):
        choice, crossed = _cross_validated_choice(columns, whole, classes, tuning)
        shortlist = _by_length(columns, whole, classes, tuning)[choice]
        return [plan(shortlist, crossed[whole.members])] if shortlist.evidence > 0 else []

    few, alike = screen(columns, whole, classes, tuning).few, replace(tuning, looseness=0)
    rough = whole.take(slice(ROUGH_ROWS))
    shortlists, hope = [few], tune(columns, rough, alike).evidence
    if hope + 3 > _HOPEFUL_SHARE * few.evidence * len(rough) / min(len(whole), FINE_ROWS):
        evidence = hope if len(rough) == len(whole) else tune(columns, whole, alike).evidence
        shortlists.append(Shortlist(np.arange(len(columns)), alike, evidence))
    # Between near equals, such as one column and a hundred copies of it, the shorter list wins.
    shortlists.sort(key=lambda each: 2 * np.log(len(each.kept)) - each.evidence)
    return [plan(shortlist) for shortlist in shortlists if shortlist.evidence > 0]


def _by_length(columns: Columns, sample: Sample, classes: bool, tuning: Tuning) -> list[Shortlist]:
    """Return a few columns, then several for each row, then all."""
    found, alike = screen(columns, sample, classes, tuning), replace(tuning, looseness=0)
    every = Shortlist(np.arange(len(columns)), alike, tune(columns, sample, alike).evidence)
    # The evidence for a list of the best-looking columns says nothing, so it takes the others'.
    evidence = max(found.few.evidence, every.evidence)
    some = Shortlist(
        np.sort(found.by_own_effect[: _COLUMNS_PER_ROW * len(sample)]), alike, evidence
    )
    return [found.few, some, every]


def _cross_validated_choice(
    columns: Columns, sample: Sample, classes: bool, tuning: Tuning
) -> tuple[int, Floats]:
    """Screen again without each fold. Return the best kind of list, and its predictions."""

    def predict(known: Sample, unit: Floats) -> Floats:
        predictions = []
        for shortlist in _by_length(columns, known, classes, tuning):
            kept, listed = shortlist.kept, columns.subset(shortlist.kept)
            model = fit_teacher(listed, known.only_columns(kept), shortlist.tuning)
            predictions.append(model.predict(model.encode(unit[:, kept])))
        return np.stack(predictions, axis=1)

    crossed = cross_validate(sample, predict)
    # No list can predict an outlier or a class's only row, so such a row must not decide.
    squares = np.minimum((crossed - sample.targets[:, None]) ** 2, _LARGEST_SQUARE)
    errors = np.nansum(sample.weights[:, None, None] * squares, axis=(0, 2))
    choice = int(np.argmin(errors * [1, 1, 1 + _WORTHWHILE_SHARE]))
    return choice, crossed[:, choice]
