"""Displays of how well a model predicts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skrr.reports.display import BLUE, GREY, ORANGE, Display, literal
from skrr.runtime.arrays import Floats

_MOST_POINTS, _MOST_NAMED_CLASSES, _MOST_COUNTED_CLASSES = 600, 30, 10


@dataclass
class PathDisplay(Display):
    """The estimated error against the number of centres, with the chosen size."""

    n_centers: Any
    errors: Floats
    chosen: int
    measure: str

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        check_is_fitted(estimator, "path_")
        path, chosen = estimator.path_, estimator.n_centers_
        key, measure = ("rmse", "RMSE") if "rmse" in path else ("log_loss", "log loss")
        return cls(path.n_centers, path[key], chosen, measure).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.plot(self.n_centers, self.errors, "o-", color=BLUE, markersize=4)
        error = self.errors[self.n_centers == self.chosen][0]
        ax.plot(
            self.chosen,
            error,
            "o",
            color=ORANGE,
            markersize=9,
            label=f"chosen: {self.chosen}",
            clip_on=False,
        )
        ax.set(xlabel="Centres", ylabel=f"Estimated {self.measure}", ylim=(0, None))
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.legend(frameon=False)


@dataclass
class LeftOutDisplay(Display):
    """Predicted against actual values, or a classifier's confusions or calibration."""

    actual: Any
    predicted: Floats  # for a classifier, probabilities
    classes: Any
    name: str
    kind: str

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        kind: str = "confusion",
        target: int = 0,
        ax: Any = None,
    ) -> Self:
        """Use X and y, or else the rows that the fit left out. `kind` may be "calibration"."""
        if kind not in ("confusion", "calibration"):
            raise ValueError(f"kind must be 'confusion' or 'calibration', not {kind!r}")
        actual, predicted = _unseen(estimator, X, y)
        model = estimator.model_
        if model.classes is None:
            actual, predicted = actual[:, target], predicted[:, target]
        return cls(actual, predicted, model.classes, model.targets[target], kind).plot(ax)

    def _draw(self, ax: Any) -> None:
        if self.classes is not None:
            truth = self.actual[:, None] == self.classes
            return (self._confusion if self.kind == "confusion" else self._calibration)(ax, truth)
        shown = _some(len(self.actual))
        ax.plot(
            self.actual[shown], self.predicted[shown], ".", color=BLUE, alpha=0.5, markeredgewidth=0
        )
        ax.plot(*[[self.actual.min(), self.actual.max()]] * 2, color=GREY, linewidth=1)
        ax.set(xlabel=f"Actual {literal(self.name)}", ylabel="Predicted")

    def _confusion(self, ax: Any, truth: Any) -> None:
        count = len(self.classes)
        counts = (
            truth.T.astype(np.intp) @ np.eye(count, dtype=np.intp)[self.predicted.argmax(axis=1)]
        )
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
        if count <= _MOST_NAMED_CLASSES:
            labels = [literal(label) for label in self.classes]
            ax.set_xticks(range(count), labels, rotation=90 * (sum(map(len, labels)) > 40))
            ax.set_yticks(range(count), labels)
        for row, column in np.ndindex(counts.shape) if count <= _MOST_COUNTED_CLASSES else ():
            colour = "white" if shares[row, column] > 0.5 else "black"
            ax.text(column, row, counts[row, column], ha="center", va="center", color=colour)
        ax.set(xlabel="Predicted", ylabel="Actual")

    def _calibration(self, ax: Any, truth: Any) -> None:
        bins = np.minimum((10 * self.predicted).astype(np.intp), 9).ravel()
        sizes = np.bincount(bins)
        said, seen = (
            np.bincount(bins, each.ravel())[sizes > 0] / sizes[sizes > 0]
            for each in (self.predicted, truth)
        )
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=1)
        errors = np.sqrt(said * (1 - said) / sizes[sizes > 0])
        ax.errorbar(said, seen, errors, fmt="o", color=BLUE, markersize=4, linewidth=1)
        ax.set(xlabel="Predicted probability", ylabel="Share that came true", ylim=(-0.03, 1.03))


@dataclass
class IntervalDisplay(Display):
    """Each row's interval about its prediction, and its actual error, in order of the width."""

    errors: Floats
    reaches: Floats  # (rows, 2): the bounds less the prediction
    coverage: float

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        coverage: float = 0.9,
        target: int = 0,
        ax: Any = None,
    ) -> Self:
        """Use X and y, or else the rows that the fit left out."""
        actual, predicted = _unseen(estimator, X, y)
        ends = estimator.model_.require_intervals().multipliers(coverage)[0]
        if y is None:
            noise = estimator.left_out_.noise.reshape(actual.shape)
            reaches = noise[:, :, None] * ends * [-1, 1]
        else:
            reaches = (
                estimator.predict_interval(X, coverage).reshape(*actual.shape, 2)
                - predicted[:, :, None]
            )
        return cls((actual - predicted)[:, target], reaches[:, target], coverage).plot(ax)

    def _draw(self, ax: Any) -> None:
        held = (self.reaches[:, 0] <= self.errors) & (self.errors <= self.reaches[:, 1])
        shown = _some(len(held))
        shown = shown[np.argsort(np.diff(self.reaches[shown])[:, 0], kind="stable")]
        places = np.arange(len(shown))
        label = f"{self.coverage:.0%} interval: holds {held.mean():.1%}"
        ax.fill_between(
            places, *self.reaches[shown].T, color=BLUE, alpha=0.15, linewidth=0, label=label
        )
        for part, colour in ((held[shown], BLUE), (~held[shown], ORANGE)):
            ax.plot(
                places[part],
                self.errors[shown][part],
                ".",
                color=colour,
                alpha=0.6,
                markeredgewidth=0,
            )
        ax.set(xlabel="Rows, by the width of their interval", ylabel="Actual less predicted")
        ax.margins(y=0.15)
        ax.legend(frameon=False, loc="upper left", borderaxespad=0)


def _some(count: int) -> Any:
    return np.random.default_rng(0).permutation(count)[:_MOST_POINTS]


def _unseen(estimator: Any, X: Any, y: Any) -> tuple[Any, Floats]:
    """Return actual and predicted values as rows by targets, or labels and probabilities."""
    check_is_fitted(estimator)
    classifies = estimator.model_.classes is not None
    if y is not None:
        actual, predicted = (
            np.asarray(y),
            (estimator.predict_proba if classifies else estimator.predict)(X),
        )
    elif hasattr(estimator, "left_out_"):
        left_out = estimator.left_out_
        actual, predicted = (
            left_out.actual,
            left_out.probabilities if classifies else left_out.predicted,
        )
    else:
        raise ValueError("this estimator has no rows that were left out, so give X and y")
    if len(actual) != len(predicted):
        raise ValueError(f"X has {len(predicted)} rows but y has {len(actual)}")
    if classifies:
        return actual.ravel(), predicted
    return actual.reshape(len(actual), -1), predicted.reshape(len(actual), -1)
