"""The 2006 paper's scaling of inputs and targets to [-1, 1], around its algorithm."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.ranges import varies
from skrr.data.prepared.targets import describe_targets
from skrr.papers.deletion.published import DEFAULT_ALPHAS, default_sigmas, fit_published
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula
from skrr.runtime.kernels import Kernel
from skrr.runtime.model import Model
from skrr.runtime.ops import Centers

_UNBOUNDED = np.finfo(np.float64).max
# The paper extrapolates freely. Inputs are held this many ranges away only to keep sums finite.
_REACH = 1e6


@dataclass(frozen=True)
class PublishedFit:
    model: Model
    support: Indices
    sigma: float
    alpha: float


def fit_scaled(
    examples: Examples,
    kernel: Kernel,
    sigmas: Floats | None,
    alphas: Floats | None,
    epsilon: float,
    proceed: Callable[[float], bool],
) -> PublishedFit:
    """Grids are sorted, or None."""
    X, y, weights = examples.X, examples.y, examples.weights
    precomputed = kernel.form == "precomputed"
    encoding = _identity(len(X)) if precomputed else _to_plus_minus_one(X)
    inputs = encoding.of_table(X)
    targets = describe_targets(y, weights)
    count = max(2.0, weights.sum() ** 2 / (weights @ weights))
    error = targets.spread * np.sqrt((count + 1) / (count - 1))
    mean = Model(Formula(targets.mean, kernel=kernel), len(X), X.shape[1], estimated_rmse=error)
    alphas = DEFAULT_ALPHAS if alphas is None else alphas
    if not len(targets.varying) or not varies(X).any():
        sigma = 1.0 if sigmas is None else float(sigmas[0])
        return PublishedFit(mean, np.empty(0, dtype=np.intp), sigma, float(alphas[-1]))
    if sigmas is None:
        sigmas = default_sigmas(inputs) if kernel.is_named else np.ones(1)

    # The paper's Gaussian is exp(-r^2 / (2 sigma^2)), and the model's is exp(-r^2).
    width = np.sqrt(2) if kernel.form == "gaussian" else 1.0

    def design(sigma: float) -> Floats:
        points = inputs / (width * sigma)
        return kernel(points, points)

    target_scaling = _to_plus_minus_one(y)
    scaled_y = target_scaling.of_table(y)
    found = fit_published(
        design, inputs, scaled_y, weights / weights.mean(), sigmas, alphas, epsilon, proceed
    )
    if not len(found.support):
        return PublishedFit(mean, found.support, found.sigma, found.alpha)

    def unscale(values: Floats) -> Floats:
        return targets.rescale(values / target_scaling.scale / targets.spread[targets.varying])

    encoding = replace(encoding, scale=encoding.scale / (width * found.sigma))
    intercept = targets.mean.copy()
    intercept[targets.varying] = target_scaling.origin
    kept = found.support
    positions = np.empty((len(kept), 0)) if precomputed else inputs[kept] / (width * found.sigma)
    formula = Formula(
        intercept=intercept + unscale(found.intercept),
        encoding=encoding.subset(kept) if precomputed else encoding,
        centers=Centers(positions),
        weights=unscale(found.weights),
        kernel=kernel,
    )
    model = replace(mean, formula=formula, estimated_rmse=unscale(np.sqrt(found.error)))
    return PublishedFit(model, kept, found.sigma, found.alpha)


def _to_plus_minus_one(values: Floats) -> Encoding:
    source = np.flatnonzero(varies(values))
    low, high = (end(values[:, source], axis=0).astype(np.float64) for end in (np.min, np.max))
    reach = _REACH * (high - low)
    return Encoding.of_numbers(
        source, low - reach, high + reach, (low + high) / 2, 2 / (high - low)
    )


def _identity(width: int) -> Encoding:
    ones = np.ones(width)
    return Encoding.of_numbers(
        np.arange(width), -_UNBOUNDED * ones, _UNBOUNDED * ones, 0 * ones, ones
    )
