"""Kernel class separability (Wang, 2008): the traces of the scatter matrices, and their bounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from skrr.data.rows.engine import current_engine
from skrr.runtime.arrays import Floats, Indices

_TILE = 256  # rows and columns of the kernel that stay in the processor's cache
_WIDTH_ROWS = 2000  # enough to settle one number, at a cost that is quadratic in them

# Takes two sets of rows and the weight of each column, and gives the kernel's matrix.
WeightedKernel = Callable[[Floats, Floats, Floats], Floats]


@dataclass(frozen=True)
class Separability:
    """The traces for one kernel. A field is None where its derivation does not hold.

    Attributes
    ----------
    between, within, total : float
        The traces of the scatter matrices, diagonal included.
    criterion : float
        `between` without the kernel's diagonal, which adds the number of classes less 1.
    gamma : float or ndarray
        The weight that was given, or the shared weight that was found.
    radius_bound : float
        The smallest enclosing ball's squared radius is at least this (9).
    margin_bound, radius_margin_bound : float or None
        For two classes. A hard-margin SVM's squared margin is at most the first (5), and the
        squared radius over it is at least the second.
    fisher_bound : float or None
        For two classes. The kernel Fisher criterion is at least this (16).
    alignment, alignment_bound : float or None
        For two classes, the kernel's alignment with the labels as +1 and -1. If they have one size
        and no kernel value is negative, it is at least the bound (10 to 13).

    Examples
    --------
    >>> import skrr
    >>> found = skrr.separability([[0], [0], [9], [9]], ["a", "a", "b", "b"], gamma=1)
    >>> found.between, found.within
    (2.0, 0.0)
    """

    between: float
    within: float
    total: float
    criterion: float
    gamma: float | Floats
    radius_bound: float
    margin_bound: float | None = None
    radius_margin_bound: float | None = None
    fisher_bound: float | None = None
    alignment: float | None = None
    alignment_bound: float | None = None


def measure(
    X: Floats, labels: Indices, gamma: float | Floats, kernel: WeightedKernel
) -> Separability:
    """Measure classes numbered from 0, under a kernel whose diagonal is 1."""
    n, counts = len(X), np.bincount(labels)
    in_class, whole, squares, least = _kernel_sums(X, labels, gamma, kernel)
    # Rounding can take a trace that is 0 just below it.
    total = max(n - whole / n, 0.0)  # tr(S_T)
    between = float(np.clip(np.sum(in_class / counts) - whole / n, 0, total))  # tr(S_B)
    general = (between, total - between, total, between - (len(counts) - 1), gamma, total / n)
    if len(counts) != 2:
        return Separability(*general)
    gap = 4 - between * n / int(counts[0]) / int(counts[1])  # 4 less the means' squared distance
    balanced = counts[0] == counts[1] and least >= 0
    return Separability(
        *general,
        margin_bound=1 / gap if gap > 0 else np.inf,  # (5)
        radius_margin_bound=total / n * gap,
        fisher_bound=between / total if total else None,  # (16)
        alignment=float((2 * in_class.sum() - whole) / n / np.sqrt(squares)),
        alignment_bound=float(between / np.sqrt(whole)) if balanced else None,  # (10) to (13)
    )


def best_gamma(X: Floats, labels: Indices, kernel: WeightedKernel, typical: float) -> float:
    """Return the shared weight that maximises the criterion, searching about a typical one."""
    if len(X) > _WIDTH_ROWS:
        rows = np.random.default_rng(0).choice(len(X), _WIDTH_ROWS, replace=False)
        X, labels = X[rows], np.unique(labels[rows], return_inverse=True)[1]
    power, criterion = maximise_over_octaves(
        lambda power: measure(X, labels, typical * 2**power, kernel).criterion, -4, 14
    )
    # With no sign of the classes, the criterion only creeps up to 0 as the kernel vanishes.
    return typical * 2**power if criterion > 1e-6 else typical


def maximise_over_octaves(
    function: Callable[[float], float], lowest: int, highest: int
) -> tuple[float, float]:
    """Return the best argument and its value: scan every other whole number, then refine."""
    start = max(range(lowest, highest + 1, 2), key=function)
    bounds = max(start - 2, lowest), min(start + 2, highest)
    found = minimize_scalar(lambda at: -function(at), bounds=bounds, options={"xatol": 0.02})
    return float(found.x), -float(found.fun)


def _kernel_sums(
    X: Floats, labels: Indices, gamma: float | Floats, kernel: WeightedKernel
) -> tuple[Floats, float, float, float]:
    """Return the kernel's sum within each class and in all, its sum of squares, and its least."""
    order = np.argsort(labels, kind="stable")  # so that most tiles hold no pair of one class
    X, labels, weights = X[order], labels[order], np.broadcast_to(gamma, X.shape[1])

    def of_strip(start: int) -> tuple[Floats, float, float, float]:
        in_class, whole, squares, least = np.zeros(labels[-1] + 1), 0.0, 0.0, 1.0
        rows = slice(start, start + _TILE)
        for other in range(start, len(X), _TILE):
            columns = slice(other, other + _TILE)
            tile = kernel(X[rows], X[columns], weights)
            copies = 1 if other == start else 2  # the kernel is symmetric
            if other == start:
                np.fill_diagonal(tile, 1)
            whole += copies * float(tile.sum())
            squares += copies * float(np.vdot(tile, tile))
            least = min(least, float(tile.min()))
            if labels[rows][-1] >= labels[other]:
                same = np.sum(tile, axis=1, where=labels[rows, None] == labels[columns])
                in_class += copies * np.bincount(labels[rows], same, len(in_class))
        return in_class, whole, squares, least

    strips = current_engine().threads.each(of_strip, range(0, len(X), _TILE))
    in_class, whole, squares, least = zip(*strips, strict=True)
    return np.sum(in_class, axis=0), sum(whole), sum(squares), min(least)
