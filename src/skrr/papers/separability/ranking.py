"""What a search returns, and how it sets aside columns that repeat others."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from skrr.papers.separability.ranks import Ranked
from skrr.runtime.arrays import Floats, Indices

Report = Callable[[float], object]  # takes the share of a search that is done

MOST_COMPARED = 512  # columns, for the cost is quadratic in them
_COMPARED_ROWS = 2000  # which give a high correlation to two digits
_COPY = 0.95  # the squared rank correlation from which one column is a copy of another


@dataclass(frozen=True)
class Ranking:
    order: Indices  # the best column first; copies are not among them
    scores: Floats  # in that order, never rising
    copies: dict[int, int] = field(default_factory=dict)  # each copy, and what it copies
    noise_level: float = -np.inf  # the score that luck can reach, and the most that a copy gets


def squared_correlations(table: Ranked, columns: Indices) -> Floats:
    waves = table.waves[0][columns, :_COMPARED_ROWS]
    products = waves @ waves.T
    lengths = products.diagonal() + 1e-12
    return products**2 / np.outer(lengths, lengths)


def find_copies(table: Ranked, order: Indices) -> dict[int, int]:
    """Map each of the leading columns that nearly repeats an earlier one to that one."""
    head = order[:MOST_COMPARED]
    close = np.tril(squared_correlations(table, head) >= _COPY, -1)
    copies: dict[int, int] = {}
    for index in np.flatnonzero(close.any(axis=1)):
        originals = [int(column) for column in head[close[index]] if column not in copies]
        if originals:
            copies[int(head[index])] = originals[0]
    return copies


def by_score(table: Ranked, scores: Floats) -> Ranking:
    """Rank the columns by a score each, with copies last."""
    order = np.argsort(-scores, kind="stable")
    copies = find_copies(table, order)
    order = order[~np.isin(order, list(copies))]
    return Ranking(order, scores[order], copies)
