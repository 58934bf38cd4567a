"""Search for the smallest student that is good enough: delete backward, train the rest, repeat.

A term and a centre are both columns of one design matrix, so one deletion prunes them together, by
the loss for each stored number.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from skrr.fit.student.goal import Goal
from skrr.fit.student.model import Student
from skrr.fit.student.space import Space
from skrr.runtime.arrays import Floats, Indices

_FIRST_CANDIDATES, _FIRST_SIZES, _MOST_MIXED_TERMS = 250, (4, 64), 24
# Deletion alone may raise the error by this much, in the goal's unit, for training wins it back.
_RECOVERABLE_ERROR = 0.15
# A centre that has not yet moved gives about this share of what it will.
_UNTRAINED_WORTH = 0.3
_GROWTH, _SHRINKAGE, _STEPS = 1.6, 0.78, 40
# Noisy targets can show no gain from a few more centres and a large one from many more.
_NOISY_FIRST_SIZE, _NOISY_GROWTH = 32, 2.0
# Sizes below the chosen one serve only to complete the path.
_QUICK_SHRINKAGE, _QUICK_STEPS = 0.5, 10
_MOST_EXCHANGED = 32  # among more terms, one more or less hardly matters


@dataclass(frozen=True)
class Budget:
    centers: int
    numbers: float = np.inf


@dataclass(frozen=True, eq=False)
class Entry:
    """A point on the size path."""

    student: Student
    errors: Floats
    size: int  # in stored numbers

    @property
    def error(self) -> float:
        return float(self.errors.mean())

    @property
    def worth(self) -> float:
        """Its size, in centres."""
        student = self.student
        return float(student.prices.sum() / (student.used.sum() + student.weights.shape[1]))


@dataclass
class Search:
    goal: Goal
    budget: Budget
    proceed: Callable[[float], bool]  # is told the share of the work that is done, and may end it
    entries: list[Entry] = field(default_factory=list)
    significant: Entry | None = None  # differs from a good one only by what noise has taught that

    def run(self) -> tuple[Entry, list[Entry]]:
        """Return the chosen entry, and in order of size each that beats all smaller ones."""
        goal = self.goal
        self.add(self.cut(goal.of_terms(goal.terms[:0]), np.inf, known=False), _QUICK_STEPS)
        if len(goal.terms):
            self.add_terms(goal.space, goal.terms)
            straight = replace(goal.space, warps=0 * goal.space.warps)
            # A polynomial of the columns as they are is cheaper to compute, and can be read.
            if goal.space.warps.any() and (goal.is_noisy or self._best() == 0):
                self.add_terms(straight, goal.terms)
            if goal.is_noisy:  # among many terms, luck can put a high power in a line's place
                self.add_terms(straight, goal.terms[goal.terms.sum(axis=1) == 1])
        students, errors = zip(*((own.student, own.errors) for own in self.entries), strict=True)
        pairs = zip(
            self.entries, goal.among_polynomials(list(students), np.array(errors)), strict=True
        )
        self.entries = [replace(entry, errors=errors) for entry, errors in pairs]
        # Where a polynomial will do, centres are of use only if they take fewer bytes.
        reached = not goal.is_noisy and self._best() == 0
        if reached:
            self._keep_significant(self._trimmed(self.chosen()))
            self.budget = replace(self.budget, numbers=self.chosen().size)
        if self.budget.centers and not (reached and self.chosen().worth < _FIRST_SIZES[0]):
            self.add_centers()
        final = self._without_idle_coordinates(self._trimmed(self.chosen()))
        path: list[Entry] = []
        others = [own for own in self.entries if own.size < final.size or own.error < final.error]
        for entry in sorted({final, *others}, key=lambda entry: (entry.size, entry.error)):
            if not path or entry is final or entry.error < path[-1].error:
                path.append(entry)
        return final, path

    def add_terms(self, space: Space, terms: Indices) -> None:
        student = replace(self.goal.of_terms(terms), space=space)
        self.shrink(self.add(self.cut(student, np.inf, known=False), _QUICK_STEPS))

    def add_centers(self) -> None:
        goal = self.goal
        same = [own for own in self.entries if own.student.space is goal.space]
        small = [own for own in same if len(own.student.powers) <= _MOST_MIXED_TERMS]
        terms = min(small, key=lambda entry: entry.error).student.powers
        grown = [self.add(self._first(goal.of_centers(_FIRST_CANDIDATES, terms)), _STEPS)]
        while self._worth_growing(grown) and self.proceed(0.6 - 0.35 / len(grown)):
            last = grown[-1].student
            factor = _NOISY_GROWTH if goal.is_noisy else _GROWTH
            places = goal.places(int(2 * factor * max(grown[-1].worth, 2)))
            more = last.with_more(last.encode(places), terms)
            worth = np.where(np.arange(len(more.prices)) < last.n_centers, 1, 1 / _UNTRAINED_WORTH)
            keep = factor * last.prices.sum() + more.prices[0]
            grown.append(self.add(self.cut(more, keep, worth=worth[: more.n_centers]), _STEPS))
        top = min(grown, key=lambda entry: (not self.is_good(entry), entry.error))
        self.shrink(next((own for own in grown if self.is_good(own)), top), until_terms=True)

    def add(self, student: Student, steps: int) -> Entry:
        """Train a student, and put it on the path."""
        self.entries.append(entry := self.measure(self.goal.train(student, steps)))
        return entry

    def measure(self, student: Student) -> Entry:
        return Entry(student, self.goal.errors(student), self.goal.size(student))

    def cut(
        self, student: Student, keep: float, known: bool = True, worth: Floats | None = None
    ) -> Student:
        """Delete until so many numbers are left, within the budget. The weights are `known` or not."""
        system, count = self.goal.system(student, known)[0], student.n_centers
        prices = student.prices
        keep = min(keep, self.budget.numbers - self.goal.size(student) + prices.sum())
        deleted = system.delete(self.goal.loss, prices, keep, count, self.budget.centers, worth)
        return replace(student.without(deleted), weights=system.without(deleted).solve())

    def shrink(self, current: Entry, until_terms: bool = False) -> None:
        top, careful = current, True
        while len(current.student.prices) > 1 and (current.student.n_centers or not until_terms):
            if not self.proceed(1 - 0.4 * current.size / top.size if until_terms else 0.25):
                break
            # Noise in the checked rows may be all that speaks against one size.
            careful = self.is_good(current) or (careful and self._missed_narrowly(current))
            shrinkage, steps = (_SHRINKAGE, _STEPS) if careful else (_QUICK_SHRINKAGE, _QUICK_STEPS)
            student = self._spared(current, 0.5) if careful and not until_terms else current.student
            keep = min(shrinkage * current.student.prices.sum(), student.prices.sum())
            student = self.cut(student, keep)
            exchange = careful and not until_terms and not self.goal.is_noisy
            current = self.add(self._exchanged(student) if exchange else student, steps)

    def chosen(self) -> Entry:
        return min(filter(self.is_good, self.entries), key=lambda entry: (entry.size, entry.error))

    def is_good(self, entry: Entry) -> bool:
        return entry is self.significant or entry.error <= self._limit(entry)

    def _limit(self, entry: Entry, best: float | None = None) -> float:
        best = self._best() if best is None else best
        return self.goal.limit(best, self.entries[0].error, entry.worth)

    def _best(self) -> float:
        """Return the error to compare with: the teacher's own if any entry comes close to it."""
        if not self.goal.is_noisy and any(own.error <= self._limit(own, 0) for own in self.entries):
            return 0.0
        return min(entry.error for entry in self.entries)

    def _missed_narrowly(self, entry: Entry) -> bool:
        return self.goal.is_noisy and entry.error <= 2 * self._limit(entry) - self._best()

    def _first(self, student: Student) -> Student:
        """Delete candidates for as long as training the rest is likely to make up for it."""
        worth, price = np.full(student.n_centers, 1 / _UNTRAINED_WORTH), student.prices[0]
        keep = _NOISY_FIRST_SIZE * price
        if not self.goal.is_noisy:
            system, weight = self.goal.system(student, known=False)
            order, rises = system.deletions(self.goal.loss, student.prices, worth)
            needed = student.prices[order[rises.cumsum() > _RECOVERABLE_ERROR * weight]].sum()
            keep = np.clip(needed, *(price * np.array(_FIRST_SIZES)))
        return self.cut(student, keep, known=False, worth=worth)

    def _worth_growing(self, grown: list[Entry]) -> bool:
        last = grown[-1]
        full = last.size + last.student.prices.max(initial=0) > self.budget.numbers
        if (
            full
            or last.student.n_centers >= self.budget.centers
            or last.error <= self._limit(last, 0)
        ):
            return False
        if len(grown) == 1:
            return True
        if self.goal.is_noisy:
            return grown[-2].error > self._limit(grown[-2], last.error)
        return last.error < 0.85 * grown[-2].error

    def _spared(self, entry: Entry, share: float) -> Student:
        """Return the student without all that it can spare within this share of its slack."""
        student = entry.student
        if not len(student.prices):
            return student
        system, weight = self.goal.system(student, known=True)
        order, rises = system.deletions(self.goal.loss, student.prices)
        spare = order[rises.cumsum() <= share * weight * (self._limit(entry) - entry.error)]
        return replace(student.without(spare), weights=system.without(spare).solve())

    def _exchanged(self, student: Student) -> Student:
        """Swap terms for better ones. Deletion alone may have dropped the wrong one of a pair."""
        if not 0 < len(student.powers) <= _MOST_EXCHANGED:
            return student
        every = student.with_more(np.empty((0, len(student.space))), self.goal.terms)
        system = self.goal.system(every, known=True)[0]
        deleted = system.exchange(self.goal.loss, len(student.powers))
        return replace(every.without(deleted), weights=system.without(deleted).solve())

    def _keep_significant(self, entry: Entry) -> None:
        """A teacher gives every term some weight. Without those that noise explains, a student is better."""
        student = entry.student
        while len(student.powers):
            system, weight = self.goal.system(student, known=True)
            rises = system.deletions(self.goal.loss, student.prices, keep=student.prices.sum() - 1)[
                1
            ]
            if rises[0] > self.goal.insignificance * weight:
                break
            student = self._exchanged(self.cut(student, student.prices.sum() - 1))
        if student is not entry.student and len(student.powers):
            self.significant = self.add(student, _QUICK_STEPS)

    def _trimmed(self, entry: Entry) -> Entry:
        for share in (0.9, 0.3):
            student = self._spared(entry, share)
            if len(student.prices) == len(entry.student.prices):
                break
            trimmed = self.add(student, _QUICK_STEPS)
            if trimmed.error <= self._limit(entry):
                return trimmed
        return entry

    def _without_idle_coordinates(self, entry: Entry) -> Entry:
        if not entry.student.n_centers:
            return entry
        effects, limit = self.goal.effects_in_units(entry.student), self._limit(entry)
        weakest = np.argsort(effects, kind="stable")[:-1]  # the strongest always stays
        slack = self._limit(entry, entry.error) - entry.error
        for share in (1.0, 0.1):
            idle = weakest[np.cumsum(effects[weakest]) <= share * max(slack, limit - entry.error)]
            if not len(idle):
                break
            student = entry.student.only(np.delete(np.arange(len(effects)), idle))
            narrower = self.measure(self.goal.train(self.cut(student, np.inf), _STEPS // 2))
            if narrower.error <= max(limit, entry.error + slack / 4):
                return narrower
        return entry
