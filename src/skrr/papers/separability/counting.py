"""Decide how many of a ranking's columns to keep.

Whether to keep any is a permutation test of the whole search. How many more is decided against
shadows: columns whose rows have been shuffled, so that they can be of no use.
"""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, comb, log

import numpy as np

from skrr.papers.separability.backward import CURVE_WEIGHT
from skrr.papers.separability.marginal import best_wave_scores
from skrr.papers.separability.pairs import neighbour_scores
from skrr.papers.separability.ranking import Ranking, Report
from skrr.papers.separability.ranks import Ranked, to_waves
from skrr.runtime.arrays import Floats, Indices

_LARGEST_GROUP = 5  # of columns that matter only together
_SHADOWS, _TAIL_SHARE = 300, 0.1  # which leave 30 scores to fit the tail to
_BATCH = 64  # columns that are judged in one pass
_MOST_SHADOW_CELLS = 3 * 10**7
# A result this many times the best of the first sixth of the permutations needs no more of them.
# A far greater one, as on many rows, needs still fewer.
_DECISIVE = 2.0


def found_anything(
    table: Ranked,
    ranking: Ranking,
    search: Callable[[Ranked], Ranking],
    alpha: float,
    rng: np.random.Generator,
    report: Report,
) -> bool:
    """Tell whether the search did better than it does on every one of some shuffled targets."""
    # Beating them all has a chance of 0.8 alpha at most. The rest pays for ending early.
    permutations = ceil(1.25 / alpha) - 1
    observed, best, enough = _strength(table, ranking), 1.0, max(4, permutations / 6)
    for done in range(1, permutations + 1):
        shuffled = replace(table, target=rng.permutation(table.target))
        best = max(best, _strength(shuffled, search(shuffled)))
        if observed <= best:
            return False
        if observed > _DECISIVE * max(1, enough / done) ** 1.5 * best:
            break
        report(done / permutations)
    return True


def count_useful(table: Ranked, order: Indices, alpha: float, rng: np.random.Generator) -> int:
    """Return the length of the head in which each column helps, alone or beside the others."""
    judge = _Judge(table, order, alpha, rng)
    count = 0
    while count < len(order):
        tries = len(order) - count
        batch = order[count : count + _BATCH]
        passed = judge.alone(batch, tries)
        if count:
            passed |= judge.beside(order[:count], batch, tries)
        step = int(np.argmin(np.append(passed, False))) or _next_group(judge, order, count)
        if not step:
            break
        count += step
    return count


def _strength(table: Ranked, ranking: Ranking) -> float:
    """Return the best separability of any short head of the ranking."""
    sizes = range(1, min(_LARGEST_GROUP, len(ranking.order)) + 1)
    heads = (_kernel_points(table, ranking.order[:size]) for size in sizes)
    together = max(neighbour_scores(points, points[:, :0], table.target)[1] for points in heads)
    return max(
        together, float(best_wave_scores(table.positions[ranking.order[:1]], table.target)[0]) / 2
    )


def _next_group(judge: "_Judge", order: Indices, count: int) -> int:
    """Return the size of the next group in which every column helps beside the rest, or 0."""
    left = len(order) - count
    for size in range(2, min(_LARGEST_GROUP, left) + 1):
        head = order[: count + size]
        # The permutation test has already paid for the search that found the first group.
        tries = comb(left, size) if count else left
        members = range(len(head) - 1, count - 1, -1)
        if all(judge.beside(np.delete(head, at), head[[at]], tries)[0] for at in members):
            return size
    return 0


def _kernel_points(table: Ranked, columns: Indices) -> Floats:
    return _stack(table.waves[:, columns])


def _stack(waves: Floats) -> Floats:
    return np.vstack([waves[0], CURVE_WEIGHT**0.5 * waves[1]]).T


class _Judge:
    """Compares columns with the best that some number of shadows would do."""

    def __init__(
        self, table: Ranked, order: Indices, alpha: float, rng: np.random.Generator
    ) -> None:
        self._table, self._level = table, alpha / 2  # there are two ways to pass
        count = int(np.clip(_MOST_SHADOW_CELLS // len(table.target), 50, _SHADOWS))
        shadows = rng.permuted(table.positions[rng.choice(order, count)], axis=1)
        self._shadows = _stack(to_waves(shadows))
        self._shadows_alone = best_wave_scores(shadows, table.target)

    def alone(self, columns: Indices, tries: int) -> Floats:
        scores = best_wave_scores(self._table.positions[columns], self._table.target)
        return scores > self._threshold(self._shadows_alone, tries)

    def beside(self, held: Indices, columns: Indices, tries: int) -> Floats:
        probes = np.hstack([_kernel_points(self._table, columns), self._shadows])
        scores = neighbour_scores(_kernel_points(self._table, held), probes, self._table.target)[0]
        own, shadows = map(_by_column, np.split(scores, [2 * len(columns)]))
        return own > self._threshold(shadows, tries)

    def _threshold(self, shadows: Floats, tries: int) -> float:
        """Extrapolate the shadows' upper tail, which for such sums of squares is exponential."""
        tail = np.sort(shadows)[-int(_TAIL_SHARE * len(shadows)) - 1 :]
        return float(tail[0] + np.mean(tail[1:] - tail[0]) * log(_TAIL_SHARE * tries / self._level))


def _by_column(scores: Floats) -> Floats:
    """Add up the scores of each column's two waves."""
    return scores.reshape(2, -1).sum(axis=0)
