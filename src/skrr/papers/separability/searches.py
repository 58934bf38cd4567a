"""The 2008 paper's searches, on its Gaussian criterion: one column at a time, forward, by weights.

Columns enter as ranks with unit variance. The criterion is a mean over pairs of rows, so it
does not grow with their number.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from skrr.papers.separability.pairs import gaussian_sums
from skrr.papers.separability.ranking import Ranking, Report, by_score, find_copies
from skrr.papers.separability.ranks import Ranked
from skrr.papers.separability.scatter import maximise_over_octaves
from skrr.runtime.arrays import Floats

# For one column at a time, ranks are rounded to this many bins.
_BINS = 128
_GRID = np.sqrt(12) * ((np.arange(_BINS) + 0.5) / _BINS - 0.5)
INDIVIDUAL_GAMMAS = 2.0 ** np.arange(-3, 6)  # from nearly linear to a few bins wide
_CHUNK_CELLS = 2**21
_MOST_STEPS = 50  # each is a pass over all pairs of rows, and only the weights' order counts


def individual(table: Ranked, report: Report) -> Ranking:
    """Score each column alone, at the best of several widths."""
    n, target = len(table.target), table.target.astype(np.float64)
    kernels = [_bin_kernel(gamma) for gamma in INDIVIDUAL_GAMMAS]
    scores = []
    for bins in _binned(table, np.arange(table.width), max(n, _BINS * target.shape[1]), report):
        cells = (bins + _BINS * np.arange(len(bins))[:, None]).T.ravel()
        starts = np.arange(n + 1) * len(bins)
        members = sparse.csc_array((np.ones(len(cells)), cells, starts), (len(bins) * _BINS, n))
        sums = (members @ target).reshape(len(bins), _BINS, -1).swapaxes(1, 2).reshape(-1, _BINS)
        values = [
            np.vecdot(sums @ kernel, sums).reshape(len(bins), -1).sum(1) for kernel in kernels
        ]
        scores.append((np.max(values, axis=0) - np.sum(target**2)) / (n * (n - 1)))
    return by_score(table, np.concatenate(scores))


def forward(table: Ranked, report: Report, depth: int) -> Ranking:
    """Add the column that raises the criterion most, `depth` times.

    A column's score is the least criterion that the search reached up to adding it. Those never
    added follow, by the criterion with each in the last place.
    """
    points = _standard(table)
    chosen: list[int] = []
    values: list[float] = []
    copies: dict[int, int] = {}
    left = np.arange(table.width)
    depth = min(depth, table.width)
    while len(chosen) < depth and len(left):
        gains = _with_each(table, points.take(chosen, axis=1), left, gamma=1 / (len(chosen) + 1))
        order = np.argsort(-gains, kind="stable")
        found = find_copies(table, np.r_[chosen, left[order]].astype(np.intp))
        copies |= {copy: original for copy, original in found.items() if original in chosen}
        order = order[~np.isin(left[order], list(copies))]
        chosen.extend(left[order[:1]])
        values.extend(gains[order[:1]])
        left, rest = left[order[1:]], gains[order[1:]]
        report(len(chosen) / depth)
    scores = np.minimum.accumulate(np.r_[values, rest])
    return Ranking(np.r_[chosen, left].astype(np.intp), scores, copies)


def weights(table: Ranked, report: Report, regularization: float) -> Ranking:
    """Minimise equation (17) over a weight for each column, starting from the best shared one."""
    points = _standard(table)
    unit = 1 / (2 * table.width)  # the weight at which a typical exponent is 1
    no_probes = points[:, :0]

    def shared(power: float) -> float:
        return gaussian_sums(points * float(unit * 2**power) ** 0.5, no_probes, table.target)[0]

    # A narrower kernel than these vanishes, and the criterion's gradient with it.
    start = np.full(table.width, unit * 2 ** maximise_over_octaves(shared, -1, 3)[0])
    steps = iter(np.linspace(0.2, 1, _MOST_STEPS))

    def objective(eta: Floats) -> tuple[float, Floats]:
        value, gradient = regularised(eta * unit, start, points, table.target, regularization)
        return value / unit**2, gradient / unit

    found = minimize(
        objective,
        start / unit,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * table.width,
        callback=lambda _: report(next(steps)),
        options={"maxiter": _MOST_STEPS, "maxfun": _MOST_STEPS, "ftol": 1e-5},
    )
    # Weights that have reached 0 are ordered by how hard the criterion holds them there.
    return by_score(table, np.where(found.x > 0, found.x * unit, -np.abs(found.jac) * unit))


def regularised(
    eta: Floats, start: Floats, points: Floats, target: Floats, regularization: float
) -> tuple[float, Floats]:
    """Return equation (17) and its gradient."""
    value, cross, own = gaussian_sums(points * np.sqrt(eta).astype(points.dtype), points, target)
    offsets, fit = eta - start, 1 - regularization
    loss = regularization * offsets @ offsets - fit * value
    return float(loss), 2 * regularization * offsets - 2 * fit * (cross - own)


def _standard(table: Ranked) -> Floats:
    return (table.positions.T - np.float32(0.5)) * np.float32(np.sqrt(12))


def _bin_kernel(gamma: float) -> Floats:
    return np.exp(-gamma * np.subtract.outer(_GRID, _GRID) ** 2)


def _binned(table: Ranked, columns: Floats, cells_each: int, report: Report) -> Iterator[Floats]:
    step = max(1, _CHUNK_CELLS // cells_each)
    for start in range(0, len(columns), step):
        positions = table.positions[columns[start : start + step]]
        yield np.minimum((positions * _BINS).astype(np.intp), _BINS - 1)
        report(start / len(columns))


def _with_each(table: Ranked, held: Floats, candidates: Floats, gamma: float) -> Floats:
    """Return the criterion of the held columns with each candidate in turn.

    One column's kernel is nearly of low rank, so a few probes give its product with the rest.
    """
    spectrum, vectors = np.linalg.eigh(_bin_kernel(gamma))
    needed = spectrum > 1e-3 * spectrum[-1]
    features = (vectors[:, needed] * np.sqrt(spectrum[needed])).astype(np.float32)
    n, gains = len(held), []
    for bins in _binned(table, candidates, min(n, 4096), lambda share: None):
        probes = features[bins.T].reshape(n, -1)
        cross = gaussian_sums(held * gamma**0.5, probes, table.target)[1]
        gains.append(cross.reshape(len(bins), -1).sum(axis=1))
    return np.concatenate(gains)
