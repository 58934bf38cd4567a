"""Find the teacher's scales, warps and noise ratio by damped Newton steps."""

from dataclasses import dataclass

import numpy as np

from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.likelihood import Likelihood, noise_only_value, outline_of
from skrr.fit.teacher.prior import Prior
from skrr.papers.linalg import cholesky, solve_factored
from skrr.runtime.arrays import Floats

# Most steps are taken on a few rows, where they cost a twentieth as much.
ROUGH_ROWS, FINE_ROWS = 300, 1000
_ROUGH_GAIN, _FINE_GAIN = 0.3, 2.0  # a step must promise this much log likelihood
_MOST_STEPS = 25
_LONGEST_STEP = 1.5
# With fewer rows than this for each parameter, the parameters themselves can overfit.
_ROWS_PER_PARAMETER = 6
_TIGHT = 0.1
# More columns than this share one scale.
MOST_OWN_SCALES = 80


@dataclass(frozen=True)
class Tuning:
    """How a teacher is to be tuned."""

    looseness: float = 1.0  # how far the columns' scales may differ; with 0, not at all
    separate: bool = True  # several targets may each have their own scales
    start: Floats | None = None  # parameters that are known to be near the best
    maybe_alike: bool = True  # on few rows, nearly one scale for all is tried too


@dataclass(frozen=True)
class Tuned:
    likelihood: Likelihood
    evidence: float  # log odds against pure noise, after paying for the parameters
    freedom: float  # the effective number of tuned parameters


def tune(columns: Columns, sample: Sample, tuning: Tuning, warps: Floats | None = None) -> Tuned:
    """Tune on the first FINE_ROWS rows of a sample. Given warps are kept as they are."""

    def prior(looseness: float) -> Prior:
        return Prior(columns, looseness, warps, grouped=sample.groups is not None)

    if not tuning.looseness or len(columns) > MOST_OWN_SCALES:
        return _tune_alike(columns, sample, prior(1))
    if tuning.start is not None and warps is None:
        fine = sample.take(slice(FINE_ROWS))
        least_gain = _FINE_GAIN if len(fine) > ROUGH_ROWS else _ROUGH_GAIN
        return _descend(evaluate(tuning.start, columns, fine), prior(tuning.looseness), least_gain)
    tuned = _tune(columns, sample, prior(tuning.looseness))
    if is_wide(columns, sample, tuning) and len(columns) > 1 and tuning.maybe_alike:
        # Many columns that each matter a little are better served by nearly one scale for all.
        alike = _tune(columns, sample, prior(_TIGHT))
        return max(tuned, alike, key=lambda candidate: candidate.evidence)
    return tuned


def is_wide(columns: Columns, sample: Sample, tuning: Tuning) -> bool:
    """Tell whether there are few tuning rows for the number of parameters."""
    parameters = max(2 * len(columns) * bool(tuning.looseness) + 1, 6)
    return min(len(sample), FINE_ROWS) < _ROWS_PER_PARAMETER * parameters


def _tune(columns: Columns, sample: Sample, prior: Prior) -> Tuned:
    rough = sample.take(slice(ROUGH_ROWS))
    # A handful of rows has little likelihood to gain in all.
    least_gain = _ROUGH_GAIN * min(1, len(rough) / 50)
    tuned = _descend(_best_start(columns, rough, prior), prior, least_gain)
    if len(sample) <= ROUGH_ROWS:
        return tuned
    fine = sample.take(slice(FINE_ROWS))
    # The gradient by a log scale vanishes with the scale, so a column that was given up for
    # lack of rows would never return. If all were, start again; then revive the weakest.
    found = []
    if tuned.evidence < 0:
        found.append(tuned := _descend(_best_start(columns, fine, prior), prior, _ROUGH_GAIN))
        if tuned.evidence < 0:
            return tuned
    parameters, count = tuned.likelihood.parameters.copy(), len(columns)
    least = parameters[:count].max() + np.log(min(0.05, 0.3 / np.sqrt(count)))
    parameters[:count] = np.maximum(parameters[:count], least)
    found.append(_descend(evaluate(parameters, columns, fine), prior, _FINE_GAIN))
    return max(found, key=lambda candidate: candidate.evidence)


