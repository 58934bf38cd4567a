"""Displays of what the columns do."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skrr.reports.display import BLUE, GREY, Display, literal
from skrr.reports.effects import Effect, effect_of
from skrr.reports.summary import by_importance
from skrr.runtime.arrays import Floats
from skrr.runtime.inputs import locate_columns

_MOST_BARS, _MOST_CURVES, _MOST_DRAWN_CLASSES = 15, 30, 10


@dataclass
class ImportanceDisplay(Display):
    """The share of each of the main columns in the predictions."""

    names: list[Any]
    importances: Floats

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        check_is_fitted(estimator, "feature_importances_")
        main = by_importance(estimator.model_)[:_MOST_BARS]
        return cls([name for name, _ in main], np.array([share for _, share in main])).plot(ax)

    def _draw(self, ax: Any) -> None:
        places = np.arange(len(self.names))
        ax.barh(places, 100 * self.importances, color=BLUE, height=0.7)
        ax.set_yticks(places, [_title(name) for name in self.names])
        ax.set(xlabel="Importance, %", ylim=(max(len(places), 4) - 0.5, -0.5))


@dataclass
class EffectDisplay(Display):
    """The prediction as one column moves: in rows of X, or in a typical row with its interval."""

    effect: Effect
    column: Any
    outputs: list[str]

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        column: Any,
        X: Any = None,
        *,
        coverage: float = 0.9,
        target: int = 0,
        ax: Any = None,
    ) -> Self:
        """`column` is a name or a position."""
        check_is_fitted(estimator)
        model = estimator.model_
        position = (
            locate_columns([column], model.column_names or ())[0]
            if isinstance(column, str)
            else column
        )
        (name,) = model.labels(np.array([position]))
        if position not in model.needed():
            raise ValueError(f"the model does not use column {name!r}, so it has no effect")
        effect = effect_of(estimator, position, X, coverage)
        if model.classes is None:
            kept, outputs = np.array([target]), [model.targets[target]]
        else:
            # Of many classes, draw those that the column moves most; of two, the second.
            swings = np.ptp(effect.curves.mean(axis=0), axis=0)
            kept = np.sort(np.argsort(-swings)[:_MOST_DRAWN_CLASSES])[int(len(swings) == 2) :]
            outputs = [f"P({label})" for label in model.classes[kept]]
        band = None if effect.band is None else effect.band[:, kept]
        return cls(Effect(effect.grid, effect.curves[:, :, kept], band), name, outputs).plot(ax)

    def _draw(self, ax: Any) -> None:
        grid, curves, band = self.effect.grid, self.effect.curves, self.effect.band
        categorical, single = grid.dtype == object, len(self.outputs) == 1
        x, style = (np.arange(len(grid)), "o") if categorical else (grid, "-")
        if single and len(curves) > 1:
            ax.plot(x, curves[:_MOST_CURVES, :, 0].T, color=GREY, alpha=0.3, linewidth=0.6)
        if band is not None:
            (ax.vlines if categorical else ax.fill_between)(x, *band[:, 0].T, color=BLUE, alpha=0.2)
        lines = ax.plot(
            x, curves.mean(axis=0), style, linewidth=2, **({"color": BLUE} if single else {})
        )
        if categorical:
            labels = [literal(level) for level in grid]
            ax.set_xticks(
                x, labels, **({"rotation": 40, "ha": "right"} if sum(map(len, labels)) > 30 else {})
            )
        elif grid.dtype.kind == "M":
            from matplotlib.dates import ConciseDateFormatter

            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
        if not single:
            ax.legend(lines, map(literal, self.outputs), frameon=False, fontsize="small")
        ax.set(
            xlabel=_title(self.column), ylabel=literal(self.outputs[0]) if single else "Probability"
        )


def _title(column: Any) -> str:
    return literal(column) if isinstance(column, str) else f"column {column}"
