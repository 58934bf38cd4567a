"""Find targets that the rest of the table says are slips or loggers' codes.

A typo's error stands apart from the tail of the others' errors. Errors that the noise explains,
that neighbours share, or that lie together in some column, are true.
"""

import re
from collections.abc import Callable

import numpy as np

from skrr.data.prepared.outliers import gap_above, share_a_column
from skrr.fit.teacher.model import Part, Teacher
from skrr.runtime.arrays import Array, Floats, Indices
from skrr.runtime.numpy_ops import squared_distances

_MOST_TYPOS, _MOST_CODES = 0.03, 0.25  # shares of the rows; a code is the same value each time
_LEAST_RATIO, _FAR_RATIO = 1.8, 3.0  # to the next error; to the next target
_CODE = re.compile(r"9{2,}(\.9+)?|3276[78]|65535|1e\+[1-9]\d")
_SUSPECT = 4.0  # standard deviations
_STEPS = 2.5  # of a rounded target: half for rounding, one for noise, one for the prediction's miss
_NEIGHBOURS, _MOST_CHECKED = 4, 200

Residuals = Callable[[Floats], Floats]  # of every row, given its eta


def far_targets(y: Floats) -> Indices:
    """Return the rows whose target lies far beyond all others, whether it is true or not."""
    found = [np.empty(0, dtype=np.intp)]
    for target in y.T.astype(np.float64):
        distinct = np.unique(target)
        offsets = np.abs(distinct / 2 - distinct[len(distinct) // 2] / 2)
        far = distinct[offsets > gap_above(offsets, _most_typos(len(y)) + 1, _FAR_RATIO)]
        # Zero is no code: it is what most amounts are when they are not large.
        rows = np.flatnonzero(np.isin(target, far[far != 0]))
        found += [rows] if len(rows) <= max(1, _MOST_CODES * len(y)) else []
    return np.unique(np.concatenate(found))


def are_codes(y: Floats) -> Array:
    """Tell for each row whether a target is a value that loggers write for a failed reading."""
    return np.array(
        [any(_CODE.fullmatch(f"{abs(own):.7g}") for own in row) for row in y.tolist()], dtype=bool
    )


def _most_typos(count: int) -> int:
    return max(1, int(_MOST_TYPOS * count))


def without_the_worst(teacher: Teacher) -> tuple[Floats, Floats]:
    """Return each row's prediction when it is left out, and that prediction's variance.

    The worst rows are left out for good, one by one, so that none hides another or taints the rest.
    """
    sample = teacher.sample
    predictions, variances = np.empty((2, *sample.targets.shape))
    for part in teacher.parts:
        residuals, relative = _deleted_residuals(part)
        predictions[:, part.targets] = -residuals / np.sqrt(sample.weights)[:, None]
        own = np.maximum(relative - part.fit.noise, 0) / sample.weights
        variances[:, part.targets] = np.outer(own, part.fit.signal)
    return predictions + sample.targets + teacher.offset, variances


def _deleted_residuals(part: Part) -> tuple[Floats, Floats]:
    lower, dual = part.fit.inverse, part.fit.dual.astype(np.float64)
    diagonal, updates = lower.diagonal().astype(np.float64), np.empty((0, len(dual)))
    residuals, variances = dual / diagonal[:, None], 1 / diagonal
    alive = np.ones(len(dual), dtype=bool)
    for _ in range(_most_typos(len(dual))):
        sizes = relative_sizes(residuals / np.sqrt(variances)[:, None]) * alive
        if sizes[row := int(sizes.argmax())] < _SUSPECT:
            break
        column = np.append(lower[row, :row], lower[row:, row]) - updates[:, row] @ updates
        updates = np.vstack([updates, column / np.sqrt(diagonal[row])])
        dual -= np.outer(column, dual[row] / diagonal[row])
        diagonal, alive[row] = np.maximum(diagonal - updates[-1] ** 2, 1e-9 * diagonal), False
        residuals[alive], variances[alive] = (dual / diagonal[:, None])[alive], 1 / diagonal[alive]
    return residuals, variances


def relative_sizes(errors: Floats, doubted: Indices | None = None) -> Floats:
    """Return each row's largest error over the targets, in robust standard deviations."""
    sizes = np.abs(errors)
    # Four fifths of a standard normal variable's values lie within 1.28.
    usual = np.quantile(
        sizes if doubted is None else np.delete(sizes, doubted, axis=0), 0.8, axis=0
    )
    return (sizes / (usual / 1.28 + 1e-9)).max(axis=1)


def find_typos(
    teacher: Teacher,
    unit: Floats,
    targets: Floats,
    weights: Floats,
    residuals: Residuals,
    doubted: Indices,
    zeros: Array,
) -> Indices:
    """Judge all the rows that the teacher's sample was drawn from. `targets` are as it fits them.

    The teacher has given no weight to the `doubted` rows, which may be many. `zeros` tells for
    each row whether all its targets are 0.
    """
    members = teacher.sample.members
    predictions, variances = (own[members] for own in without_the_worst(teacher))
    if len(others := np.flatnonzero(members < 0)):
        predictions[others], variances[others] = teacher.predict(unit[others]), 0
    errors = residuals(predictions)
    noise = teacher.noise / (weights / weights.mean())[:, None] + 1e-30
    if len(others):  # the variance is slow to find, and matters only where the error is large
        worst = others[np.argsort(-relative_sizes(errors / np.sqrt(noise))[others])[:_MOST_CHECKED]]
        variances[worst] = teacher.variance(unit[worst])
    sizes = relative_sizes(errors / np.sqrt(noise + variances), doubted)
    # Where zeros are usual, their errors tell nothing of how large the other amounts can be.
    most = _most_typos(len(sizes))
    telling = sizes[~zeros] if zeros.sum() > most else sizes
    suspects = np.flatnonzero(sizes > gap_above(telling, most + len(doubted), _LEAST_RATIO))
    if not len(suspects):
        return suspects
    return _confirm(suspects, unit, teacher.relevance * teacher.standardise(unit), targets, errors)


def _confirm(suspects: Indices, X: Floats, points: Floats, y: Floats, errors: Floats) -> Indices:
    """Return the suspects that no column and no neighbours vouch for. `points` give distances."""
    if not len(suspects) or share_a_column(X, suspects):
        return suspects[:0]
    # A row far beyond the others' inputs has nothing to be judged by.
    others = np.delete(points, suspects, axis=0)
    beyond = np.abs(
        points[suspects] - points[suspects].clip(others.min(axis=0), others.max(axis=0))
    )
    suspects = suspects[beyond.max(axis=1) <= np.ptp(others, axis=0).max() / 4]
    if not 0 < len(suspects) <= _MOST_CHECKED:
        return suspects
    distances = squared_distances(points[suspects], points)
    distances[:, suspects] = np.inf
    count = min(_NEIGHBOURS, len(points) - len(suspects) - 1)
    nearby = y[np.argpartition(distances, count, axis=1)[:, :count]]
    # Where the function itself changes fast, as at a kink, a large error is no surprise. Nor is a
    # step or two of a rounded target, however seldom the noise makes one.
    steps = np.diff(np.sort(np.delete(y, suspects, axis=0), axis=0), axis=0)
    step = np.nan_to_num(np.fmin.reduce(np.where(steps > 0, steps, np.nan), initial=np.nan))
    odd = np.abs(y[suspects] - np.median(nearby, axis=1)) > np.ptp(nearby, axis=1)
    large = np.abs(errors[suspects]) > np.maximum(np.ptp(nearby, axis=1) / 2, _STEPS * step)
    return suspects[(odd & large).any(axis=1)]
