"""Horner's rule for a sparse polynomial in many variables, as a table that a short loop runs.

Terms form a tree, in which a child is its parent times one variable. The loop climbs it with a
running value v. Each run of the table does v = (v + coefficient) * x several times, for one x.
A run that starts at a leaf first puts v on a stack, and one that ends a later child adds it back.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skrr.export.cgen.expression import INDEX
from skrr.export.cgen.program import Program, Table
from skrr.runtime.arrays import Floats, Indices

_Term = tuple[int, ...]
PUSH, POP, STEP = 1, 2, 4  # a run's code is STEP times its length, plus these flags


@dataclass(frozen=True)
class Scheme:
    variables: Indices  # of each run, as is its code
    codes: Indices
    terms: list[_Term]  # in the order of the steps
    coefficients: Floats  # (outputs, steps)
    constant: Floats  # (outputs,)

    @property
    def depth(self) -> int:
        """The most values that the stack holds."""
        pops = self.codes & POP > 0
        return int((np.cumsum((self.codes & PUSH) - pops) + pops).max(initial=1))

    def table(self, program: Program) -> dict[str, Table]:
        fields = {"variable": (self.variables, INDEX), "code": (self.codes, INDEX)}
        return program.records("runs", fields)

    def run(self, coefficients: Any, zero: Any, step: Callable[[Any, Any, int], Any]) -> Any:
        """Do as the C does, where `step(v, coefficient, variable)` gives the next v."""
        v, stack, remaining = zero, [], iter(coefficients)
        for variable, code in zip(self.variables, self.codes, strict=True):
            if code & PUSH:
                stack.append(v)
                v = zero
            for _ in range(code // STEP):
                v = step(v, next(remaining), variable)
            if code & POP:
                v = v + stack.pop()
        return v


def make_scheme(factors: Indices, coefficients: Floats) -> Scheme:
    """Arrange a polynomial that is given as for `Ops.polynomial`."""
    listed = [[at - 1 for at in column if at] for column in factors.T.tolist()]
    uses = Counter(at for term in listed for at in term)
    # With the commonest variable at the leaves, runs are few and long.
    sums: dict[_Term, Any] = defaultdict(lambda: np.zeros(coefficients.shape[1]))
    children: dict[_Term, set[int]] = defaultdict(set)
    for variables, own in zip(listed, coefficients, strict=True):
        term = tuple(sorted(variables, key=lambda at: (uses[at], at)))
        sums[term] = sums[term] + own
        for length, variable in enumerate(term):
            children[term[:length]].add(variable)
    runs, terms = list[list[int]](), list[_Term]()

    def climb(parent: _Term) -> None:
        for number, variable in enumerate(sorted(children[parent], key=lambda at: (uses[at], at))):
            climb(term := (*parent, variable))
            if not children[term] or runs[-1][0] != variable or runs[-1][1] & POP:
                runs.append([variable, PUSH if runs and not children[term] else 0])
            runs[-1][1] += STEP + (POP if number else 0)
            terms.append(term)

    climb(())
    table = np.array(runs, dtype=np.intp).reshape(-1, 2)
    return Scheme(
        table[:, 0], table[:, 1], terms, np.array([sums[term] for term in terms]).T, sums[()]
    )
