"""The marginal likelihood of a Gaussian process, with its gradient and curvature.

The kernel is a sum, whose form lists the degree of each summand. The parameters are one vector:

- the first summand's log inverse length scale for each column, then a warp for each column;
- for each further summand, its log inverse length scales and its log amplitude;
- if the rows come in groups, the log variances of a curve and of an offset that each has to itself;
- the log of the ratio of noise to signal.

Each target's overall amplitude is set to its best value.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import get_blas_funcs

from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.summands import GAUSSIAN, between, summand, with_itself
from skrr.papers.linalg import cholesky, inverse_triangle, solve_factored, solve_lower
from skrr.runtime.arrays import Floats, Indices

Form = tuple[int, ...]
PLAIN: Form = (GAUSSIAN,)
# Single precision halves the time, and is safe while the ridge stays this far above rounding.
_SINGLE_PRECISION_RATIO = 2e-6
_JITTER = 1e-14  # of the trace: what double precision needs
_CURVATURE_TARGETS = 3  # are enough to show the curvature's shape
_NUDGE = 1e-5  # of the warps, for a finite difference
_BLOCK_ROWS = 256


@dataclass(frozen=True)
class Slope:
    gradient: Floats
    curvature_root: Floats  # B, where B'B is the average information matrix


@cache
def scale_places(form: Form, count: int) -> Indices:
    """Return where each summand's scales are in the parameters. Its amplitude follows them."""
    starts = np.append(0, 2 * count + (count + 1) * np.arange(len(form) - 1))
    return starts[:, None] + np.arange(count)


