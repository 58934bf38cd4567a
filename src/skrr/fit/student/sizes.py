"""Try the further sizes that a limit on the largest error, or a constraint, calls for."""

from collections.abc import Callable
from functools import cache

import numpy as np

from skrr.fit.student.path import Entry, Path
from skrr.fit.student.search import STEPS, exchanged, grow

_GROWTH, _FIRST_CENTERS = 1.6, 12
_LOOSENINGS = (1.5, 2, 3, 5)  # factors on the number of centres
_SHRINKAGE = 0.95  # so up to 20 centres or terms, every size is tried
# The largest error does not fall steadily with the size, so one size that fails proves little.
_PATIENCE = 3
_BATCH_STEPS, _BATCH_RATE = 400, 0.012  # gentle, for a student that has lost a twentieth


def smallest_within(path: Path, judge: Callable[[Entry], tuple[float, int]]) -> Entry:
    """Return the smallest entry that passes, or else the one that comes nearest.

    `judge` gives an entry's largest error as a share of the limit, and its exact size.
    """
    judge = cache(judge)

    def excess(entry: Entry) -> float:
        return judge(entry)[0]

    def rank(entry: Entry) -> tuple[float, int, float]:
        return max(excess(entry), 1), judge(entry)[1], entry.error

    if min(map(excess, path.entries)) > 1:
        _grow(path, excess)
    for has_centers in (False, True):  # either kind may end as the smaller
        own = [entry for entry in path.entries if bool(entry.student.n_centers) == has_centers]
        if own and excess(first := min(own, key=rank)) <= 1:
            _shrink(path, first, excess)
    return min(path.entries, key=rank)


def loosen(path: Path, free: Entry, held: Entry) -> None:
    """Add centres, until a student that obeys the path's constraint is as good as a `free` one.

    A few Gaussians cannot lie flat without ripples. Training would bring them back, so none runs.
    """
    goal, student = path.goal, free.student
    if not student.n_centers and len(student.space) == len(goal.space):
        student = goal.of_centers(_FIRST_CENTERS, student.powers)
    for factor in _LOOSENINGS:
        count = int(min(factor * student.n_centers, path.budget.centers)) - student.n_centers
        if count <= 0 or held.error <= path.limit(held, free.error) or not path.proceed(1):
            break
        more = student.with_more(student.encode(goal.places(count)), student.powers)
        held = path.put(path.cut(more, np.inf))


def _grow(path: Path, excess: Callable[[Entry], float]) -> None:
    goal, least, failures = path.goal, min(map(excess, path.entries)), 0
    if len(goal.terms):
        path.put(goal.train(path.cut(goal.of_terms(goal.terms), np.inf, known=False), STEPS))
    whole = [own for own in path.entries if own.student.space is goal.space]
    entry = min((own for own in whole if own.student.curves is None), key=excess)
    if not entry.student.n_centers and path.budget.centers:
        student = goal.of_centers(_FIRST_CENTERS, entry.student.powers)
        entry = path.put(goal.train(path.cut(student, np.inf, known=False), STEPS))
    while 0 < entry.student.n_centers < path.budget.centers and path.proceed(1):
        if failures == _PATIENCE - 1 or min(map(excess, path.entries)) <= 1:
            break
        entry = grow(path, entry, entry.student.powers, _GROWTH)
        failures = 0 if excess(entry) < _SHRINKAGE * least else failures + 1
        least = min(least, excess(entry))


def _shrink(path: Path, entry: Entry, excess: Callable[[Entry], float]) -> None:
    goal, student, failures = path.goal, entry.student, 0
    while len(student.prices) > 1 and failures < _PATIENCE and path.proceed(1):
        student = path.cut(student, _SHRINKAGE * student.prices.sum())
        if not student.n_centers and len(student.space) == len(goal.space):
            student = exchanged(goal, student)
        if student.curves is not None and student.n_centers:
            student = goal.train_by_batches(student, _BATCH_STEPS, _BATCH_RATE, entry.error)
        else:
            student = goal.train(student, STEPS)
        failures = 0 if excess(path.put(student)) <= 1 else failures + 1
