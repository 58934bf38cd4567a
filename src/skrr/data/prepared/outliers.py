"""Tell values that stand apart from those that are the tail of the rest."""

from dataclasses import dataclass

import numpy as np

from skrr.runtime.arrays import Floats, Indices

_FALSE_ALARM = 0.005  # under the heaviest tail that the other values allow
_TAIL_SHARE, _TAIL_LIMITS = 0.1, (5, 100)  # the values from which that tail is judged
_LEAST_INPUT_RATIO = 5.0  # a smaller gap would not harm a fit, whatever its cause
_MOST_FAR_SHARE = 0.1  # of a column's different values


def gap_above(sizes: Floats, most: int, least_ratio: float) -> float:
    """Return a size that parts at most `most` values from the rest by a gap; else infinity.

    In a power-law tail, k times the log ratio of the k-th largest value to the next is
    exponential, with a mean that the values below estimate (Hill, 1975).
    """
    tail = int(np.clip(_TAIL_SHARE * len(sizes), *_TAIL_LIMITS))
    tail = min(tail, (len(sizes) - 1) // 2)
    most = min(most, len(sizes) - 2 * tail)
    if tail < 3 or most < 1:
        return np.inf
    top = -np.sort(np.partition(-sizes, most + tail)[: most + tail + 1])
    if top[most + tail] <= 0:
        most = int(np.count_nonzero(top)) - tail - 1
    k = np.arange(1, most + 1)
    logs = np.log(np.maximum(top, 1e-300))
    sums = np.append(0, logs.cumsum())
    # Ties would make any gap look endless, so no tail counts as lighter than a normal one.
    index = np.maximum((sums[k + tail] - sums[k]) / tail - logs[k + tail], 0.15)
    gaps = logs[k - 1] - logs[k]
    chances = (1 + k * gaps / index / tail) ** -float(tail)
    found = k[(chances * k**2 < _FALSE_ALARM) & (gaps > np.log(least_ratio))]
    return float(np.exp((logs[found[-1] - 1] + logs[found[-1]]) / 2)) if len(found) else np.inf


@dataclass(frozen=True)
class FarValues:
    """Values far beyond one end of a column, in rows whose targets do not follow them."""

    column: int
    rows: Indices
    edge: float  # the last ordinary value
    nearest: float  # the far value nearest to it


def far_values(X: Floats, y: Floats, columns: Indices) -> list[FarValues]:
    """Find slips and loggers' codes. A far value is true if its target is far out as well."""
    found = []
    ordered = np.sort(X[:, columns], axis=0).astype(np.float64)  # gaps come last
    for column, values in zip(columns.tolist(), ordered.T, strict=True):
        distinct = values[np.append(True, values[1:] > values[:-1])]
        offsets = distinct / 2 - distinct[len(distinct) // 2] / 2
        steps = np.diff(offsets)
        # Most columns have no step that could be such a gap, which is quick to see.
        if len(steps) < 2 or steps.max() < np.median(np.abs(offsets)):
            continue
        most = max(2, int(_MOST_FAR_SHARE * len(distinct)))
        limit = gap_above(np.abs(offsets), most, _LEAST_INPUT_RATIO)
        inner = distinct[np.abs(offsets) < limit]
        ordinary = y[(X[:, column] >= inner[0]) & (X[:, column] <= inner[-1])]
        for side, edge in ((-1, inner[0]), (1, inner[-1])):
            rows = np.flatnonzero(side * X[:, column].astype(np.float64) > side * edge)
            beyond = (y[rows] < ordinary.min(axis=0)) | (y[rows] > ordinary.max(axis=0))
            if len(rows) and beyond.any(axis=1).mean() < 0.5:
                nearest = side * float((side * X[rows, column]).min())
                found.append(FarValues(column, rows, float(edge), nearest))
    return found


def share_a_column(X: Floats, rows: Indices) -> bool:
    """Tell whether some rows lie closer together in one column than chance would put them."""
    if len(rows) < 2:
        return False
    low, high = np.fmin.reduce(X[rows]), np.fmax.reduce(X[rows])
    among = np.maximum(((low <= X) & (high >= X)).sum(axis=0), len(rows)).min() / len(X)
    return bool(X.shape[1] * len(rows) * among ** (len(rows) - 1) < 0.05)
