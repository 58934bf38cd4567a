"""Search for the smallest student that is good enough: delete backward, train the rest, repeat.

A term and a centre are both columns of one design matrix, so one deletion prunes them together, by
the loss for each stored number.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skrr.fit.student import parts
from skrr.fit.student.goal import Goal
from skrr.fit.student.minibatch_search import MinibatchSearch
from skrr.fit.student.model import Student
from skrr.fit.student.path import Budget, Entry, Path
from skrr.fit.student.space import Space
from skrr.runtime.arrays import Indices

_FIRST_CANDIDATES, _FIRST_SIZES, _MOST_MIXED_TERMS = 250, (4, 64), 24
# Deletion alone may raise the error by this much, in the goal's unit, for training wins it back.
_RECOVERABLE_ERROR = 0.15
# A centre that has not yet moved gives about a third of what it will.
_UNTRAINED_WORTH = 3.0
_GROWTH, _SHRINKAGE, STEPS = 1.6, 0.78, 40
# Noisy targets can show no gain from a few more centres and a large one from many more.
_NOISY_FIRST_SIZE, _NOISY_GROWTH = 32, 2.0
# Sizes that are not good enough serve only to complete the path.
_QUICK_SHRINKAGE, _QUICK_STEPS = 0.5, 10
_MOST_EXCHANGED = 32  # among more terms, one more or less hardly matters


def search(
    goal: Goal, budget: Budget, proceed: Callable[[float], bool]
) -> tuple[Entry, list[Entry]]:
    """Return the chosen entry, and the size path around it."""
    path = Path(goal, budget, proceed)
    final = explore(path)
    return final, path.around(final)


def explore(path: Path) -> Entry:
    """Fill an empty path, and return the entry that it chooses."""
    goal, budget = path.goal, path.budget
    _add(path, path.cut(goal.of_terms(goal.terms[:0]), np.inf, known=False), _QUICK_STEPS)
    _add_polynomials(path)
    # Where a polynomial will do, centres are of use only if they take fewer bytes.
    if reached := not goal.is_noisy and path.best == 0:
        _keep_significant(path, _trimmed(path, path.chosen()))
        path.budget = replace(budget, numbers=path.chosen().size)
    flawless = goal.is_noisy and path.least_error <= path.limit(path.chosen(), 0)
    if budget.centers and not flawless and not (reached and path.chosen().worth < _FIRST_SIZES[0]):
        _add_centers(path, budget.numbers)
    final = path.chosen()
    # On noisy rows, Schwarz's criterion has already settled a polynomial's terms.
    if final.student.curves is None and (final.student.n_centers or not goal.is_noisy):
        final = _without_idle_coordinates(path, _trimmed(path, final))
    path.budget = budget
    return final


def _add(path: Path, student: Student, steps: int) -> Entry:
    return path.put(path.goal.train(student, steps))


def _add_polynomials(path: Path) -> None:
    goal = path.goal

    def prune(space: Space, terms: Indices) -> None:
        student = replace(goal.of_terms(terms), space=space)
        _shrink(
            path, _add(path, path.cut(student, np.inf, False, within_budget=False), _QUICK_STEPS)
        )

    if not len(goal.terms):
        return
    prune(goal.space, goal.terms)
    # A polynomial of the columns as they are is cheaper to compute, and can be read.
    straight = replace(goal.space, warps=0 * goal.space.warps)
    if goal.space.warps.any() and (goal.is_noisy or path.best == 0):
        prune(straight, goal.terms)
    if goal.is_noisy:  # among many terms, luck can put a high power in a line's place
        prune(straight, goal.terms[goal.terms.sum(axis=1) == 1])
    students, errors = zip(*((own.student, own.errors) for own in path.entries), strict=True)
    pairs = zip(path.entries, goal.among_polynomials(list(students), np.array(errors)), strict=True)
    path.entries = [replace(entry, errors=own) for entry, own in pairs]


def _add_centers(path: Path, most: float) -> None:
    """Plain centres share their widths. On many noisy rows they set the mark for richer ones."""
    goal = path.goal
    same = [own for own in path.entries if own.student.space is goal.space]
    small = [own for own in same if len(own.student.powers) <= _MOST_MIXED_TERMS]
    terms = min(small, key=lambda entry: entry.error).student.powers
    student = goal.of_centers(_FIRST_CANDIDATES, terms)
    if most < np.inf:
        student = _narrow_enough(goal, student, most)
    terms = student.powers
    grown = [_add(path, _first(path, student), STEPS)]
    rich = goal.suits_minibatches and len(goal.space) <= parts.MOST_COLUMNS
    if rich and path.proceed(0.3):
        MinibatchSearch(path).run()
    while not rich or grown[-1].error <= path.least_error + 4 * path.slack(grown[-1]):
        if not (_worth_growing(path, grown) and path.proceed(0.6 - 0.35 / len(grown))):
            break
        grown.append(grow(path, grown[-1], terms, _NOISY_GROWTH if goal.is_noisy else _GROWTH))
    top = next(filter(path.is_good, grown), min(grown, key=lambda entry: entry.error))
    _shrink(path, top, until_terms=True)


def grow(path: Path, entry: Entry, terms: Indices, factor: float) -> Entry:
    """Offer more centres and these terms, and keep so many times the numbers."""
    last = entry.student
    places = path.goal.places(int(2 * factor * max(entry.worth, 2)))
    more = last.with_more(last.encode(places), terms)
    worth = np.where(np.arange(more.n_centers) < last.n_centers, 1, _UNTRAINED_WORTH)
    keep = factor * last.prices.sum() + more.prices[0]
    return _add(path, path.cut(more, keep, worth=worth), STEPS)


def _narrow_enough(goal: Goal, student: Student, most: float) -> Student:
    """Leave out the weakest columns, while their encodings would take half of the budget."""
    order = np.argsort(-goal.scales / goal.space.standardising, kind="stable")
    affordable = goal.n_numbers[order].cumsum() <= most / 2
    kept = order[: max(1, np.count_nonzero(affordable))]
    return student if affordable.all() else student.only(np.sort(kept))


def _first(path: Path, student: Student) -> Student:
    """Delete candidates for as long as training the rest is likely to make up for it."""
    goal, worth, price = path.goal, np.full(student.n_centers, _UNTRAINED_WORTH), student.prices[0]
    keep = _NOISY_FIRST_SIZE * price
    if not goal.is_noisy:
        system, weight = goal.system(student, known=False)
        order, rises = system.deletions(goal.loss, student.prices, worth)
        needed = student.prices[order[rises.cumsum() > _RECOVERABLE_ERROR * weight]].sum()
        keep = np.clip(needed, *(price * np.array(_FIRST_SIZES)))
    return path.cut(student, keep, known=False, worth=worth)


def _worth_growing(path: Path, grown: list[Entry]) -> bool:
    last, budget = grown[-1], path.budget
    full = last.size + last.student.prices.max(initial=0) > budget.numbers
    if full or last.student.n_centers >= budget.centers or last.error <= path.limit(last, 0):
        return False
    if len(grown) == 1:
        return True
    if path.goal.is_noisy:
        return grown[-2].error > path.limit(grown[-2], last.error)
    return last.error < 0.85 * grown[-2].error


def _shrink(path: Path, current: Entry, until_terms: bool = False) -> None:
    top, careful, goal = current, True, path.goal
    while len(current.student.prices) > 1 and (current.student.n_centers or not until_terms):
        if not path.proceed(1 - 0.4 * current.size / top.size if until_terms else 0.25):
            break
        # Noise in the checked rows may be all that speaks against one size.
        narrowly = goal.is_noisy and current.error <= 2 * path.limit(current) - path.best
        careful = path.is_good(current) or (careful and narrowly)
        polished = careful and not until_terms
        shrinkage, steps = (_SHRINKAGE, STEPS) if careful else (_QUICK_SHRINKAGE, _QUICK_STEPS)
        student = _spared(path, current, 0.5) if polished else current.student
        keep = min(shrinkage * current.student.prices.sum(), student.prices.sum())
        student = path.cut(student, keep, within_budget=until_terms)
        current = _add(path, exchanged(goal, student) if polished else student, steps)


def _spared(path: Path, entry: Entry, share: float) -> Student:
    """Return the student without all that it can spare within this share of its slack."""
    student, goal = entry.student, path.goal
    if not len(student.prices):
        return student
    system, weight = goal.system(student, known=True)
    order, rises = system.deletions(goal.loss, student.prices)
    spare = order[rises.cumsum() <= share * weight * (path.limit(entry) - entry.error)]
    return replace(student.without(spare), weights=system.without(spare).solve())


def exchanged(goal: Goal, student: Student) -> Student:
    """Swap terms for better ones. Deletion alone may have dropped the wrong one of a pair."""
    if goal.is_noisy or not 0 < len(student.powers) <= _MOST_EXCHANGED:
        return student
    every = student.with_more(np.empty((0, len(student.space))), goal.terms)
    system = goal.system(every, known=True)[0]
    deleted = system.exchange(goal.loss, len(student.powers))
    return replace(every.without(deleted), weights=system.without(deleted).solve())


def _keep_significant(path: Path, entry: Entry) -> None:
    """A teacher gives every term some weight. A student is better without those of noise alone."""
    student, goal = entry.student, path.goal
    while len(student.powers) > 1 and goal.insignificance:
        system, weight = goal.system(student, known=True)
        order, rises = system.deletions(goal.loss, student.prices, keep=student.prices[0])
        if not len(idle := order[np.cumprod(rises <= goal.insignificance * weight) > 0]):
            break
        student = exchanged(goal, student.without(idle))
    if student is not entry.student:
        path.significant = _add(path, student, _QUICK_STEPS)


def _trimmed(path: Path, entry: Entry) -> Entry:
    for share in (0.9, 0.3):
        student = _spared(path, entry, share)
        if len(student.prices) == len(entry.student.prices):
            break
        if path.is_good(trimmed := _add(path, student, _QUICK_STEPS)):
            return trimmed
    return entry


def _without_idle_coordinates(path: Path, entry: Entry) -> Entry:
    if not entry.student.n_centers:
        return entry
    effects, limit, slack = (
        path.goal.effects_in_units(entry.student),
        path.limit(entry),
        path.slack(entry),
    )
    weakest = np.argsort(effects, kind="stable")[:-1]  # the strongest always stays
    for share in (1.0, 0.1):
        idle = weakest[np.cumsum(effects[weakest]) <= share * max(slack, limit - entry.error)]
        if not len(idle):
            break
        student = path.cut(entry.student.only(np.delete(np.arange(len(effects)), idle)), np.inf)
        narrower = path.measure(path.goal.train(student, STEPS // 2))
        if narrower.error <= max(limit, entry.error + slack / 4):
            return narrower
    return entry
