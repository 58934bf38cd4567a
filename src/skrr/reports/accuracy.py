"""Displays of how well a model predicts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skrr.reports.display import BLUE, GREY, ORANGE, Display, literal
from skrr.reports.study import Study
from skrr.reports.summary import estimated_loss
from skrr.runtime.arrays import Floats
from skrr.runtime.model import Model

_MOST_POINTS, _MOST_NAMED_CLASSES, _MOST_COUNTED_CLASSES = 600, 30, 10  # which a small plot shows
_DOTS = {"marker": ".", "linestyle": "none", "alpha": 0.55, "markeredgewidth": 0}


@dataclass
class PathDisplay(Display):
    """The estimated error against the size in bytes, with the chosen model marked.

    Attributes
    ----------
    n_bytes, errors : ndarray
        Of each size that the fit tried. A `Model` knows only its own.
    chosen : int
        The chosen model's place among them.
    measure : str
    ax_, figure_ : Matplotlib's axes and figure

    Examples
    --------
    >>> import skrr
    >>> from sklearn.datasets import load_diabetes
    >>> model = skrr.SparseKernelRidge().fit(*load_diabetes(return_X_y=True))
    >>> display = skrr.PathDisplay.from_estimator(model)
    >>> int(display.n_bytes[display.chosen]) == model.n_bytes_
    True
    """

    n_bytes: Any
    errors: Floats
    chosen: int
    measure: str

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the path of a fitted estimator, or a `Model`'s one point, on `ax` or new axes."""
        return cls._of(Study.of(estimator)).plot(ax)

    @classmethod
    def _of(cls, study: Study) -> Self:
        own = _point(study.model)
        points = sorted((dict(map(_point, study.path)) | dict([own])).items())
        sizes, errors = map(np.array, zip(*points, strict=True))
        measure = "RMSE" if study.model.classes is None else "log loss"
        return cls(sizes, errors, points.index(own), measure)

    def _draw(self, ax: Any) -> None:
        ax.plot(self.n_bytes, self.errors, "o-", color=BLUE, markersize=4)
        size, error = self.n_bytes[self.chosen], self.errors[self.chosen]
        ax.plot(size, error, "o", color=ORANGE, markersize=9, label=f"chosen: {size:,} bytes")
        # Errors of exact data fall by decades, and all but the first would look alike.
        is_steep = 0 < 100 * self.errors.min() < self.errors.max()
        ax.set(xlabel="Bytes", ylabel=f"Estimated {self.measure}")
        ax.set(**{"yscale": "log"} if is_steep else {"ylim": (0, None)})
        ax.legend(loc="upper right")


@dataclass
class LeftOutDisplay(Display):
    """Predicted against actual values, or a classifier's confusions or calibration.

    Attributes
    ----------
    actual, predicted : ndarray
        For a classifier, each row's place among `classes` (or -1), and its probabilities.
    classes : ndarray or None
    name, kind : str
    ax_, figure_ : Matplotlib's axes and figure

    Examples
    --------
    >>> import skrr
    >>> from sklearn.datasets import load_iris
    >>> model = skrr.SparseKernelClassifier().fit(*load_iris(return_X_y=True))
    >>> skrr.LeftOutDisplay.from_estimator(model, kind="calibration").ax_.get_xlabel()
    'Predicted probability'
    """

    actual: Any
    predicted: Floats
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
        """Compute and draw.

        Parameters
        ----------
        estimator : fitted estimator or Model
        X, y : arrays or data frames, default=None
            Unseen rows. None takes those that the fit left out, which a `Model` does not keep.
        kind : {"confusion", "calibration"}, default="confusion"
            What to draw for a classifier.
        target : int, default=0
            Which of several targets to draw.
        ax : Matplotlib's axes, default=None
        """
        if kind not in ("confusion", "calibration"):
            raise ValueError(f"kind must be 'confusion' or 'calibration', not {kind!r}")
        return cls._of(Study.of(estimator, X, y), kind, target).plot(ax)

    @classmethod
    def _of(cls, study: Study, kind: str = "confusion", target: int = 0) -> Self:
        model, trial = study.model, study.require_trial()
        actual, predicted = trial.actual, trial.predicted
        if model.classes is None:
            actual, predicted = actual[:, target], predicted[:, target]
        return cls(actual, predicted, model.classes, model.targets[target], kind)

    def _draw(self, ax: Any) -> None:
        if self.classes is not None:
            truth = self.actual[:, None] == np.arange(len(self.classes))
            return (self._confusion if self.kind == "confusion" else self._calibration)(ax, truth)
        shown = _some(len(self.actual))
        ax.plot(self.actual[shown], self.predicted[shown], color=BLUE, **_DOTS)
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
    """Each row's interval about its prediction, and its actual error, in order of the width.

    Attributes
    ----------
    errors : ndarray of shape (n_rows,)
        The actual values less the predictions.
    reaches : ndarray of shape (n_rows, 2)
        The bounds less the predictions.
    coverage : float
    ax_, figure_ : Matplotlib's axes and figure

    Examples
    --------
    >>> import skrr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = skrr.SparseKernelRidge().fit(X[:300], y[:300])
    >>> skrr.IntervalDisplay.from_estimator(model, X[300:], y[300:]).reaches.shape
    (142, 2)
    """

    errors: Floats
    reaches: Floats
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
        """Compute and draw.

        Parameters
        ----------
        estimator : fitted estimator or Model
        X, y : arrays or data frames, default=None
            Unseen rows. None takes those that the fit left out, which a `Model` does not keep.
        coverage : float, default=0.9
        target : int, default=0
            Which of several targets to draw.
        ax : Matplotlib's axes, default=None
        """
        return cls._of(Study.of(estimator, X, y), coverage, target).plot(ax)

    @classmethod
    def _of(cls, study: Study, coverage: float, target: int) -> Self:
        reaches, trial = study.reaches(coverage), study.require_trial()
        return cls((trial.actual - trial.predicted)[:, target], reaches[:, target], coverage)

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
            ax.plot(places[part], self.errors[shown][part], color=colour, **_DOTS)
        ax.set(xlabel="Rows, by the width of their interval", ylabel="Actual less predicted")
        ax.margins(y=0.15)
        ax.legend(frameon=False, loc="upper left", borderaxespad=0)


def _some(count: int) -> Any:
    return np.random.default_rng(0).permutation(count)[:_MOST_POINTS]


def _point(model: Model) -> tuple[int, float]:
    return model.n_bytes, estimated_loss(model)
