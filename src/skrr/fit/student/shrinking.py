"""Search for the smallest basis that is good enough: delete centres, move the rest, repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skrr.fit.student.basis import Basis, Fitted
from skrr.fit.student.effects import coordinate_effects
from skrr.fit.student.goals import Goal
from skrr.fit.student.moving import design
from skrr.fit.student.polishing import polish
from skrr.fit.student.ridge import ridge_system
from skrr.papers.deletion.factors import Factoriser, by_cholesky
from skrr.papers.deletion.order import delete_columns
from skrr.runtime.arrays import Floats

DEFAULT_MOST_CENTERS = 256
_FIRST_CANDIDATES, _LEAST_FIRST_SIZE, _MOST_FIRST_SIZE = 250, 4, 64
# Deletion alone may raise the error by this much, in the goal's unit, for moving wins it back.
_RECOVERABLE_ERROR = 0.15
_GROWTH, _SHRINKAGE, _STEPS = 1.6, 0.78, 40
# Noisy targets can show no gain from a few more centres and a large one from many more.
_NOISY_FIRST_SIZE, _NOISY_GROWTH = 32, 2.0
# Sizes below the chosen one serve only to complete the path.
_QUICK_SHRINKAGE, _QUICK_STEPS = 0.5, 10
# Moving takes no more rows than it needs to pin its parameters down.
ENOUGH_ROWS, _ROWS_PER_PARAMETER, _MOST_MOVING_ROWS = 8192, 30, 49_152
_PATIENT_ROWS, _MOST_EXTENSIONS, _WORTHWHILE_SHARE = 5000, 5, 0.015
_LEAST_EFFECT_ROWS, _EFFECT_CELLS = 100, 10**5


@dataclass(frozen=True)
class Rung(Fitted):
    """A fitted model of one size."""

    errors: Floats  # for each target, the mean loss on the checking rows

    @property
    def size(self) -> int:
        return len(self.basis)

    @property
    def error(self) -> float:
        return float(self.errors.mean())


def shrink(goal: Goal, most: int, proceed: Callable[[float], bool]) -> tuple[Rung, list[Rung]]:
    """Return the chosen model, and in order of size each that beats all smaller ones.

    `proceed` is told the share of the work that is done, and may end the search.
    """
    rungs = [_fit(goal, _first_basis(goal, most), None, _STEPS)]
    while _worth_growing(goal, rungs, most) and proceed(0.25 + 0.35 * rungs[-1].size / most):
        basis = rungs[-1].basis
        size = min(most, int(np.ceil((_GROWTH if goal.imitates else _NOISY_GROWTH) * len(basis))))
        added = replace(basis, centers=np.vstack([basis.centers, goal.candidates(2 * size)]))
        rungs.append(_fit(goal, _delete(goal, added, rungs[-1], size), rungs[-1], _STEPS))

    # Where the budget binds, only longer moving can still lower the error.
    for _ in range(_MOST_EXTENSIONS if rungs[-1].size == most and not goal.imitates else 0):
        before = rungs[-1]
        rungs.append(_fit(goal, before.basis, before, _STEPS))
        if rungs[-1].error > (1 - _WORTHWHILE_SHARE) * before.error:
            break

    current = top = _choose(goal, rungs)
    while current.size and proceed(1 - 0.4 * current.size / top.size):
        if current is _choose(goal, rungs) or _missed_narrowly(goal, rungs, current):
            shrinkage, steps = _SHRINKAGE, _STEPS
        else:
            current = min(rungs, key=lambda rung: rung.size)
            shrinkage, steps = _QUICK_SHRINKAGE, _QUICK_STEPS
        smaller = _delete(goal, current.basis, current, int(shrinkage * current.size))
        rungs.append(current := _fit(goal, smaller, current, steps))

    chosen = _choose(goal, rungs)
    final = _drop_idle_coordinates(goal, chosen, goal.limit(_best(goal, rungs), chosen.size))
    path: list[Rung] = []
    others = [rung for rung in rungs if rung.size != final.size]
    for rung in sorted([final, *others], key=lambda rung: (rung.size, rung.error)):
        if not path or rung is final or rung.error < path[-1].error:
            path.append(rung)
    return final, path


def refit(goal: Goal, rung: Rung) -> Rung:
    """Learn from the checking rows too. The errors stay as they were while those were unseen."""
    sample = goal.all_rows.head(enough_rows(rung.basis), rung.size)
    model = polish(goal.loss, sample, goal.all_rows, rung)
    return Rung(model.basis, model.weights, rung.errors)


def effects_of(goal: Goal, model: Fitted, n_rows: int = ENOUGH_ROWS) -> Floats:
    """Return the loss that each coordinate takes part in explaining, for each target."""
    n_rows = min(n_rows, max(_LEAST_EFFECT_ROWS, _EFFECT_CELLS // len(model.basis.scales)))
    rows = goal.loss.quadratic(goal.rows.head(n_rows), model)
    effects = coordinate_effects(rows, model.basis, model.weights)
    return effects.reshape(len(effects), len(goal.unit), -1).sum(axis=2)


def _fit(goal: Goal, basis: Basis, near: Fitted | None, steps: int) -> Rung:
    """Move a basis, solve its weights on all rows, and measure its error."""
    model = goal.loss.fit(goal.rows, enough_rows(basis), basis, near, steps)
    return Rung(model.basis, model.weights, goal.loss.errors(goal.check, model) - goal.floor)


def _best(goal: Goal, rungs: list[Rung]) -> float:
    """Return the error to compare with: the teacher's own if any rung comes close to it."""
    if goal.imitates and any(rung.error <= goal.limit(0, rung.size) for rung in rungs):
        return 0.0
    return min(rung.error for rung in rungs)


