"""Shapley values: how a change of output is shared among the columns that changed.

A coalition of columns is worth the output where those have a row's values, and the others have a
background row's. A column's value is its mean gain in worth, over all orders in which they join.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from math import comb

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.batches import map_blocks, map_rows
from skrr.runtime.formula import Formula

MOST_EXACT = 8  # columns: beyond this, the 2^n coalitions cost more than a sample of orders
TOLERANCE = 0.02  # of a sampled value's standard error, over the largest value in its row
# A round takes each background row once. Fewer rounds would not show the error.
_LEAST_ROUNDS, _MOST_ORDERS = 8, 4096
_BLOCK_ROWS = 256

# Coalitions as rows of flags, and the matrix that takes their worths to each column's value.
_Design = tuple[Floats, Floats]


@dataclass(frozen=True)
class _Game:
    """A function of coordinates, each of which belongs to one column."""

    function: Callable[[Floats], Floats]
    owners: Indices  # each coordinate's column, numbered from 0
    points: Floats
    background: Floats
    width: int  # the values' worth of work that the function does for a row

    def play(self, design: Callable[[], _Design]) -> Floats:
        """Return the mean values over the background, as (rows, columns, outputs)."""
        total = sum(self._against(row, *design()) for row in self.background)
        return np.asarray(total) / len(self.background)

    def _against(self, reference: Floats, coalitions: Floats, weights: Floats) -> Floats:
        flags, count = coalitions[:, self.owners], len(self.points) * len(coalitions)

        def mixed(start: int, step: int) -> Floats:
            rows, own = np.divmod(np.arange(start, min(start + step, count)), len(flags))
            return np.where(flags[own], self.points[rows], reference)

        worths = map_blocks(
            lambda block, _: self.function(block),
            lambda step: lambda start: mixed(start, step),
            count,
            self.width,
            may_thread=False,
        )
        return weights @ worths.reshape(len(self.points), len(flags), worths.shape[1])


def explain(
    formula: Formula, values: Floats, background: Floats, width: int
) -> tuple[Floats, Floats]:
    """Return values as (rows, used columns, outputs), and the background's mean outputs.

    Rows hold the encoding's `source` columns, and each takes `width` values' worth of work.
    """
    baseline = map_rows(formula.outputs, background, width).mean(axis=0)
    used, owners = np.unique(formula.encoding.source, return_inverse=True)
    shares = np.zeros((len(values), len(used), len(baseline)))
    if not shares.size:
        return shares, baseline

    def outputs(points: Floats) -> Floats:
        return formula.link(formula.at_points(points))

    # Each coordinate comes from one column, so rows can be mixed after they are encoded.
    encode, errors = formula.encoding.encode, np.zeros(len(values))
    for start in range(0, len(values), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        game = _Game(outputs, owners, encode(values[rows]), encode(background), width)
        if len(used) <= MOST_EXACT:
            shares[rows] = game.play(partial(_every_coalition, len(used)))
        else:
            shares[rows], errors[rows] = _sample(game, len(used))
    if errors.max() > TOLERANCE:
        warnings.warn(
            f"in {np.sum(errors > TOLERANCE):,} of the rows, a contribution's standard error is up "
            f"to {errors.max():.1%} of the row's largest",
            stacklevel=3,
        )
    return shares, baseline


def _sample(game: _Game, count: int) -> tuple[Floats, Floats]:
    """Return values, whose sum is still exact, and each row's largest relative error."""
    # All rows meet the same orders, and each stops by itself, so none depends on the others.
    rng, active = np.random.default_rng(0), np.arange(len(game.points))
    means = game.play(lambda: _there_and_back(rng.permutation(count)))
    squares, errors = np.zeros(means.shape), np.zeros(len(means))
    for done in range(2, max(_LEAST_ROUNDS, _MOST_ORDERS // len(game.background)) + 1):
        left = replace(game, points=game.points[active])
        change = left.play(lambda: _there_and_back(rng.permutation(count))) - means[active]
        means[active] += change / done
        squares[active] += change**2 * (done - 1) / done  # Welford's update
        errors[active] = np.sqrt(squares[active].max(axis=(1, 2)) / (done * (done - 1)))
        errors[active] /= np.abs(means[active]).max(axis=(1, 2)) + np.finfo(np.float64).tiny
        if done >= _LEAST_ROUNDS and not len(active := active[errors[active] > TOLERANCE]):
            break
    return means, errors


@cache
def _every_coalition(count: int) -> _Design:
    coalitions = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    chances = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    return coalitions, (np.where(coalitions, 1, -1) * chances[others]).T


def _there_and_back(places: Indices) -> _Design:
    """An order and its reverse, which together are exact for any interaction of two columns."""
    steps = np.arange(len(places) + 1)[:, None]
    gains = ((steps == places + 1) * 0.5 - (steps == places) * 0.5).T
    return np.vstack([places < steps, places >= steps]), np.hstack([gains, -gains])
