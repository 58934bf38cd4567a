"""Plots in the style of scikit-learn's Display classes.

Each has `from_estimator`, which computes and draws, and `plot`, which draws again.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skrr.reports.summary import by_importance
from skrr.runtime.inputs import printable
from skrr.runtime.model import Model

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8a8f98"
_MOST_LABEL = 32


def literal(text: object) -> str:
    """Return a short label that matplotlib will not take for a formula."""
    label = printable(text)
    label = label if len(label) <= _MOST_LABEL else label[: _MOST_LABEL - 1] + "…"
    return label.replace("$", r"\$")


def column_title(column: object) -> str:
    return printable(column) if isinstance(column, str) else f"column {column}"


def main_columns(model: Model) -> dict[str, int]:
    """Return the title and the position of each column that is used, the most important first."""
    positions = dict(zip(model.used_columns, model.needed().tolist(), strict=True))
    return {column_title(name): positions[name] for name, _ in by_importance(model)}


def value_text(model: Model, column: int, value: float) -> str:
    """Turn one of the model's numbers back into what the table had."""
    if np.isnan(value):
        return "missing"
    if column in model.schema.categories:
        return printable((*model.schema.categories[column], "unknown")[int(value)])
    if column in model.schema.dates:
        return str(np.datetime64(round(value), "s")).removesuffix("T00:00:00").replace("T", " ")
    return f"{value:.6g}"


@dataclass
class Display:
    ax_: Any = field(init=False, repr=False, default=None)
    figure_: Any = field(init=False, repr=False, default=None)

    def plot(self, ax: Any = None) -> Self:
        """Draw on the given axes, or on new ones."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        ax.spines[["top", "right"]].set_visible(False)
        self._draw(ax)
        return self

    def _draw(self, ax: Any) -> None:
        raise NotImplementedError
