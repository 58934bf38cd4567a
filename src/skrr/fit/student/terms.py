"""Which polynomial terms a student is offered."""

import heapq
from math import comb

import numpy as np

from skrr.runtime.arrays import Floats, Indices

# More are offered only if the teacher's own polynomial has more.
_USUAL_COUNT, _MOST_COUNT = 80, 330
_LARGEST_DEGREE = 10  # beyond which powers cancel too much for single precision
_LEAST_RELEVANCE = 0.01


def candidate_terms(relevance: Floats, levels: Indices, degree: int) -> Indices:
    """Return the powers of the likeliest terms: the low ones, of the columns that matter most.

    No power is higher than a column's different values can show.
    """
    width = len(relevance)
    if width > _MOST_COUNT:  # a centre is then as cheap as a line through all the columns
        return np.empty((0, width), dtype=np.intp)
    relevant = relevance > _LEAST_RELEVANCE
    own = comb(int(relevant.sum()) + degree, degree) + int((~relevant).sum())
    count = int(np.clip(max(own if degree > 1 else 0, width + 20), _USUAL_COUNT, _MOST_COUNT))
    costs = (1 - np.log(np.maximum(relevance, 1e-6)) / 3).tolist()
    idle = set(np.flatnonzero(~relevant).tolist())

    def cost(factors: tuple[int, ...]) -> float:
        in_teacher = len(factors) <= degree and idle.isdisjoint(factors)
        return sum(costs[at] for at in factors) / (100 if in_teacher or len(factors) == 1 else 1)

    found: list[tuple[int, ...]] = []
    waiting: list[tuple[float, tuple[int, ...]]] = sorted(
        (cost((at,)), (at,)) for at in range(width)
    )
    leading = np.sort(np.argsort(costs, kind="stable")[:16]).tolist()
    while waiting and len(found) < count:
        found.append(factors := heapq.heappop(waiting)[1])
        for at in leading if len(factors) < _LARGEST_DEGREE and factors[0] in leading else ():
            if at >= factors[-1] and factors.count(at) + 1 < levels[at]:
                heapq.heappush(waiting, (cost((*factors, at)), (*factors, at)))
    return np.array([np.bincount(factors, minlength=width) for factors in found], dtype=np.intp)
