"""Search for the smallest basis that is good enough: delete centres, move the rest, repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skrr.model.arrays import Floats
from skrr.rows import Rows
from skrr.solvers.deletion import delete_columns
from skrr.solvers.effects import coordinate_effects
from skrr.solvers.factors import Factoriser, by_cholesky
from skrr.solvers.goals import Goal
from skrr.solvers.moving import Basis, design, move
from skrr.solvers.ridge import mean_squared_errors, ridge_system

_DEFAULT_MOST_CENTERS = 256
_FIRST_CANDIDATES, _LEAST_FIRST_SIZE, _MOST_FIRST_SIZE = 250, 4, 64
# Deletion alone may raise the error by this much, in the goal's unit, for moving wins it back.
_RECOVERABLE_ERROR = 0.15
_GROWTH, _SHRINKAGE, _STEPS = 1.6, 0.78, 40
# Sizes below the chosen one serve only to complete the path.
_QUICK_SHRINKAGE, _QUICK_STEPS = 0.5, 10
# Moving takes no more rows than it needs to pin its parameters down.
_LEAST_ROWS, _ROWS_PER_PARAMETER = 8192, 30


@dataclass(frozen=True)
class Rung:
    """A fitted model of one size."""

    basis: Basis
    weights: Floats  # the intercept is the last row
    errors: Floats  # for each target, the mean squared error on the checking rows

    @property
    def size(self) -> int:
        return len(self.basis)

    @property
    def error(self) -> float:
        return float(self.errors.mean())


def shrink(
    goal: Goal, most: int | None, proceed: Callable[[float], bool]
) -> tuple[Rung, list[Rung]]:
    """Return the chosen model, and in order of size each that beats all smaller ones.

    `proceed` is told the share of the work that is done, and may end the search.
    """
    most = most or _DEFAULT_MOST_CENTERS
    rungs = [_fit(goal, _first_basis(goal, most), _STEPS)]
    while _worth_growing(goal, rungs, most) and proceed(0.5 * rungs[-1].size / most):
        basis = rungs[-1].basis
        size = min(most, int(np.ceil(_GROWTH * len(basis))))
        added = replace(basis, centers=np.vstack([basis.centers, goal.candidates(2 * size)]))
        rungs.append(_fit(goal, _delete(goal, added, size), _STEPS))

    current = top = _choose(goal, rungs)
    while current.size and proceed(1 - 0.5 * current.size / top.size):
        if current is _choose(goal, rungs):
            shrinkage, steps = _SHRINKAGE, _STEPS
        else:
            current = min(rungs, key=lambda rung: rung.size)
            shrinkage, steps = _QUICK_SHRINKAGE, _QUICK_STEPS
        current = _fit(goal, _delete(goal, current.basis, int(shrinkage * current.size)), steps)
        rungs.append(current)

    chosen = _choose(goal, rungs)
    final = _drop_idle_coordinates(goal, chosen, goal.limit(_best(goal, rungs), chosen.size))
    if goal.all_rows is not goal.rows:
        refitted = _fit(replace(goal, rows=goal.all_rows), final.basis, _QUICK_STEPS)
        final = replace(refitted, errors=final.errors)  # its own were not held out

    path: list[Rung] = []
    others = [rung for rung in rungs if rung.size != final.size]
    for rung in sorted([final, *others], key=lambda rung: (rung.size, rung.error)):
        if not path or rung is final or rung.error < path[-1].error:
            path.append(rung)
    return final, path


def _fit(goal: Goal, basis: Basis, steps: int) -> Rung:
    """Move a basis, solve its weights on all rows, and measure its error."""
    rows = _enough_rows(goal, len(basis) * np.count_nonzero(basis.scales))
    basis = move(rows, basis, goal.penalty, steps)
    weights = ridge_system(design(goal.rows, basis), goal.penalty).solve()
    return Rung(basis, weights, mean_squared_errors(design(goal.check, basis), weights))


def _best(goal: Goal, rungs: list[Rung]) -> float:
    """Return the error to compare with: the dense model's own if any rung comes close to it."""
    if goal.imitates and any(rung.error <= goal.limit(0, rung.size) for rung in rungs):
        return 0.0
    return min(rung.error for rung in rungs)


def _choose(goal: Goal, rungs: list[Rung]) -> Rung:
    best = _best(goal, rungs)
    good = [rung for rung in rungs if rung.error <= goal.limit(best, rung.size)]
    return min(good, key=lambda rung: (rung.size, rung.error))


def _worth_growing(goal: Goal, rungs: list[Rung], most: int) -> bool:
    last = rungs[-1]
    if last.size >= most or last.error <= goal.limit(0, last.size):
        return False
    if len(rungs) == 1:
        return True
    before = rungs[-2]
    if goal.imitates:
        return last.error < 0.85 * before.error
    return before.error > goal.limit(last.error, before.size)


def _enough_rows(goal: Goal, parameters: int | np.integer) -> Rows:
    return goal.rows.head(max(_LEAST_ROWS, _ROWS_PER_PARAMETER * int(parameters)))


def _factoriser(goal: Goal, basis: Basis) -> Factoriser:
    system = ridge_system(design(_enough_rows(goal, len(basis)), basis), goal.penalty)
    return by_cholesky(system.hessian, system.cross)


def _delete(goal: Goal, basis: Basis, size: int) -> Basis:
    return basis.without(delete_columns(_factoriser(goal, basis), len(basis), keep=size)[0])


def _first_basis(goal: Goal, most: int) -> Basis:
    """Delete candidates for as long as moving the rest is likely to make up for it."""
    centers = goal.candidates(_FIRST_CANDIDATES)
    basis = Basis(centers, np.ones(centers.shape[1]))
    # Noisy targets can show no gain from a few more centres and a large one from many more.
    if not goal.imitates:
        return _delete(goal, basis, min(_MOST_FIRST_SIZE, most, len(basis)))
    order, rises = delete_columns(_factoriser(goal, basis), len(basis))
    needed = np.cumsum(rises) / len(goal.unit) > _RECOVERABLE_ERROR * len(
        _enough_rows(goal, len(basis))
    )
    size = min(max(int(needed.sum()), _LEAST_FIRST_SIZE), _MOST_FIRST_SIZE, most, len(basis))
    return basis.without(order[: len(basis) - size])


def _drop_idle_coordinates(goal: Goal, rung: Rung, limit: float) -> Rung:
    """Leave out the coordinates that the model can do without."""
    effects = coordinate_effects(goal.rows, rung.basis, rung.weights).mean(axis=1)
    weakest = np.argsort(effects, kind="stable")
    slack = goal.limit(rung.error, rung.size) - rung.error
    for share in (1.0, 0.1):
        idle = weakest[:-1][np.cumsum(effects[weakest[:-1]]) <= share * slack]
        if not len(idle):
            break
        scales = rung.basis.scales.copy()
        scales[idle] = 0
        narrower = _fit(goal, replace(rung.basis, scales=scales), _STEPS // 2)
        if narrower.error <= max(limit, rung.error + slack / 4):
            return narrower
    return rung
