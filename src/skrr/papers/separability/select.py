"""Rank a table's columns, and decide how many to keep."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skrr.papers.separability import searches
from skrr.papers.separability.backward import eliminate
from skrr.papers.separability.counting import count_useful, found_anything
from skrr.papers.separability.ranking import Ranking, Report
from skrr.papers.separability.ranks import Ranked, rank_table
from skrr.runtime.arrays import Floats, Indices

METHODS = ("auto", "backward", "forward", "individual", "weights")
_FORWARD_DEPTH = 20  # when the count is not given
_SEARCH_SHARE = 0.2  # of the work, when permutations follow


@dataclass(frozen=True)
class Selection:
    order: Indices  # all the table's columns, the best first
    scores: Floats  # one for each of the table's columns
    count: int

    def by_source(self, source: Indices, width: int, count: int | None) -> "Selection":
        """Rank each of the user's columns by the best of those that were made from it."""
        ranked = np.append(source[self.order], np.arange(width))
        order = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
        scores = np.full(width, self.scores.min(initial=0))
        np.maximum.at(scores, source, self.scores)
        return Selection(order, scores, count or len(np.unique(ranked[: self.count])))


def select_columns(
    X: Any,
    y: Floats,
    classes: bool,
    count: int | None,
    method: str,
    regularization: float,
    alpha: float,
    rng: np.random.Generator,
    report: Report,
) -> Selection:
    """Select from a finite table, dense or sparse by columns. Classes are numbered from 0."""
    table = rank_table(X, y, classes)
    if not table.width:
        return Selection(np.arange(X.shape[1]), np.zeros(X.shape[1]), count or 0)
    by_method: dict[str, Callable[..., Ranking]] = {
        "individual": searches.individual,
        "forward": partial(searches.forward, depth=count or _FORWARD_DEPTH),
        "weights": partial(searches.weights, regularization=regularization),
    }
    search = by_method.get(method, eliminate)
    share = 1 if count else _SEARCH_SHARE
    ranking = search(table, lambda done: report(share * done))
    if count:
        return _complete(table, ranking, count, ranking.noise_level)

    count = count_useful(table, ranking, alpha, rng)
    if not count or not found_anything(
        table,
        ranking,
        lambda shuffled: search(shuffled, lambda done: None),
        alpha,
        rng,
        lambda done: report(share + (1 - share) * done),
    ):
        return _complete(table, ranking, 0, ranking.noise_level)
    return _complete(table, ranking, count, min(ranking.noise_level, ranking.scores[count - 1]))


def _complete(table: Ranked, ranking: Ranking, count: int, copy_score: float) -> Selection:
    """Give the copies and the constant columns their places in the table's ranking."""
    searched, lowest = table.source[ranking.order], ranking.scores[-1]
    scores = np.full(len(table.original), min(lowest, 0.0))
    scores[searched] = ranking.scores
    copy_score = max(copy_score, lowest)
    near = table.source[list(ranking.copies)]
    scores[near] = np.minimum(scores[table.source[list(ranking.copies.values())]], copy_score)
    exact = np.flatnonzero((table.original >= 0) & (table.original != np.arange(len(scores))))
    scores[exact] = np.minimum(scores[table.original[exact]], copy_score)
    order = np.concatenate([searched, near, exact, np.flatnonzero(table.original < 0)])
    return Selection(order[np.argsort(-scores[order], kind="stable")], scores, count)
