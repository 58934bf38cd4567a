"""Shortlist the columns of a wide table.

Class separability proposes columns, those that matter only together included. The teacher
then drops each doubtful one that does not earn its place, and takes in any that would.
"""

from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.class_rows import labels_of
from skrr.fit.teacher.gains import residual_gains
from skrr.fit.teacher.likelihood import Likelihood
from skrr.fit.teacher.newton import FINE_ROWS, Tuned, evaluate
from skrr.fit.teacher.prior import Prior
from skrr.fit.teacher.tuning import MOST_OWN_SCALES, Tuning, is_wide, tune
from skrr.papers.separability.backward import eliminate
from skrr.papers.separability.marginal import best_wave_scores
from skrr.papers.separability.ranks import Ranked, rank_table
from skrr.runtime.arrays import Floats, Indices

_SEARCHED_ROWS, _SCORED_CELLS = 2000, 10**7
_LEAST_PROPOSED, _MOST_PROPOSED, _ROWS_PER_COLUMN = 3, 20, 12
_MOST_ROUNDS, _MOST_ADDED, _MOST_TRIED_AT_ONCE = 4, 10, 40
# A test on the residuals shows about this share of what tuning a new column will gain.
_SHOWN_SHARE = 0.9
_PRICE = 2.0  # of a column in log likelihood, beyond the log odds against its being of use
_LIKELY, _CERTAIN, _STRONG_EVIDENCE, _MOST_RESIDUALS = 2.0, 4.0, 0.5, 4
_DROPPED_SHARE = 0.3  # of the columns in each round of separability
_NEW_SCALE = 0.1  # of the largest


@dataclass(frozen=True)
class Shortlist:
    kept: Indices  # places among the columns that were screened
    tuning: Tuning
    evidence: float = np.inf  # log odds against pure noise, less the price
    price: float = 0.0  # the log likelihood that choosing among noise columns could have won


@dataclass(frozen=True)
class Screen:
    few: Shortlist
    by_own_effect: Indices  # all the columns, the one that says most by itself first