def _tune_alike(columns: Columns, sample: Sample, prior: Prior) -> Tuned:
    """Search on values alone for one shared scale and the noise, which suits any width."""
    moves = np.eye(len(prior.mean) - 2 * len(columns) + 1)
    moves = np.repeat(moves, [2 * len(columns)] + [1] * (len(moves) - 1), axis=1)
    # A wider kernel needs a smaller noise ratio for the same fit, so the two move together.
    moves[0, : len(columns)], moves[0, len(columns) : 2 * len(columns)], moves[0, -1] = 0.5, 0, 1
    parameters = np.append(prior.mean[:-1], -1.0)
    for rows in sorted({min(len(sample), ROUGH_ROWS), min(len(sample), FINE_ROWS)}):
        head = sample.take(slice(rows))
        outline = outline_of(columns.warp(head.unit, parameters[len(columns) : 2 * len(columns)]))
        best = evaluate(parameters, columns, head, outline)
        for move in [*moves[::-1], *moves[::-1]][: len(moves) * (2 if rows <= ROUGH_ROWS else 1)]:
            for sign in (1, -1):
                before = best
                while True:
                    at = np.clip(best.parameters + sign * move, prior.low, prior.high)
                    trial = evaluate(at, columns, head, outline)
                    if trial.value > best.value - _ROUGH_GAIN:
                        break
                    best = trial
                if best is not before:
                    break
        parameters = best.parameters
    return Tuned(best, noise_only_value(best.sample) - best.value - len(moves), len(moves))


def evaluate(
    parameters: Floats, columns: Columns, sample: Sample, outline: Floats | None = None
) -> Likelihood:
    """Return the likelihood, with more noise if the matrix cannot be factorised without."""
    parameters = parameters.copy()
    for _ in range(10):
        try:
            return Likelihood(parameters, columns, sample, outline)
        except np.linalg.LinAlgError:
            parameters[-1] += 2
    return Likelihood(parameters, columns, sample, outline)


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


def _descend(current: Likelihood, prior: Prior, least_gain: float) -> Tuned:
    def loss(fit: Likelihood) -> float:
        return fit.value + prior.value(fit.parameters)

    slope, damping = current.slope(), 0.5
    for _ in range(_MOST_STEPS):
        at = current.parameters
        gradient = slope.gradient + prior.gradient(at)
        free = ~((at <= prior.low) & (gradient > 0) | (at >= prior.high) & (gradient < 0))
        root, right = (
            prior.to_factors(slope.curvature_root * free),
            prior.to_factors(gradient * free),
        )
        step = -free.astype(float) * prior.from_factors(
            _solve(root, prior.precision + damping, right)
        )
        if -step @ gradient / 2 < least_gain:
            break
        step /= max(1.0, np.abs(step).max() / _LONGEST_STEP)
        trial = evaluate(np.clip(at + step, prior.low, prior.high), current.columns, current.sample)
        gain = loss(current) - loss(trial)
        if gain > 0:
            current, slope, damping = trial, trial.slope(), damping / 2
        else:
            damping = 4 * damping + 2

    # Laplace's approximation, from the curvature in units of the prior's.
    root = prior.to_factors(slope.curvature_root) / np.sqrt(prior.precision)
    spectrum = np.maximum(np.linalg.eigvalsh(_smaller_gram(root)), 0)
    evidence = noise_only_value(current.sample) - loss(current) - np.log1p(spectrum).sum() / 2
    return Tuned(current, float(evidence), float((spectrum / (1 + spectrum)).sum()))


def _smaller_gram(root: Floats) -> Floats:
    return root @ root.T if len(root) < root.shape[1] else root.T @ root


def _solve(root: Floats, diagonal: Floats, right: Floats) -> Floats:
    """Solve (B'B + diag) x = right, through the rows of B when there are fewer of those."""
    spread = diagonal**-0.5
    root, right = root * spread, right * spread
    gram = _smaller_gram(root)
    factor = cholesky(gram + (1 + 1e-13 * gram.trace()) * np.eye(len(gram)))
    if len(root) < root.shape[1]:
        return spread * (right - root.T @ solve_factored(factor, root @ right))
    return spread * solve_factored(factor, right)
