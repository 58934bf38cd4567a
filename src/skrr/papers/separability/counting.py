"""Decide how many of a ranking's columns to keep.

Whether to keep any is a permutation test of the whole search. How many more is decided against
shadows: columns whose rows have been shuffled, so that they can be of no use.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from math import ceil, comb, log, sqrt

import numpy as np

from skrr.papers.separability.backward import CURVE_WEIGHT
from skrr.papers.separability.marginal import best_wave_scores
from skrr.papers.separability.pairs import neighbour_scores
from skrr.papers.separability.ranking import Ranking, Report
from skrr.papers.separability.ranks import Ranked, to_waves
from skrr.runtime.arrays import Floats, Indices

_LARGEST_GROUP = 5  # of columns that matter only together
_SHADOWS, _TAIL_SHARE = 300, 0.1  # which leave 30 scores to fit the tail to
_FIRST_SHADOWS = 16  # which show the level of noise, and so settle the clear cases
_BATCHES = (4, 64)  # columns that are judged in one pass: as many as have passed, within these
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
    separabilities: list[float] = []
    for size, own in enumerate(_separabilities(table, ranking), start=1):
        # A head may be so strong that no choice of as many columns could reach it by luck.
        if own > _beyond_luck(_LARGEST_GROUP * comb(table.width, size) / (alpha / 20)):
            return True
        separabilities.append(own)
    # Beating them all has a chance of 0.8 alpha at most. The rest pays for ending early.
    permutations = ceil(1.25 / alpha) - 1
    observed, best, enough = (
        _strength(table, ranking, separabilities),
        1.0,
        max(4, permutations / 6),
    )
    for done in range(1, permutations + 1):
        shuffled = replace(table, target=rng.permutation(table.target))
        found = search(shuffled)
        best = max(best, _strength(shuffled, found, _separabilities(shuffled, found)))
        if observed <= best:
            return False
        if observed > _DECISIVE * max(1, enough / done) ** 1.5 * best:
            break
        report(done / permutations)
    return True


def count_useful(table: Ranked, ranking: Ranking, alpha: float, rng: np.random.Generator) -> int:
    """Return the length of the head in which each column helps, alone or beside the others."""
    order, count = ranking.order, 0
    judge = _Judge(table, order, alpha, rng)
    while count < len(order):
        tries, batch = len(order) - count, order[count:][: np.clip(count, *_BATCHES)]
        passed = judge.alone(batch, tries)
        if count and not passed.all():
            passed |= judge.beside(order[:count], batch, tries)
        step = int(np.argmin(np.append(passed, False))) or _next_group(judge, ranking, count)
        if not step:
            break
        count += step
    return count


def _beyond_luck(odds: float) -> float:
    """Return what a standardised sum of squares exceeds only against such odds, at the worst.

    The bound is that of Laurent and Massart (2000), where one square outweighs the others.
    """
    return sqrt(2) * (log(odds) + sqrt(log(odds)))


def _separabilities(table: Ranked, ranking: Ranking) -> Iterator[float]:
    """Yield that of each short head of the ranking."""
    for size in range(1, min(_LARGEST_GROUP, len(ranking.order)) + 1):
        points = _kernel_points(table, ranking.order[:size])
        yield neighbour_scores(points, points[:, :0], table.target)[1]


def _strength(table: Ranked, ranking: Ranking, separabilities: Iterable[float]) -> float:
    alone = best_wave_scores(table.positions[ranking.order[:1]], table.target)[0]
    return max(*separabilities, float(alone) / 2)


def _next_group(judge: "_Judge", ranking: Ranking, count: int) -> int:
    """Return the size of the next group in which every column helps beside the rest, or 0."""
    order, left = ranking.order, len(ranking.order) - count
    for size in range(2, min(_LARGEST_GROUP, left) + 1):
        if count and ranking.scores[count + size - 1] < ranking.noise_level:
            break  # the search has seen that column beside the better ones already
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
        self._order, self._rng = order, rng
        self._most = int(np.clip(_MOST_SHADOW_CELLS // len(table.target), 50, _SHADOWS))
        self._shadows = table.positions[:0]

    def alone(self, columns: Indices, tries: int) -> Floats:
        return self._passes(partial(best_wave_scores, target=self._table.target), columns, tries)

    def beside(self, held: Indices, columns: Indices, tries: int) -> Floats:
        points, target = _kernel_points(self._table, held), self._table.target

        def score(positions: Floats) -> Floats:
            scores = neighbour_scores(points, _stack(to_waves(positions)), target)[0]
            return scores.reshape(2, -1).sum(axis=0)  # of each column's two waves

        return self._passes(score, columns, tries)

    def _passes(self, score: Callable[[Floats], Floats], columns: Indices, tries: int) -> Floats:
        def beside_shadows(count: int) -> list[Floats]:
            if (lacking := count - len(self._shadows)) > 0:
                drawn = self._table.positions[self._rng.choice(self._order, lacking)]
                self._shadows = np.vstack([self._shadows, self._rng.permuted(drawn, axis=1)])
            scores = score(np.vstack([self._table.positions[columns], self._shadows[:count]]))
            return np.split(scores, [len(columns)])

        own, shadows = beside_shadows(_FIRST_SHADOWS)
        # The threshold lies between those of a light tail and of the heaviest. So few shadows may
        # understate the noise, whose deviation is about 1.
        leads, odds = own - shadows.mean(), tries / self._level
        passed = leads > max(shadows.std(), 1) * _beyond_luck(odds)
        if (passed | (leads < shadows.std() * sqrt(log(odds)))).all():
            return passed
        own, shadows = beside_shadows(self._most)
        return own > self._threshold(shadows, tries)

    def _threshold(self, shadows: Floats, tries: int) -> float:
        """Extrapolate the shadows' upper tail, which for such sums of squares is exponential."""
        tail = np.sort(shadows)[-int(_TAIL_SHARE * len(shadows)) - 1 :]
        return float(tail[0] + np.mean(tail[1:] - tail[0]) * log(_TAIL_SHARE * tries / self._level))