class Likelihood:
    """The teacher at one setting of the parameters. `value` is the negative log likelihood."""

    def __init__(
        self,
        parameters: Floats,
        columns: Columns,
        sample: Sample,
        form: Form = PLAIN,
        outline: Floats | None = None,
    ) -> None:
        """Where all columns share a scale, the `outline` of the points saves warping them again."""
        self.parameters, self.columns, self.sample, self.form = parameters, columns, sample, form
        self._places = places = scale_places(form, len(columns))
        self.scales, self.warps = np.exp(parameters[places]), parameters[len(columns) :][places[0]]
        self.amplitudes = np.exp(np.append(0, parameters[places[1:, -1] + 1]))
        points = self.scales[:, None] * self.points if outline is None else None
        points = self.scales[0, 0] * np.asarray(outline)[None] if points is None else points
        variances = np.exp(parameters[-3:-1]).tolist() if sample.groups is not None else []
        trace = float(sample.weights @ self._prior_variances(points)) * (1 + sum(variances))
        self.noise = float(np.exp(parameters[-1])) + _JITTER * trace
        # Rounding errors grow with the number of rows and with the points' squared length.
        reach = max(1.0, max(float(np.vdot(own, own)) for own in points) / len(sample) / 10)
        dtype = np.float32 if self.noise > _SINGLE_PRECISION_RATIO * trace * reach else np.float64
        roots = np.sqrt(sample.weights)[:, None].astype(dtype)
        self.factor = cholesky(self._covariance(points.astype(dtype), roots, variances), True)
        self._targets = (roots * sample.targets).astype(dtype)
        self.dual = solve_factored(self.factor, self._targets)

        telling = _telling(sample)
        self._targets, self._dual = self._targets[:, telling], self.dual[:, telling]
        self._replicated = sample.replicates * sample.replicate_noise[telling] / self.noise
        self._count = len(sample) + sample.replicates
        squares = (self._targets * self._dual).sum(axis=0, dtype=np.float64) + self._replicated
        self._signal = np.maximum(squares, 1e-30) / self._count
        log_determinant = 2 * np.log(self.factor.diagonal()).sum(dtype=np.float64)
        log_determinant += sample.replicates * np.log(self.noise)
        self.value = float((self._count * np.log(self._signal) + log_determinant).sum() / 2)

    @cached_property
    def points(self) -> Floats:
        """The rows, warped and standardised."""
        return self.columns.standardise(self.sample.unit, self.warps)

    @cached_property
    def inverse(self) -> Floats:
        """The lower triangle of the inverse of the covariance matrix."""
        return inverse_triangle(self.factor)

    @property
    def signal(self) -> Floats:
        """Each target's overall amplitude, which turns relative variances into its own."""
        signal = np.zeros(self.dual.shape[1])
        signal[_telling(self.sample)] = self._signal
        return signal

    def predict(self, points: Floats) -> Floats:
        dual = (np.sqrt(self.sample.weights)[:, None] * self.dual).astype(self.dual.dtype)
        starts = range(0, len(points), _BLOCK_ROWS)
        return np.vstack([self._against(points[at : at + _BLOCK_ROWS]) @ dual for at in starts])

    def variance(self, points: Floats) -> Floats:
        """Return the variance of the function at new points, noise aside, for each target."""
        kernel = self._against(points) * np.sqrt(self.sample.weights)
        known = solve_lower(self.factor, kernel.T.astype(self.factor.dtype))
        prior = self._prior_variances(self.scales[:, None] * points)
        left = prior - np.einsum("ij,ij->j", known, known, dtype=np.float64)
        return np.outer(np.maximum(left, self.noise / self.sample.weights.sum()), self.signal)

    def shares(self) -> Floats:
        """Return how much of the fitted values' variance each summand supplies."""
        roots = np.sqrt(self.sample.weights)[:, None]
        fitted = [own.matrix @ self.dual / roots for own in self._summands]
        return np.array([own.var(axis=0).sum() for own in fitted]) * self.amplitudes**2 + 1e-30

    def slope(self) -> Slope:
        """Return the derivatives, at about twice the cost of the value."""
        count, dtype = len(self.columns), self.dual.dtype
        nudged = self.columns.standardise(self.sample.unit, self.warps + _NUDGE)
        rates = np.hstack([self.points, (nudged - self.points) / _NUDGE])
        twice = np.concatenate([self.scales] * 2, axis=1)[:, None]
        points = np.concatenate([self.points] * 2, axis=1)
        moves = list(
            zip((twice * points).astype(dtype), (twice * rates).astype(dtype), strict=True)
        )
        residual = self._residual()
        diagonal = residual.diagonal().astype(np.float64)

        def along(matrix: Floats) -> float:
            return float(np.vdot(residual.T, matrix) - diagonal @ matrix.diagonal() / 2)

        gradient = np.zeros(len(self.parameters))
        for places, amplitude, own, move in self._each_summand(moves):
            found = amplitude * own.gradient(residual, *move)
            gradient[places] = found[:count]
            gradient[count : 2 * count] += found[count:]
            if places[0]:
                gradient[places[-1] + 1] = amplitude * along(own.matrix)
        gradient[len(gradient) - 1 - len(self._by_group) : -1] = list(map(along, self._by_group))
        replicated = (self.sample.replicates - self._replicated / self._signal).sum()
        gradient[-1] = np.exp(self.parameters[-1]) * (diagonal.sum() + replicated / self.noise) / 2
        return Slope(gradient, self._curvature_root(moves))

    def _covariance(self, points: Floats, roots: Floats, variances: list[float]) -> Floats:
        groups, mask = self.sample.groups, roots * roots.T if (roots != 1).any() else None
        if groups is not None:
            same = groups[:, None] == groups
            offset = variances[1] * roots * roots.T * same
            mask = roots * roots.T * (1 + roots.dtype.type(variances[0]) * same)
        self._summands = [summand(*each, mask) for each in zip(self.form, points, strict=True)]
        total = self._summands[0].matrix.copy()
        for amplitude, own in zip(self.amplitudes[1:].tolist(), self._summands[1:], strict=True):
            total += amplitude * own.matrix
        self._by_group = []
        if groups is not None:
            self._by_group = [variances[0] / (1 + variances[0]) * total * same, offset]
            total += offset
        total.flat[:: len(total) + 1] += self.noise
        return total

    def _prior_variances(self, scaled: Floats) -> Floats:
        return self.amplitudes @ [with_itself(*own) for own in zip(self.form, scaled, strict=True)]

    def _against(self, points: Floats) -> Floats:
        dtype, pairs = self.dual.dtype, zip(self.form, self.scales, strict=True)
        kernels = [
            between(degree, (scales * points).astype(dtype), (scales * self.points).astype(dtype))
            for degree, scales in pairs
        ]
        for kernel, amplitude in zip(kernels[1:], self.amplitudes[1:].tolist(), strict=True):
            kernels[0] += amplitude * kernel
        return kernels[0]

    def _each_summand(self, moves: list[tuple[Floats, Floats]]) -> zip:
        return zip(self._places, self.amplitudes.tolist(), self._summands, moves, strict=True)

    def _residual(self) -> Floats:
        """Return the lower triangle of twice the gradient by the covariance matrix."""
        scaled = self._dual / np.sqrt(self._signal).astype(self.dual.dtype)
        syrk = get_blas_funcs("syrk", (scaled,))
        return syrk(-1, scaled, beta=scaled.shape[1], c=self.inverse, lower=1)

    def _changes(self, moves: list[tuple[Floats, Floats]], dual: Floats) -> Floats:
        """Return the derivative of the covariance matrix by each parameter, times `dual`."""
        count, changes = len(self.columns), np.zeros((len(dual), len(self.parameters)), dual.dtype)
        for places, amplitude, own, move in self._each_summand(moves):
            found = amplitude * own.changes(*move, dual)
            changes[:, places] = found[:, :count]
            changes[:, count : 2 * count] += found[:, count:]
            if places[0]:
                changes[:, places[-1] + 1] = amplitude * (own.matrix @ dual[:, 0])
        last = [*(own @ dual for own in self._by_group), np.exp(self.parameters[-1]) * dual]
        changes[:, -len(last) :] = np.hstack(last)
        return changes

    def _curvature_root(self, moves: list[tuple[Floats, Floats]]) -> Floats:
        roots, mixes = [], _mixes(len(self._signal)) / np.sqrt(self._signal)
        for mix in mixes.astype(self.dual.dtype)[:, :, None]:
            changes = self._changes(moves, self._dual @ mix)
            whitened = solve_lower(self.factor, np.hstack([changes, self._targets @ mix]))
            replicates_row = np.zeros(whitened.shape[1])
            replicates_row[-2:] = np.sqrt(self._replicated @ mix**2)
            whitened = np.vstack([whitened, replicates_row])
            root, along = whitened[:, :-1], whitened[:, -1]
            # The amplitude follows the other parameters, which takes away the curvature along y.
            roots.append(root - np.outer(along, along @ root / (along @ along + 1e-30)))
        return np.vstack(roots) * np.sqrt(len(self._signal) / len(roots) / 2)


