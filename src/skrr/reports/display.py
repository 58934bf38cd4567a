"""Plots in the style of scikit-learn's Display classes.

Each has `from_estimator`, which computes and draws, and `plot`, which draws again.
"""

from dataclasses import dataclass, field
from typing import Any, Self

from skrr.reports.summary import printable

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8a8f98"
_MOST_LABEL = 32


def literal(text: object) -> str:
    """Return a short label that matplotlib will not take for a formula."""
    label = printable(text)
    label = label if len(label) <= _MOST_LABEL else label[: _MOST_LABEL - 1] + "…"
    return label.replace("$", r"\$")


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
