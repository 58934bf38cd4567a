"""The one pipeline, from a table of numbers to a small model with its size path."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.table import Prepared, prepare
from skrr.fit.refining import refine
from skrr.fit.results.families import learn_family, with_family
from skrr.fit.specification import Specification
from skrr.fit.student.monotone import Monotone
from skrr.fit.student.path import Budget, Path
from skrr.fit.student.search import explore
from skrr.fit.supervision import supervise
from skrr.fit.surveying import Stream, survey
from skrr.fit.tasks import Task, Tutor
from skrr.fit.teacher.typos import are_codes, far_targets
from skrr.fit.writing import Fit, Writer, write_constant
from skrr.runtime.arrays import Indices
from skrr.runtime.model import BYTES_PER_NUMBER
from skrr.runtime.schema import Schema

_MOST_ROUNDS = 3  # a gross typo can hide lesser ones until it is gone


@dataclass(frozen=True)
class Request:
    schema: Schema
    task: Callable[[Prepared], Task]
    classes: bool
    max_centers: int | None
    max_bytes: int | None
    rng: np.random.Generator
    proceed: Callable[[float], bool]  # is told the share of the work that is done, and may end it
    specification: Specification = field(default_factory=Specification)


def fit_table(given: Examples, request: Request, stream: Stream | None = None) -> Fit:
    """With a `stream` of all the rows, those given are a sample."""
    table, task, tutor, typos = teach(given, request)
    goal = None if tutor is None else supervise(table, tutor, request.rng)
    if tutor is None or goal is None:
        fit = write_constant(table, task, request.rng)
        return (
            replace(fit, typos=typos) if stream is None else survey(fit, table, stream).counted(fit)
        )

    most = (
        task.most_centers(len(tutor.plan.sample))
        if request.max_centers is None
        else request.max_centers
    )
    budget = Budget(most, (request.max_bytes or np.inf) / BYTES_PER_NUMBER)
    path, specification = Path(goal, budget, request.proceed), request.specification
    chosen, signs = explore(path), specification.signs
    if not len(chosen.student.prices) and stream is None and specification.max_error is None:
        return replace(write_constant(table, task, request.rng), typos=typos)

    constrain = None if signs is None else Monotone(goal, table.expansion, signs)
    writer = Writer(table, tutor, goal, request.rng, constrain, stream is not None)
    left_out = writer.leave_out(chosen)
    chosen = specification.choose(path, chosen, writer, left_out)
    fit = replace(writer.write(chosen, path.around(chosen), left_out), typos=typos)
    student = goal.finish(chosen.student)
    fit = fit if student is chosen.student else writer.retrained(fit, student)
    if given.groups is not None and not request.classes:
        fit = fit.map(with_family(learn_family(student, table, fit.model.formula)))
    if stream is None or not request.proceed(1):
        return fit.within(request.max_bytes)

    found = survey(fit, table, stream)
    if (missed := found.missed(given)) is not None:
        return fit_table(given.joined(missed), request, replace(stream, settled=True))
    # Where a few groups differ, more rows of the same ones would only teach their quirks.
    if goal.is_noisy or given.groups is None:
        fit = writer.retrained(fit, refine(student, goal, table, task, found, stream))
    return found.counted(fit).within(request.max_bytes)


def teach(given: Examples, request: Request) -> tuple[Prepared, Task, Tutor | None, Indices]:
    """Prepare the table and tune its teacher, again if that finds typos. Return their rows too."""
    doubted = given.rows[:0] if request.classes else far_targets(given.y)
    coded = doubted[are_codes(given.y[doubted])]
    doubted, typos = given.rows[np.setdiff1d(doubted, coded)], given.rows[coded]
    for remaining in reversed(range(_MOST_ROUNDS)):
        given = given.without(np.flatnonzero(np.isin(given.rows, typos)))
        # A far target would bend the teacher toward itself, so it is first judged by the rest.
        table = prepare(given.muted(np.isin(given.rows, doubted)), request.schema, request.classes)
        task = request.task(table)
        tutor = task.teach(table, request.rng) if len(table.columns) else None
        task, found = task if tutor is None else tutor.task, typos[:0]
        if tutor is not None and remaining:
            judged = given.take(np.flatnonzero(np.isin(given.rows, table.examples.rows)))
            places = np.flatnonzero(np.isin(judged.rows, doubted))
            found = judged.rows[task.typos(replace(judged, X=table.examples.X), tutor, places)]
        if not len(found) and not len(doubted):
            break
        typos, doubted = np.append(typos, found), doubted[:0]
    return table, task, tutor, np.union1d(typos, table.suspects)
