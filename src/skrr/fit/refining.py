"""Let all the rows of a table improve the student that was found on a sample."""

from functools import partial

import numpy as np

from skrr.data.prepared.table import Prepared
from skrr.data.rows.blocks import Block, Rows
from skrr.data.rows.engine import computing
from skrr.fit.results.assembly import encode
from skrr.fit.student.adam import mean_gradients
from skrr.fit.student.goal import Goal
from skrr.fit.student.model import Student
from skrr.fit.student.ridge import penalised, solve
from skrr.fit.student.space import EDGE
from skrr.fit.surveying import Stream, Survey
from skrr.fit.tasks import Task
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula
from skrr.runtime.numpy_ops import columns_of

_STEPS, _RATES = 3000, (0.004, 0.001)  # the second stays closer, where the sample has misled


def refine(
    student: Student, goal: Goal, table: Prepared, task: Task, found: Survey, stream: Stream
) -> Student:
    """Return the student as all the rows but the typos would have it."""
    # A constant keeps one idle column, for a block of rows takes its length from its columns.
    student = student.only(np.flatnonzero(student.used) if student.used.any() else np.arange(1))
    encoding = table.expansion.restore_formula(Formula(np.zeros(1), encode(student))).encoding
    source = np.union1d(encoding.source, found.model.source)
    edge, dtype = (0.999 * EDGE, np.float64) if student.curves is None else (np.inf, goal.dtype)
    prepare = partial(
        _prepare, encoding, source, task, found, edge, dtype, float(table.given.weights.mean())
    )
    with computing(stream.device):
        rows = stream.rows(source, prepare, stream.device)
        moved = None if student.curves is None else _steered(student, goal, rows)
        return moved or solve(rows, goal.loss, student, 2)


def _steered(student: Student, goal: Goal, rows: Rows) -> Student | None:
    """Train on the sample, with its gradient made up to that of all the rows, if that helps them.

    The sample then supplies only the curvature, and the minimum is near the whole table's, for one
    look at it (Shamir, Srebro and Zhang, 2014). The curves stay, as the rows are encoded by them.
    """
    whole, own = (
        mean_gradients(each, goal.loss, student) for each in (rows, goal.rows(student, goal.fitted))
    )
    correction = {name: whole[name] - own[name] for name in whole}
    error = float(goal.errors(student).mean())
    for rate in _RATES:
        moved = goal.train_by_batches(student, _STEPS, rate, error, correction=correction)
        before, after = penalised(rows, goal.loss, student, moved)
        if after < before:
            return moved
    return None


def _prepare(
    encoding: Encoding,
    source: Indices,
    task: Task,
    found: Survey,
    edge: float,
    dtype: type,
    mean_weight: float,
    values: Floats,
    y: Floats,
    weights: Floats,
) -> Block:
    u = encoding.encode(columns_of(values, source.searchsorted(encoding.source)))
    # Beyond its edges a model follows a tangent, which is no part of training.
    sound = (np.abs(u) < edge).all(axis=1)
    if np.isfinite(found.fence):
        sound &= found.believes(values, source, y)
    if not sound.all():
        u, y, weights = u[sound], y[sound], weights[sound]
    return u.astype(dtype, copy=False), task.coded(y), weights / mean_weight