def screen(columns: Columns, sample: Sample, classes: bool, tuning: Tuning) -> Screen:
    """With `classes`, the sample's targets are standardised indicators."""
    scored = sample.take(slice(max(_SEARCHED_ROWS, _SCORED_CELLS // len(columns))))
    ranked = _rank(scored, classes)
    own = np.zeros(len(columns))
    if ranked.width:
        own[ranked.source] = best_wave_scores(ranked.positions, ranked.target)
    by_own_effect = np.argsort(-own, kind="stable")
    certain = by_own_effect[: np.count_nonzero(own > _beyond_chance(len(columns)))]
    most = max(_LEAST_PROPOSED, min(len(sample), FINE_ROWS) // _ROWS_PER_COLUMN)
    if len(certain) > MOST_OWN_SCALES and most >= MOST_OWN_SCALES:
        return Screen(Shortlist(np.sort(certain), replace(tuning, looseness=0)), by_own_effect)

    fine, certain, tuned = sample.take(slice(FINE_ROWS)), certain[:most], None
    if len(columns) <= _MOST_TRIED_AT_ONCE and not is_wide(columns, sample, tuning) and not classes:
        kept, tuned = _search(columns, fine, np.arange(len(columns)), certain, tuning)
    if tuned is None or tuned.evidence < _STRONG_EVIDENCE * len(fine):
        if len(scored) > _SEARCHED_ROWS:
            ranked = _rank(sample.take(slice(_SEARCHED_ROWS)), classes)
        proposed, scores = _propose(ranked, min(most, _MOST_PROPOSED), _DROPPED_SHARE)
        certain = np.union1d(certain, proposed[scores > _CERTAIN])
        start = np.union1d(certain, np.append(proposed, by_own_effect[0]))
        found = _search(columns, fine, start, certain, tuning)
        if tuned is None or found[1].evidence > tuned.evidence:
            kept, tuned = found
    prices = [_price(len(columns), held) for held in range(len(kept))]
    fit, parameters, missed = tuned.likelihood, tuned.likelihood.parameters, kept[:0]
    if len(scored) > _SEARCHED_ROWS:
        # Some effects show only on many rows.
        rest = scored.take(slice(FINE_ROWS, None))
        points = fit.columns.standardise(rest.unit[:, kept], fit.warps)
        residuals = rest.targets - fit.predict(points)
        others = np.delete(np.arange(len(columns)), kept)
        missed = _worth_adding(columns, rest, fit.scales * points, residuals, others)
        kept, parameters = _add(columns, kept, parameters, missed)
    evidence, price = tuned.evidence - sum(prices), sum(prices[len(certain) :])
    if len(missed) or (len(scored) > _SEARCHED_ROWS and len(certain)):
        evidence = max(evidence, 1.0)  # many rows have shown what the tuning rows could not
    few = Shortlist(kept, replace(tuning, start=parameters), evidence, price)
    return Screen(few, by_own_effect)


def _rank(sample: Sample, classes: bool) -> Ranked:
    """Rank a sample. Each of several quantities adds its own features to the target."""
    return rank_table(sample.unit, labels_of(sample) if classes else sample.targets, classes)


def _beyond_chance(width: int) -> float:
    """Return the score, a standardised chi-square, that hardly any of so many columns reaches."""
    return float(np.sqrt(2) * np.log(20 * width))


def _price(width: int, held: int) -> float:
    """Return what one more column must gain: the more are of use already, the less."""
    return float(np.log(max((width - held) / (held + 1), 1))) + _PRICE


def _propose(ranked: Ranked, most: int, dropped_share: float) -> tuple[Indices, Floats]:
    """Return separability's leaders, and their scores as multiples of what luck can reach."""
    if not ranked.width or not ranked.target.any():
        return ranked.source[:0], ranked.source[:0]
    ranking = eliminate(ranked, lambda done: None, dropped_share)
    count = np.clip(np.count_nonzero(ranking.scores > ranking.noise_level), _LEAST_PROPOSED, most)
    return ranked.source[ranking.order[:count]], ranking.scores[:count] / ranking.noise_level


def _search(
    columns: Columns, sample: Sample, kept: Indices, certain: Indices, tuning: Tuning
) -> tuple[Indices, Tuned]:
    """Tune, drop and add in turn. No column is tried twice."""
    untried = np.ones(len(columns), dtype=bool)
    tuning, added = replace(tuning, maybe_alike=False), kept
    for done in range(1, _MOST_ROUNDS + 1):
        untried[added] = False
        tuned = tune(columns.subset(kept), sample.only_columns(kept), tuning)
        kept, fit = _drop(tuned.likelihood, kept, certain, len(columns))
        others = np.flatnonzero(untried & (done < _MOST_ROUNDS))
        added = _worth_adding(columns, sample, fit.scales * fit.points, fit.dual, others)
        if done == 1 and len(others) and tuned.evidence > _STRONG_EVIDENCE * len(sample):
            # A strong effect hides weaker ones from separability, but not in the residuals.
            ranked = rank_table(sample.unit, fit.dual[:, :_MOST_RESIDUALS], False)
            leaders, scores = _propose(ranked, _MOST_ADDED, 1.5 * _DROPPED_SHARE)
            added = np.union1d(added, np.intersect1d(leaders[scores > _LIKELY], others))
        kept, parameters = _add(columns, kept, fit.parameters, added)
        tuning = replace(tuning, start=parameters)
        if not len(added):
            break
    if fit is not tuned.likelihood:
        tuned = tune(columns.subset(kept), sample.only_columns(kept), tuning)
    return kept, tuned


def _drop(
    fit: Likelihood, kept: Indices, certain: Indices, width: int
) -> tuple[Indices, Likelihood]:
    """Drop each doubtful column whose absence costs less than its price, the weakest first."""
    weakest = kept[np.argsort(fit.scales[0], kind="stable")][:-1]
    batches = [weakest[~np.isin(weakest, certain)]]
    while batches:
        if not len(batch := batches.pop()):
            continue
        rest = np.flatnonzero(~np.isin(kept, batch))
        parameters = np.r_[fit.parameters[rest], fit.warps[rest], fit.parameters[2 * len(kept) :]]
        without = evaluate(parameters, fit.columns.subset(rest), fit.sample.only_columns(rest))
        # Tuning gains about a half from each useless column.
        if without.value - fit.value < _price(width, len(rest)) + (len(batch) - 1) / 2:
            kept, fit = kept[rest], without
        elif len(batch) > 1:
            batches += np.array_split(batch, 2)[::-1]
    return kept, fit


def _add(
    columns: Columns, kept: Indices, parameters: Floats, added: Indices
) -> tuple[Indices, Floats]:
    """Return the columns with some more, in order, and parameters to start them from."""
    scales, warps, rest = np.split(parameters, [len(kept), 2 * len(kept)])
    scales = np.append(scales, np.full(len(added), scales.max() + np.log(_NEW_SCALE)))
    warps = np.append(warps, Prior(columns).mean[len(columns) + added])
    order = np.argsort(np.append(kept, added))
    return np.append(kept, added)[order], np.r_[scales[order], warps[order], rest]


def _worth_adding(
    columns: Columns, sample: Sample, points: Floats, residuals: Floats, others: Indices
) -> Indices:
    """Return the best of the other columns that explain the residuals beyond their price."""
    if not len(others):
        return others
    probes = columns.subset(others).standardise(
        sample.unit[:, others], columns.balancing_warps()[others] / 2
    )
    gains = residual_gains(points, residuals, probes)
    best = np.argsort(-gains, kind="stable")[: min(_MOST_ADDED, MOST_OWN_SCALES - points.shape[1])]
    return others[best[gains[best] > _SHOWN_SHARE * _price(len(columns), points.shape[1])]]
