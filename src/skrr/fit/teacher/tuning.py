"""Choose the teacher's form and hyperparameters by the evidence: on a few rows, then on more."""

from dataclasses import dataclass

import numpy as np

from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.forms import with_trend
from skrr.fit.teacher.likelihood import (
    PLAIN,
    Likelihood,
    noise_only_value,
    outline_of,
    scale_places,
)
from skrr.fit.teacher.newton import (
    FINE_ROWS,
    ROUGH_GAIN,
    ROUGH_ROWS,
    Tuned,
    best_of,
    descend,
    evaluate,
)
from skrr.fit.teacher.prior import Prior
from skrr.fit.teacher.summands import GAUSSIAN
from skrr.runtime.arrays import Floats

# With fewer rows than this for each parameter, the parameters themselves can overfit.
_ROWS_PER_PARAMETER = 6
_TIGHT = 0.1  # a looseness under which the scales differ by about a fifth
# More columns than this share one scale: 1,000 rows cannot pin down one for each.
MOST_OWN_SCALES = 80
_FEW_ROWS, _EXACT_LOG_NOISE = 120, -16.0  # more rows show by themselves that there is no noise
_DECISIVE_EVIDENCE = 25.0  # a lead on the rough rows that more rows will not overturn
_MISSED_SIGMAS = 4.0  # which noise reaches in about one of a thousand tables of thirty columns


@dataclass(frozen=True)
class Tuning:
    """How a teacher is to be tuned."""

    looseness: float = 1.0  # how far the columns' scales may differ; with 0, not at all
    separate: bool = True  # several targets may each have their own scales
    maybe_alike: bool = True  # on few rows, nearly one scale for all is tried too
    trend: bool = False  # polynomials are tried, alone and beside the Gaussian
    logged: bool = False  # the targets are logarithms, so a power law is linear in the columns' own
    start: Floats | None = None  # a lone Gaussian's parameters, known to be near the best
    rough: tuple[Tuned, ...] = ()  # what `tune_roughly` has already found


def tune(columns: Columns, sample: Sample, tuning: Tuning, warps: Floats | None = None) -> Tuned:
    """Tune on the first FINE_ROWS rows of a centred sample. Given warps are kept as they are."""
    fine = sample.take(slice(FINE_ROWS))
    prior = Prior(columns, PLAIN, tuning.looseness or 1, warps, sample.groups is not None)
    if not tuning.looseness or len(columns) > MOST_OWN_SCALES:
        return _tune_alike(columns, fine, prior)
    found = []
    if tuning.start is not None and warps is None:
        found.append(descend(evaluate(tuning.start, columns, fine), prior))
        if not tuning.trend:
            return found[0]
    rivals = tuning.rough or tune_roughly(columns, sample, tuning, warps)
    if len(sample) <= ROUGH_ROWS:
        return best_of(*rivals, *found)
    rough = _best_on(fine, rivals)
    if rough.evidence < 0:  # an effect may show only on more rows
        found.append(descend(_best_start(columns, fine, prior), prior))
        rough = best_of(rough, *found)
    if rough.evidence >= 0 and not (found and rough.prior.form == PLAIN and rough not in found):
        found.append(rough.on(fine, _revived(rough)))
    # More rows favour the Gaussian over any polynomial but a plain one that is far ahead.
    bent = rough.prior.form != (1,) or rough.prior.warps is None
    if (
        GAUSSIAN not in rough.prior.form
        and bent
        and rough.evidence < rivals[0].evidence + _DECISIVE_EVIDENCE
    ):
        found.append(rivals[0].on(fine, _revived(rivals[0])))
    tuned = best_of(*found)
    return _sharper(tuned, prior) if tuning.trend else tuned


def _best_on(sample: Sample, rivals: tuple[Tuned, ...]) -> Tuned:
    """Add to each one's evidence how well it foretells the rows that it has not seen."""
    least = best_of(*rivals).evidence - _DECISIVE_EVIDENCE
    if len(hopeful := [own for own in rivals if own.evidence > least]) == 1:
        return hopeful[0]

    def evidence(rival: Tuned) -> float:
        fit = rival.likelihood
        return (
            rival.evidence
            + fit.value
            - evaluate(fit.parameters, fit.columns, sample, fit.form).value
        )

    return max(hopeful, key=evidence)


