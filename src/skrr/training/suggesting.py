"""`suggest`: check a table of runs and their bounds, and choose the next."""

from numbers import Integral
from typing import Any

import numpy as np

from skrr.data.rows.engine import computing
from skrr.fit.acquisition import Box, choose_runs
from skrr.runtime.arrays import Floats
from skrr.runtime.bounds import read_bounds
from skrr.runtime.inputs import as_floats, column_names, refuse_infinite, require_finite, to_numpy
from skrr.runtime.schema import Schema
from skrr.training.checks import check_table, generator

GOALS = ("minimize", "maximize", "explore")
MOST_RUNS = 2000  # the teacher's time is cubic in them


def suggest(
    X: Any, y: Any, bounds: Any = None, n: int = 1, goal: str = "minimize", *, random_state: Any = 0
) -> Any:
    """Suggest the next runs of a slow simulation or experiment.

    Parameters
    ----------
    X : array or data frame of shape (n_runs, n_columns)
        The settings of the runs so far: numbers or categories.
    y : array of shape (n_runs,)
        Their results. NaN marks a run that has failed or is under way, which is kept clear of.
    bounds : array of shape (n_columns, 2), dict or None, default=None
        The low and high end of every column, or of some by name or position. The others range
        as in X. Equal ends hold a column still.
    n : int, default=1
        How many runs to make together. They are spread out.
    goal : {"minimize", "maximize", "explore"}, default="minimize"
        The first two go by expected improvement, and the last by uncertainty.
    random_state : int, RandomState instance or None, default=0

    Returns
    -------
    ndarray of shape (n, n_columns)
        Of objects, if there are categories.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (15, 2))
    >>> y = (X[:, 0] - 0.5) ** 2 + (X[:, 1] + 0.3) ** 2
    >>> suggest(X, y, [(-1, 1), (-1, 1)]).round(1)
    array([[ 0.5, -0.3]])
    """
    if goal not in GOALS:
        raise ValueError(f"goal must be one of {', '.join(GOALS)}, not {goal!r}")
    if not (isinstance(n, Integral) and n >= 1):
        raise ValueError(f"n must be a whole number, at least 1, not {n!r}")
    (numbers, schema), results = check_table(X), to_numpy(y)
    if results.shape not in ((len(numbers),), (len(numbers), 1)):
        raise ValueError(
            f"y must have one result for each of {len(numbers)} runs, not {results.shape}"
        )
    if len(numbers) + n > MOST_RUNS:
        raise ValueError(f"that makes {len(numbers) + n:,} runs, and the limit is {MOST_RUNS:,}")
    results = as_floats(results.reshape(-1, 1), ["y"])
    refuse_infinite(results, ["y"])
    box = _box(numbers := numbers.astype(np.float64), schema, column_names(X), bounds)
    costs = results[:, 0] * (-1 if goal == "maximize" else 1)
    with computing():
        runs = choose_runs(numbers, costs, box, n, goal == "explore", generator(random_state))
    shown = runs.astype(object) if schema.categories else runs
    for at, levels in schema.categories.items():
        shown[:, at] = [levels[int(code)] for code in runs[:, at]]
    return shown


def _box(numbers: Floats, schema: Schema, names: tuple[str, ...] | None, bounds: Any) -> Box:
    labels = names or range(numbers.shape[1])
    unlisted = [at for at, levels in schema.categories.items() if not levels]
    for at in (*schema.dates, *schema.identifiers, *unlisted):
        what = "dates" if at in schema.dates else "text that does not repeat"
        raise ValueError(f"column {labels[at]!r} holds {what}, so it is no setting; leave it out")
    require_finite(numbers, labels, "column")
    given = read_bounds(bounds, names, len(labels), schema).T
    low, high = np.where(np.isnan(given), [numbers.min(axis=0), numbers.max(axis=0)], given)
    if (low == high).all():
        raise ValueError("no column may vary, so there is nothing to choose; give wider bounds")
    return Box(low, high, np.array([len(schema.categories.get(at, ())) for at in range(len(low))]))
