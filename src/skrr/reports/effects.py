"""Accumulated local effects (Apley and Zhu): what a column does, asked only where there is data.

Each row is moved just between the two grid points beside it, and the mean changes are added up.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skrr.data.prepared.cycles import DAY, MONDAY, WEEK, YEAR
from skrr.reports.study import outputs_at, reaches_at
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.model import Model

_POINTS, _MOST_LEVELS = 40, 20  # as many as a small plot can show
_MOST_ROWS = 4000  # a hundred for each step
_TAIL = 0.01  # of the rows at each end, which would stretch the axis
_VOID = 0.15  # of the axis: so long a stretch without a row is marked
# A date's cycles. Each is drawn in steps that leave the shorter ones as they are.
CYCLES = {"hour": DAY, "weekday": WEEK, "season": YEAR}
_WEEKDAYS = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], dtype=object)


@dataclass(frozen=True)
class Effect:
    grid: Any  # numbers, times, or the text of categories
    curves: Floats  # (grid, outputs), with the mean prediction or probability as their mean
    band: Floats | None  # (grid, outputs, 2): how far the intervals of rows nearby reach
    voids: Floats  # for each step between grid points, whether it crosses a stretch with no rows


def known_rows(model: Model, rows: Floats, column: int) -> Indices:
    """Return the rows that have neither a gap nor an unknown category in this column."""
    return np.flatnonzero(rows[:, column] >= (0 if column in model.schema.categories else -np.inf))


def views_of(model: Model, column: int) -> list[str | None]:
    """Return the cycles of a date that the model uses, and None for the column as a whole."""
    periods = _periods(model, column)
    named = [name for name, period in CYCLES.items() if period in periods]
    if column not in model.schema.dates or not named:
        return [None]
    return [*named, None] if np.inf in periods else [*named]


def effect_of(
    model: Model, rows: Floats, column: int, coverage: float, cycle: str | None
) -> Effect:
    if not len(present := known_rows(model, rows, column)):
        (name,) = model.labels(np.array([column]))
        raise ValueError(f"no row has a value of column {name!r} that the model knows")
    rows = rows[np.random.default_rng(0).permutation(present)[:_MOST_ROWS]]
    if column in model.schema.categories:
        return _of_categories(model, rows, column, coverage)
    values = rows[:, column]
    x, step = _places(model, values, column, cycle)
    grid, voids = _grid(x)

    def move(own: Any, to: float) -> Any:
        return to if step is None else values[own] + (to - x[own]) * step

    curves, band = _accumulate(model, rows, column, x, grid, move, coverage)
    if cycle == "weekday":
        grid = _WEEKDAYS[grid.astype(np.intp)]
    elif cycle is None and column in model.schema.dates:
        grid = (1e6 * grid * (step or 1)).astype("datetime64[us]")
    return Effect(grid, curves, band, voids)


def _places(
    model: Model, values: Floats, column: int, cycle: str | None
) -> tuple[Floats, float | None]:
    """Return where values lie along the axis, and how much of the column one unit of that is."""
    periods = _periods(model, column)
    if cycle == "hour":
        return values % DAY / 3600, 3600
    if cycle == "weekday":
        return (values - MONDAY) % WEEK // DAY, DAY
    if cycle == "season":
        return values % YEAR // WEEK, WEEK
    if column in model.schema.dates:
        return (values // WEEK, WEEK) if periods & {DAY, WEEK} else (values, None)
    period = max(periods, default=np.inf)
    return (values % period if np.ptp(values) > period else values), None


def _periods(model: Model, column: int) -> set[float]:
    """Return the period of each of a column's coordinates: infinite, if it has no cycle."""
    encoding = model.formula.encoding
    places = np.flatnonzero(encoding.source == column).tolist()
    own = [at for at in places if encoding.tables[at] is None]
    return {encoding.cycles[at].period if at in encoding.cycles else np.inf for at in own}


def _grid(x: Floats) -> tuple[Floats, Floats]:
    """Return values of x at even shares of the rows and about each void, and the voids."""
    grid = values = np.unique(x)
    if len(values) > _POINTS:
        grid = np.quantile(x, np.linspace(_TAIL, 1 - _TAIL, _POINTS), method="nearest")
        values = values[(grid[0] <= values) & (values <= grid[-1])]
    before = np.flatnonzero(np.diff(values) > _VOID * np.ptp(values))
    grid = np.unique(np.r_[grid, values[before], values[before + 1]])
    return grid, np.isin(grid[:-1], values[before])


def _of_categories(model: Model, rows: Floats, column: int, coverage: float) -> Effect:
    """Categories have no order, so put those side by side whose rows are otherwise alike."""
    codes, counts = np.unique(rows[:, column], return_counts=True)
    codes = codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
    rows = rows[np.isin(rows[:, column], codes)]
    held = outputs_at(model, _with(rows, column, codes[0]))[:, -1]
    codes = codes[np.argsort([held[rows[:, column] == code].mean() for code in codes])]
    x, grid = (rows[:, [column]] == codes).argmax(axis=1), np.arange(len(codes))
    curves, band = _accumulate(model, rows, column, x, grid, lambda own, to: codes[to], coverage)
    order = np.argsort(codes)
    levels = np.array(model.schema.categories[column], dtype=object)[codes[order].astype(np.intp)]
    return Effect(levels, curves[order], None if band is None else band[order], grid[1:] > 0)


def _accumulate(
    model: Model,
    rows: Floats,
    column: int,
    x: Floats,
    grid: Floats,
    move: Callable[[Any, Any], Any],
    coverage: float,
) -> tuple[Floats, Floats | None]:
    """Rows lie at x along the grid. `move` gives the column's values for some, at a grid point."""
    outputs = outputs_at(model, rows)
    curves = np.zeros((len(grid), outputs.shape[1]))
    for step in range(1, len(grid)):
        own = (grid[step - 1] <= x) & (x <= grid[step])
        low, high = (
            outputs_at(model, _with(rows[own], column, move(own, to)))
            for to in grid[step - 1 : step + 1]
        )
        curves[step] = curves[step - 1] + np.mean(high - low, axis=0)
    nearest = np.abs(x[:, None] - grid).argmin(axis=1)
    curves += outputs.mean(axis=0) - curves[nearest].mean(axis=0)
    if model.intervals is None:
        return curves, None
    reaches = reaches_at(model, rows, coverage)
    usual = [np.median(reaches[nearest == at], axis=0) for at in range(len(grid))]
    return curves, curves[:, :, None] + usual


def _with(rows: Floats, column: int, values: Any) -> Floats:
    changed = rows.copy()
    changed[:, column] = values
    return changed