@cache
def _mixes(count: int) -> Floats:
    """Return a few orthonormal blends of so many targets, which stand for them all."""
    if count <= _CURVATURE_TARGETS:
        return np.eye(count)
    return np.linalg.qr(np.random.default_rng(0).normal(size=(count, _CURVATURE_TARGETS)))[0].T


def outline_of(points: Floats) -> Floats:
    """Return points with the same lengths and distances, and not far more coordinates than rows."""
    if points.shape[1] <= 2 * len(points):
        return points
    spectrum, vectors = np.linalg.eigh(points @ points.T)
    return vectors * np.sqrt(np.maximum(spectrum, 0))


def noise_only_value(sample: Sample) -> float:
    """Return the negative log likelihood of the model in which the targets are pure noise."""
    count = len(sample) + sample.replicates
    squares = sample.weights @ sample.targets**2 + sample.replicates * sample.replicate_noise
    return float(count * np.log(np.maximum(squares[_telling(sample)], 1e-30) / count).sum() / 2)


def _telling(sample: Sample) -> Indices | slice:
    """Return the targets that vary in these rows. One that does not would call for no noise."""
    if sample.targets.shape[1] == 1:
        return slice(None)
    varying = np.flatnonzero(np.ptp(sample.targets, axis=0))
    return varying if len(varying) else slice(None)
