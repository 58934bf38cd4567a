"""Maximise the teacher's marginal likelihood by damped Newton steps."""

from dataclasses import dataclass

import numpy as np

from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.likelihood import PLAIN, Form, Likelihood, Slope, noise_only_value
from skrr.fit.teacher.prior import Prior
from skrr.papers.linalg import cholesky, solve_factored
from skrr.runtime.arrays import Floats

# Most steps are taken on a few rows, where they cost a twentieth as much.
ROUGH_ROWS, FINE_ROWS = 300, 1000
ROUGH_GAIN, _FINE_GAIN = 0.3, 3.0  # a step must promise this much log likelihood
# Newton's method is near its end when a whole step has gained what it promised, and little.
_LAST_GAINS = 4.0
_HOPE = 3.0  # a descent may yet gain so many times what its next step promises
_LEAST_SHARE = 0.15  # of what the gradient foretold: a step that gains less was too bold
_MOST_STEPS = 25
_WORTHWHILE = 0.04  # of the squared error
_NEARLY_EXACT, _EXACT = 0.01, 1e-11  # of the variance
# Log odds against each further power, and against a sum: the best of many forms wins some by luck.
_DEGREE_PRICE, _SUMMAND_PRICE = 1.0, 3.0
_LOG_NOISES = (0.0, -4.0, -10.0, -24.0)
# In log scale. The noise may go farther, as exact data take it down by thirty.
_LONGEST_STEP, _LONGEST_NOISE_STEP = 1.5, 5.0


@dataclass(frozen=True)
class Tuned:
    likelihood: Likelihood
    prior: Prior
    evidence: float  # log odds against pure noise, after paying for the parameters
    freedom: float  # the effective number of tuned parameters

    @property
    def is_exact(self) -> bool:
        """Whether even rows left out are met to more digits than any student keeps."""
        return self._left_out_error < _EXACT * float(self.likelihood.sample.targets.var())

    def outdoes(self, plain: "Tuned") -> bool:
        """Tell whether it also predicts rows left out better, where those are far from exact.

        The evidence rewards narrow spikes that explain a few near-copies, and a student would pay
        many centres for them.
        """
        variance, other = float(self.likelihood.sample.targets.var()), plain._left_out_error
        return self._left_out_error < (1 - _WORTHWHILE) * other or other < _NEARLY_EXACT * variance

    @property
    def _left_out_error(self) -> float:
        fit = self.likelihood
        return float(np.mean((fit.dual / fit.inverse.diagonal()[:, None]) ** 2))

    def on(self, sample: Sample, parameters: Floats | None = None) -> "Tuned":
        """Tune again on other rows, from here."""
        start = self.likelihood.parameters if parameters is None else parameters
        return descend(
            evaluate(start, self.likelihood.columns, sample, self.prior.form), self.prior
        )


def best_of(*rivals: Tuned) -> Tuned:
    return max(rivals, key=lambda rival: rival.evidence)


def evaluate(
    parameters: Floats,
    columns: Columns,
    sample: Sample,
    form: Form = PLAIN,
    outline: Floats | None = None,
) -> Likelihood:
    """Return the likelihood, with more noise if the matrix cannot be factorised without."""
    parameters = parameters.copy()
    for _ in range(20):
        try:
            return Likelihood(parameters, columns, sample, form, outline)
        except np.linalg.LinAlgError:
            parameters[-1] += 2
    return Likelihood(parameters, columns, sample, form, outline)


def best_noise(parameters: Floats, columns: Columns, sample: Sample, form: Form) -> Likelihood:
    """Try noise levels far apart. Between a noisy fit and an exact one there may be a ridge."""
    trials = (np.append(parameters[:-1], noise) for noise in _LOG_NOISES)
    return min((evaluate(own, columns, sample, form) for own in trials), key=lambda fit: fit.value)


def descend(current: Likelihood, prior: Prior, rival: Tuned | None = None) -> Tuned:
    """With a `rival` on the same rows, give up once there is no hope of beating it."""

    def loss(fit: Likelihood) -> float:
        return fit.value + prior.value(fit.parameters)

    # A handful of rows has little likelihood to gain in all, and many targets have much.
    rows, least = len(current.sample), loss(current)
    least_gain = _FINE_GAIN if rows > ROUGH_ROWS else ROUGH_GAIN * min(1, rows / 50)
    least_gain *= np.sqrt(current.dual.shape[1])
    longest = np.append(np.full(len(prior.mean) - 1, _LONGEST_STEP), _LONGEST_NOISE_STEP)
    slope, damping = current.slope(), 0.5
    for _ in range(_MOST_STEPS):
        at = current.parameters
        gradient = slope.gradient + prior.gradient(at)
        free = ~((at <= prior.low) & (gradient >= 0) | (at >= prior.high) & (gradient <= 0))
        root, right = (prior.to_factors(own * free) for own in (slope.curvature_root, gradient))
        step = -1.0 * free * prior.from_factors(_solve(root, prior.precision + damping, right))
        if (promised := -step @ gradient / 2) < least_gain:
            break
        if rival is not None:
            tuned = _rated(current, prior, slope)
            if tuned.evidence + _HOPE * promised + 1 < rival.evidence:
                return tuned
        # To shorten a far too long step as a whole would hold back the parameters that are sure.
        more = damping
        while (excess := (np.abs(step) / longest).max()) > 2:
            more = excess * more + 1
            step = -1.0 * free * prior.from_factors(_solve(root, prior.precision + more, right))
        step /= max(excess, 1)
        moved = np.clip(at + step, prior.low, prior.high)
        trial = evaluate(moved, current.columns, current.sample, current.form)
        gain = least - loss(trial)
        damping = damping / 2 if gain > -_LEAST_SHARE * (moved - at) @ gradient else 4 * more + 2
        if gain > 0:
            current, least = trial, least - gain
            if excess <= 1 and max(gain, promised) < _LAST_GAINS * least_gain:
                break
            slope = trial.slope()
    return _rated(current, prior, slope)


def _rated(fit: Likelihood, prior: Prior, slope: Slope) -> Tuned:
    """Laplace's approximation, from the curvature in units of the prior's."""
    root = prior.to_factors(slope.curvature_root * (prior.low < prior.high))
    spectrum = np.maximum(np.linalg.eigvalsh(_smaller_gram(root / np.sqrt(prior.precision))), 0)
    evidence = noise_only_value(fit.sample) - fit.value - prior.value(fit.parameters)
    evidence -= np.log1p(spectrum).sum() / 2
    evidence -= _DEGREE_PRICE * max(max(prior.form) - 1, 0) + _SUMMAND_PRICE * (len(prior.form) - 1)
    return Tuned(fit, prior, float(evidence), float((spectrum / (1 + spectrum)).sum()))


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
