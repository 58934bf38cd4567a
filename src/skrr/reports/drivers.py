"""Displays of what the columns do."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skrr.reports.display import BLUE, Display, column_title, literal
from skrr.reports.effects import CYCLES, Effect, effect_of
from skrr.reports.study import Study
from skrr.reports.summary import by_importance
from skrr.runtime.arrays import Floats
from skrr.runtime.bounds import position_of
from skrr.runtime.model import model_of

_MOST_BARS, _MOST_DRAWN_CLASSES = 15, 10  # as many as a small plot can show
_AXES: dict[str | None, str] = {"hour": "Hour", "weekday": "Weekday", "season": "Week of the year"}


@dataclass
class ImportanceDisplay(Display):
    """The share of each of the main columns in the predictions.

    Attributes
    ----------
    names : list
        The 15 main columns' names or positions.
    importances : ndarray
    ax_, figure_ : Matplotlib's axes and figure

    Examples
    --------
    >>> import skrr
    >>> from sklearn.datasets import load_diabetes
    >>> model = skrr.SparseKernelRidge().fit(*load_diabetes(return_X_y=True, as_frame=True))
    >>> "bmi" in skrr.ImportanceDisplay.from_estimator(model).names
    True
    """

    names: list[Any]
    importances: Floats

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the importances of a fitted estimator or a `Model`, on `ax` or on new axes."""
        model = model_of(estimator)
        if model.importances is None:
            raise ValueError(
                "this model has no importances; skrr.sobol_indices can rank its columns"
            )
        main = by_importance(model)[:_MOST_BARS]
        return cls([name for name, _ in main], np.array([share for _, share in main])).plot(ax)

    def _draw(self, ax: Any) -> None:
        places = np.arange(len(self.names))
        ax.barh(places, 100 * self.importances, color=BLUE, height=0.7)
        ax.set_yticks(places, [literal(column_title(name)) for name in self.names])
        ax.set(xlabel="Importance, %", ylim=(max(len(places), 4) - 0.5, -0.5))


@dataclass
class EffectDisplay(Display):
    """The accumulated local effect of one column, which is drawn only where there are rows.

    Attributes
    ----------
    effect
        Its `grid` of the column's values, and the `curves` and the `band` over them.
    column : str or int
    outputs : list of str
        What each curve is of.
    cycle : str or None
    ax_, figure_ : Matplotlib's axes and figure

    Examples
    --------
    >>> import skrr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = skrr.SparseKernelRidge().fit(X, y)
    >>> curve = skrr.EffectDisplay.from_estimator(model, "bmi", X).effect.curves[:, 0]
    >>> bool(curve[-1] > curve[0])
    True
    """

    effect: Effect
    column: Any
    outputs: list[str]
    cycle: str | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        column: Any,
        X: Any = None,
        *,
        cycle: str | None = None,
        coverage: float = 0.9,
        target: int = 0,
        ax: Any = None,
    ) -> Self:
        """Compute and draw a column's effect.

        Parameters
        ----------
        estimator : fitted estimator or Model
        column : str or int
            A name or a position.
        X : array or data frame, default=None
            The rows. An estimator has a sample of its own, and a `Model` has none.
        cycle : {"hour", "weekday", "season"} or None, default=None
            Draw a date along this cycle, and not along all its time.
        coverage : float, default=0.9
            Of the intervals that the band shows.
        target : int, default=0
            Which of several targets to draw.
        ax : Matplotlib's axes, default=None
        """
        return cls._of(Study.of(estimator, X), column, cycle, coverage, target).plot(ax)

    @classmethod
    def _of(
        cls, study: Study, column: Any, cycle: str | None, coverage: float, target: int
    ) -> Self:
        model = study.model
        names = model.column_names if isinstance(column, str) else None
        position = position_of(column, names, model.n_columns)
        (name,) = model.labels(np.array([position]))
        if position not in model.needed():
            raise ValueError(f"the model does not use column {name!r}, so it has no effect")
        if cycle is not None and (cycle not in CYCLES or position not in model.schema.dates):
            raise ValueError(f"cycle is for a date, and must be one of {', '.join(CYCLES)}")
        effect = effect_of(model, study.require_rows(), position, coverage, cycle)
        if model.classes is None:
            kept, outputs = np.array([target]), [model.targets[target]]
        else:
            # Of many classes, draw those that the column moves most; of two, the second.
            swings = np.ptp(effect.curves, axis=0)
            kept = np.sort(np.argsort(-swings)[:_MOST_DRAWN_CLASSES])[int(len(swings) == 2) :]
            outputs = [f"P({label})" for label in model.classes[kept]]
        band = None if effect.band is None else effect.band[:, kept]
        return cls(replace(effect, curves=effect.curves[:, kept], band=band), name, outputs, cycle)

    def _draw(self, ax: Any) -> None:
        single = len(self.outputs) == 1
        colours = [BLUE] if single else [f"C{at}" for at in range(len(self.outputs))]
        draw = self._dots if self.effect.grid.dtype == object else self._curves
        lines = draw(ax, colours)
        if not single:
            above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2}
            ax.legend(lines, map(literal, self.outputs), fontsize="small", **above)
        ylabel = literal(self.outputs[0]) if single else "Probability"
        ax.set(xlabel=_AXES.get(self.cycle) or literal(column_title(self.column)), ylabel=ylabel)

    def _dots(self, ax: Any, colours: list[str]) -> list[Any]:
        effect, x = self.effect, np.arange(len(self.effect.grid))
        if effect.band is not None:
            ax.vlines(x, *effect.band[:, 0].T, color=BLUE, alpha=0.2, linewidth=6)
        labels = [literal(level) for level in effect.grid]
        slanted = {"rotation": 40, "ha": "right"} if sum(map(len, labels)) > 30 else {}
        ax.set_xticks(x, labels, **slanted)
        ax.set_xlim(-0.5, len(x) - 0.5)
        pairs = zip(effect.curves.T, colours, strict=True)
        return [ax.plot(x, curve, "o", color=colour)[0] for curve, colour in pairs]

    def _curves(self, ax: Any, colours: list[str]) -> list[Any]:
        effect, x, lines = self.effect, self.effect.grid, []
        ax.plot(
            x, np.zeros(len(x)), "|", color="black", alpha=0.4, transform=ax.get_xaxis_transform()
        )
        for part in np.split(np.arange(len(x)), np.flatnonzero(effect.voids) + 1):
            if effect.band is not None:
                fill, width = (ax.fill_between, 0) if len(part) > 1 else (ax.vlines, 6)
                fill(x[part], *effect.band[part, 0].T, color=BLUE, alpha=0.2, linewidth=width)
            style, pairs = "-" if len(part) > 1 else "o", zip(effect.curves.T, colours, strict=True)
            lines = [ax.plot(x[part], y[part], style, color=c, linewidth=2)[0] for y, c in pairs]
        if x.dtype.kind == "M":
            from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

            ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        elif effect.voids.all():
            ax.set_xticks(x)
        return lines
