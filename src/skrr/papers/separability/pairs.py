"""Sums over pairs of rows, weighted by how alike their targets are. The diagonal is left out.

Many rows are paired only within blocks, which keeps the time linear in them.
"""

from collections.abc import Iterator

import numpy as np
from array_api_compat import device

from skrr.data.rows.blocks import Block, beside, namespace
from skrr.data.rows.exponential import bounded_exp
from skrr.data.rows.memory import MemoryRows
from skrr.runtime.arrays import Array, Floats

_ONE_BLOCK, _BLOCK = 2500, 1024  # rows: up to the first, all pairs are cheap enough
_PANEL = 128  # rows of a block's kernel at a time, which then stay in the processor's cache
_ABOVE = np.triu(np.ones((_PANEL, _PANEL), np.float32), 1)
# Exponents are scaled to this standard deviation, so each row has some neighbours.
_SHARPNESS = 1.5


def blocks(*arrays: Floats) -> MemoryRows:
    """Return rows in blocks of nearly equal size."""
    return MemoryRows.of(*arrays, block_rows=_ONE_BLOCK if len(arrays[0]) <= _ONE_BLOCK else _BLOCK)


def neighbour_scores(points: Floats, probes: Floats, target: Floats) -> tuple[Floats, float]:
    """Return how fast separability would rise with each probe's weight, and separability itself.

    Both are in standard deviations of their value on noise. All arrays have a row for each row.
    Squared distances are centred by row and column, so that no row is everyone's neighbour,
    which leaves inner products. Each row of the kernel is scaled to sum to 1.
    """
    half = min(len(points) // 2, 128)
    sample = points[:half] @ points[half : 2 * half].T
    sharpness = _SHARPNESS / max(float(np.sqrt(np.mean(sample * sample))), 0.1)

    def sums(points: Array, probes: Array, target: Array) -> Block:
        xp = namespace(points)
        extended = xp.concat([target, xp.ones_like(target[:, :1])], axis=1)
        panels, products = list(_panels(points * sharpness, points)), xp.zeros_like(extended)
        for rows, later, kernel in panels:
            products[rows, :] += kernel @ extended[later, :]
            products[later, :] += (extended[rows, :].T @ kernel).T
        mass = products[:, -1:] + 1e-30
        agreement = xp.sum(products[:, :-1] * target, axis=1, keepdims=True) / mass
        # Rows that their neighbours already explain count for less, so that a column that adds
        # something beats one that repeats what is known.
        size = xp.clip(xp.sum(target * target, axis=1, keepdims=True), 0.5, None)
        own = xp.concat([target, -agreement], axis=1) * (bounded_exp(-agreement / size) / mass)
        first, second = xp.concat([own, extended], axis=1), xp.concat([extended, own], axis=1)
        gradient, squares = xp.zeros_like(probes[0, :]), []
        for rows, later, kernel in panels:
            kernel *= first[rows, :] @ second[later, :].T
            flat = xp.reshape(kernel, (-1,))
            squares.append(flat @ flat)
            gradient += xp.sum((kernel @ probes[later, :]) * probes[rows, :], axis=0)
        return (xp.concat([gradient, xp.stack([xp.sum(agreement), xp.sum(xp.stack(squares))])]),)

    (totals,) = blocks(points, probes, target).sum(sums)
    standard = totals[:-1] / np.sqrt(totals[-1] + 1e-12)
    return standard[:-1], float(standard[-1])


def gaussian_sums(points: Floats, probes: Floats, target: Floats) -> tuple[float, Floats, Floats]:
    """With M the Gaussian kernel times the targets' likeness, return means over pairs (i, k).

    They are of M itself, which is the paper's criterion; of M p_i p_k for each probe p; and of
    M p_i^2.
    """

    def sums(points: Array, probes: Array, target: Array) -> Block:
        xp = namespace(points)
        squares = xp.sum(points * points, axis=1, keepdims=True)
        left = xp.concat([2 * points, -squares, xp.ones_like(squares)], axis=1)
        right = xp.concat([points, xp.ones_like(squares), -squares], axis=1)
        totals = []
        for rows, later, kernel in _panels(left, right):
            kernel *= target[rows, :] @ target[later, :].T
            own, others, by_row = probes[rows, :], probes[later, :], xp.sum(kernel, axis=1)
            cross = 2 * xp.sum((kernel @ others) * own, axis=0)
            squares = by_row @ (own * own) + xp.sum(kernel, axis=0) @ (others * others)
            totals.append(xp.concat([2 * xp.sum(by_row, keepdims=True), cross, squares]))
        n = points.shape[0]
        return xp.sum(xp.stack(totals), axis=0), beside(np.array(n * (n - 1.0)), points)

    totals, pairs = blocks(points, probes, target).sum(sums)
    cross, own = np.split(totals[1:] / pairs, 2)
    return float(totals[0] / pairs), cross, own


def _panels(left: Array, right: Array) -> Iterator[tuple[slice, slice, Array]]:
    """Yield the symmetric exp(left right') above its diagonal: some rows, against those after."""
    xp, count = namespace(left), left.shape[0]
    step = min(_PANEL, count) if xp is np else count  # a GPU wants few and large products
    above = _ABOVE
    if xp is not np:
        above = xp.triu(xp.ones((step, step), dtype=left.dtype, device=device(left)), k=1)
    for start in range(0, count, step):
        rows, later = slice(start, min(start + step, count)), slice(start, count)
        kernel = bounded_exp(left[rows, :] @ right[later, :].T, overwrite=True)
        size = kernel.shape[0]
        kernel[:, :size] *= above[:size, :size]
        yield rows, later, kernel