def _choose(goal: Goal, rungs: list[Rung]) -> Rung:
    best = _best(goal, rungs)
    good = [rung for rung in rungs if rung.error <= goal.limit(best, rung.size)]
    return min(good, key=lambda rung: (rung.size, rung.error))


def _missed_narrowly(goal: Goal, rungs: list[Rung], last: Rung) -> bool:
    """Tell whether noise in the checking rows may be all that speaks against the last size."""
    best = _best(goal, rungs)
    is_next = last.size >= int(_SHRINKAGE * _choose(goal, rungs).size)
    return not goal.imitates and is_next and last.error <= 2 * goal.limit(best, last.size) - best


def _worth_growing(goal: Goal, rungs: list[Rung], most: int) -> bool:
    last = rungs[-1]
    if last.size >= most or last.error <= goal.limit(0, last.size):
        return False
    if len(rungs) == 1:
        return True
    before = rungs[-2]
    if goal.imitates:
        return last.error < 0.85 * before.error
    if before.error > goal.limit(last.error, before.size):
        return True
    # Rough structure may show only at a much larger size, so one step without gain is forgiven.
    return len(rungs) == 2 and len(goal.rows) >= _PATIENT_ROWS


def enough_rows(basis: Basis) -> int:
    parameters = len(basis) * np.count_nonzero(basis.scales)
    return int(np.clip(_ROWS_PER_PARAMETER * parameters, ENOUGH_ROWS, _MOST_MOVING_ROWS))


def _factoriser(goal: Goal, basis: Basis, near: Fitted | None) -> tuple[Factoriser, int]:
    """Return the factoriser, and the number of rows behind it."""
    rows = goal.rows.head(max(ENOUGH_ROWS, _ROWS_PER_PARAMETER * len(basis)))
    system = ridge_system(design(goal.loss.quadratic(rows, near), basis), goal.loss.penalty)
    return by_cholesky(system.hessian, system.cross), len(rows)


def _delete(goal: Goal, basis: Basis, near: Fitted | None, size: int) -> Basis:
    factoriser = _factoriser(goal, basis, near)[0]
    return basis.without(delete_columns(factoriser, len(basis), keep=size)[0])


def _first_basis(goal: Goal, most: int) -> Basis:
    """Delete candidates for as long as moving the rest is likely to make up for it."""
    centers = goal.candidates(_FIRST_CANDIDATES)
    basis = Basis(centers, np.ones(centers.shape[1]))
    if not goal.imitates:
        return _delete(goal, basis, None, min(_NOISY_FIRST_SIZE, most, len(basis)))
    factoriser, n_rows = _factoriser(goal, basis, None)
    order, rises = delete_columns(factoriser, len(basis))
    needed = np.cumsum(rises) / len(goal.unit) > _RECOVERABLE_ERROR * n_rows
    size = min(max(int(needed.sum()), _LEAST_FIRST_SIZE), _MOST_FIRST_SIZE, most, len(basis))
    return basis.without(order[: len(basis) - size])


def _drop_idle_coordinates(goal: Goal, rung: Rung, limit: float) -> Rung:
    """Leave out the coordinates that the model can do without."""
    effects = effects_of(goal, rung).mean(axis=1)
    weakest = np.argsort(effects, kind="stable")[:-1]  # the strongest always stays
    slack = goal.limit(rung.error, rung.size) - rung.error
    room = max(slack, limit - rung.error)
    for share in (1.0, 0.1):
        idle = weakest[np.cumsum(effects[weakest]) <= share * room]
        if not len(idle):
            break
        scales = rung.basis.scales.copy()
        scales[idle] = 0
        narrower = _fit(goal, replace(rung.basis, scales=scales), rung, _STEPS // 2)
        if narrower.error <= max(limit, rung.error + slack / 4):
            return narrower
    return rung
