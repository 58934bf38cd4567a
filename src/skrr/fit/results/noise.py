"""Explain the logarithm of the errors' size by a few ramps, each over one variable.

The errors are taken to be Laplacian, whose Fisher information is the same for every row, so each
scoring step is plain least squares.
"""

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding

_KNOTS = np.linspace(0.01, 0.99, 9)  # as shares of the rows
# A ramp runs from one knot to another: over an eighth of the rows, a quarter, a half or all.
_SPANS = np.array([(at, at + size) for size in (1, 2, 4, 8) for at in range(0, 8, size)]).T
_MOST_RAMPS, _LEAST_ROWS = 8, 30
_LARGEST_RATIO = 5.0  # an error counts as at most this many times its expected size
_LEAST_SIZE = 0.02  # of the mean, so that errors of exactly 0 do not pull the level down for ever
_STEPS = 3


def fit_ramps(
    variables: Floats, errors: Floats, weights: Floats, clusters: Indices
) -> tuple[Encoding, Floats, Floats]:
    """Return ramps from 0 to 1, their weights for each target, and what leaving a row out does.

    The last is the factor by which each scaled error would then be larger.
    """
    knots = np.quantile(variables, _KNOTS, axis=0).T
    low, high = knots[:, _SPANS[0]].ravel(), knots[:, _SPANS[1]].ravel()
    rising = np.flatnonzero(
        (high - low > 1e-9 * np.abs(high) + 1e-300) & (len(errors) >= _LEAST_ROWS)
    )
    low, high = low[rising], high[rising]
    ramps = Encoding.of_numbers(rising // _SPANS.shape[1], low, high, low, 1 / (high - low))
    roots = np.sqrt(weights / weights.mean())
    candidates = ramps.encode(variables[:, ramps.source]).T * roots
    # The more variables are tried, the more the best of them gains by luck.
    threshold = 2 * np.log(variables.shape[1]) + 7

    found = [_fit_one(candidates, np.abs(each), roots, clusters, threshold) for each in errors.T]
    kept = np.unique(np.concatenate([chosen for chosen, _, _ in found]))
    ramp_weights = np.zeros((len(kept), len(found)))
    for target, (chosen, slopes, _) in enumerate(found):
        ramp_weights[np.searchsorted(kept, chosen), target] = slopes
    return ramps.subset(kept), ramp_weights, np.column_stack([each[2] for each in found])


def _fit_one(
    candidates: Floats, sizes: Floats, roots: Floats, clusters: Indices, threshold: float
) -> tuple[Indices, Floats, Floats]:
    """Add the ramp with the best score while that is significant."""
    sizes = sizes / (np.mean(sizes * roots**2) or 1) + _LEAST_SIZE
    chosen: list[int] = []
    basis, logs = roots[None] / np.linalg.norm(roots), np.zeros(len(sizes))
    lengths = np.vecdot(candidates, candidates)
    remaining = lengths - (candidates @ basis[0]) ** 2
    while True:
        for _ in range(_STEPS):
            logs += basis @ (roots * _pulls(sizes, logs)) @ basis / roots
        pulls = roots * _pulls(sizes, logs)
        pulls -= basis @ pulls @ basis
        if len(chosen) == _MOST_RAMPS or not len(candidates):
            break
        best = int(np.argmax((candidates @ pulls) ** 2 / (remaining + 1e-6 * lengths + 1e-300)))
        direction = candidates[best] - basis @ candidates[best] @ basis
        # Judged by whole clusters, lest one group's large errors pass for a pattern.
        terms = np.bincount(clusters, direction * pulls)
        variance = (terms @ terms + np.mean(pulls**2) * (direction @ direction)) / 2
        if terms.sum() ** 2 <= threshold * variance + 1e-12:
            break
        chosen.append(best)
        basis = np.vstack([basis, direction / np.linalg.norm(direction)])
        remaining -= (candidates @ basis[-1]) ** 2
    design = np.vstack([roots, candidates[chosen]]).T
    slopes = np.linalg.lstsq(design, roots * logs)[0][1:]
    leverage = np.minimum(np.sum(basis[1:] ** 2, axis=0), 0.5)
    optimism = np.exp(np.minimum(leverage / (1 - leverage) * _pulls(sizes, logs), 1))
    return np.array(chosen, dtype=np.intp), slopes, optimism


def _pulls(sizes: Floats, logs: Floats) -> Floats:
    return np.minimum(sizes * np.exp(-logs), _LARGEST_RATIO) - 1
