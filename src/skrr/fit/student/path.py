"""The students that a search has found, and which of them are good enough."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from skrr.fit.student.goal import Goal
from skrr.fit.student.model import Student
from skrr.runtime.arrays import Floats

_LEAST_GAIN = 0.003  # of the error: a larger student that gains less is no other choice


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

    @cached_property
    def error(self) -> float:
        return float(self.errors.mean())

    @cached_property
    def worth(self) -> float:
        """Its size, in plain centres."""
        student = self.student
        return float(student.prices.sum() / (student.used.sum() + student.weights.shape[1]))


@dataclass
class Path:
    """The first entry is the constant."""

    goal: Goal
    budget: Budget
    proceed: Callable[[float], bool]  # is told the share of the work that is done, and may end it
    entries: list[Entry] = field(default_factory=list)
    significant: Entry | None = None  # differs from a good one only by what noise has taught that
    constrain: Callable[[Student], Student] | None = None  # is applied to all that are put

    def measure(self, student: Student) -> Entry:
        return Entry(student, self.goal.errors(student), self.goal.size(student))

    def put(self, student: Student) -> Entry:
        """Measure a student, and keep it if it is within the budget."""
        entry = self.measure(student if self.constrain is None else self.constrain(student))
        if self.holds(entry) or not self.entries:
            self.entries.append(entry)
        return entry

    def holds(self, entry: Entry) -> bool:
        return entry.size <= self.budget.numbers and entry.student.n_centers <= self.budget.centers

    def cut(
        self,
        student: Student,
        keep: float,
        known: bool = True,
        worth: Floats | None = None,
        within_budget: bool = True,
    ) -> Student:
        """Delete centres and terms until so many numbers are left. The weights may be `known`."""
        system, prices, most = (
            self.goal.system(student, known)[0],
            student.prices,
            self.budget.centers,
        )
        if within_budget:
            keep = min(keep, self.budget.numbers - self.goal.size(student) + prices.sum())
        elif most < 0.66 * student.n_centers:
            most = student.n_centers
        deleted = system.delete(self.goal.loss, prices, keep, student.n_centers, most, worth)
        return replace(student.without(deleted), weights=system.without(deleted).solve())

    @property
    def least_error(self) -> float:
        return min(entry.error for entry in self.entries)

    @property
    def best(self) -> float:
        """The error to compare with: the teacher's own if any entry comes close to it."""
        if not self.goal.is_noisy and any(own.error <= self.limit(own, 0) for own in self.entries):
            return 0.0
        return self.least_error

    def limit(self, entry: Entry, best: float | None = None) -> float:
        return self.goal.limit(
            self.best if best is None else best, self.entries[0].error, entry.worth
        )

    def slack(self, entry: Entry) -> float:
        return self.limit(entry, entry.error) - entry.error

    def is_good(self, entry: Entry) -> bool:
        return entry is self.significant or entry.error <= self.limit(entry)

    def chosen(self) -> Entry:
        return min(filter(self.is_good, self.entries), key=lambda entry: (entry.size, entry.error))

    def around(self, final: Entry) -> list[Entry]:
        """Return it and, in order of size, each entry that beats all smaller ones."""
        path: list[Entry] = []
        others = [own for own in self.entries if own.size < final.size or own.error < final.error]
        for entry in sorted(dict.fromkeys([final, *others]), key=lambda own: (own.size, own.error)):
            if (
                not path
                or entry is final
                or entry.error < path[-1].error - _LEAST_GAIN * abs(entry.error)
            ):
                path.append(entry)
        return path