def tune_roughly(
    columns: Columns, sample: Sample, tuning: Tuning, warps: Floats | None = None
) -> tuple[Tuned, ...]:
    """Tune each form on the first ROUGH_ROWS rows."""
    head, grouped = sample.take(slice(ROUGH_ROWS)), sample.groups is not None
    prior = Prior(columns, PLAIN, tuning.looseness or 1, warps, grouped)
    if not tuning.looseness or len(columns) > MOST_OWN_SCALES:
        return (_tune_alike(columns, head, prior),)
    known = tuning.start is not None and warps is None
    start = evaluate(np.asarray(tuning.start), columns, head) if known else None
    tuned = descend(start or _best_start(columns, head, prior), prior)
    if is_wide(columns, sample, tuning) and len(columns) > 1 and tuning.maybe_alike and not known:
        # Many columns that each matter a little are better served by nearly one scale for all.
        tight = Prior(columns, PLAIN, _TIGHT, warps, grouped)
        tuned = best_of(tuned, descend(_best_start(columns, head, tight), tight, tuned))
    if not tuning.trend:
        return (tuned,)
    tuned = _sharper(tuned, prior)
    if len(head) <= _FEW_ROWS:
        # A simulation has no noise, and a descent from a noisy start may never find that out.
        straight = Prior(
            columns, PLAIN, 1, np.zeros(len(columns)) if warps is None else warps, grouped
        )
        exact = evaluate(np.append(straight.mean[:-1], _EXACT_LOG_NOISE), columns, head)
        tuned = best_of(tuned, descend(exact, straight, tuned))
    rivals = with_trend(tuned, warps, tuning.logged)
    return tuned, *(own for own in rivals if len(own.prior.form) == 1 or own.outdoes(tuned))


def is_wide(columns: Columns, sample: Sample, tuning: Tuning) -> bool:
    """Tell whether there are few tuning rows for the number of parameters."""
    parameters = max(2 * len(columns) * bool(tuning.looseness) + 1, 6)
    return min(len(sample), FINE_ROWS) < _ROWS_PER_PARAMETER * parameters


def _revived(tuned: Tuned) -> Floats:
    """A log scale's gradient vanishes with the scale, so a column given up would never return."""
    parameters, count = tuned.likelihood.parameters.copy(), len(tuned.likelihood.columns)
    for places in scale_places(tuned.prior.form, count):
        least = parameters[places].max() + np.log(min(0.05, 0.3 / np.sqrt(count)))
        parameters[places] = np.maximum(parameters[places], least)
    return parameters


def _best_start(columns: Columns, sample: Sample, prior: Prior) -> Likelihood:
    """Try narrower kernels too: to a wide one, a fast oscillation looks like noise."""
    best = evaluate(prior.mean, columns, sample)
    for shift in (1.0, 2.0, 3.0, 4.0, 5.0):
        parameters = prior.mean.copy()
        parameters[: len(columns)] += shift
        # With many columns, a narrow kernel sees no neighbours and has no gradient to follow.
        if np.exp(shift - 1) > 2 * len(sample) ** (1 / len(columns)) - 2:
            break
        best = min(best, evaluate(parameters, columns, sample), key=lambda fit: fit.value)
    return best


def _sharper(tuned: Tuned, prior: Prior) -> Tuned:
    """Start again with a narrow kernel in a column along which the residuals hang together."""
    fit, count = tuned.likelihood, len(tuned.likelihood.columns)
    residuals = fit.dual[np.argsort(fit.sample.unit, axis=0, kind="stable")]
    together = (residuals[1:] * residuals[:-1]).sum(axis=(0, 2)) / (np.sum(fit.dual**2) + 1e-30)
    if together.max() * np.sqrt(fit.dual.size) < _MISSED_SIGMAS:
        return tuned
    starts = np.tile(prior.mean, (4, 1))
    starts[:, :count] -= 0.5
    starts[:, together.argmax()] = [0.5, 1.5, 2.5, 3.5]
    starts[:, -1] = -1.5
    trials = (evaluate(start, fit.columns, fit.sample) for start in starts)
    sharper = descend(min(trials, key=lambda trial: trial.value), prior)
    return best_of(tuned, sharper) if sharper.outdoes(tuned) else tuned


def _tune_alike(columns: Columns, sample: Sample, prior: Prior) -> Tuned:
    """Search on values alone for one shared scale and the noise, which suits any width."""
    count = len(columns)
    moves = np.eye(len(prior.mean) - 2 * count + 1)
    moves = np.repeat(moves, [2 * count] + [1] * (len(moves) - 1), axis=1)
    # A wider kernel needs a smaller noise ratio for the same fit, so the two move together.
    moves[0, :count], moves[0, count : 2 * count], moves[0, -1] = 0.5, 0, 1
    parameters = np.append(prior.mean[:-1], -1.0)
    for rows in sorted({min(len(sample), ROUGH_ROWS), len(sample)}):
        head = sample.take(slice(rows))
        outline = outline_of(columns.standardise(head.unit, parameters[count : 2 * count]))
        best = evaluate(parameters, columns, head, PLAIN, outline)
        for move in [*moves[::-1], *moves[::-1]][: len(moves) * (2 if rows <= ROUGH_ROWS else 1)]:
            for sign in (1, -1):
                before = best
                while True:
                    at = np.clip(best.parameters + sign * move, prior.low, prior.high)
                    trial = evaluate(at, columns, head, PLAIN, outline)
                    if trial.value > best.value - ROUGH_GAIN:
                        break
                    best = trial
                if best is not before:
                    break
        parameters = best.parameters
    return Tuned(best, prior, noise_only_value(best.sample) - best.value - len(moves), len(moves))
