"""A report's opening, in plain sentences: how good a model is, what drives it, what to distrust."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import numpy.typing as npt

from skrr.reports.display import column_title, main_columns, value_text
from skrr.reports.study import Study, Trial, outputs_at
from skrr.reports.summary import by_importance
from skrr.runtime.arrays import Floats, rms
from skrr.runtime.inputs import listed, printable
from skrr.runtime.model import Model

COVERAGE, MOST_TARGETS = 0.9, 4
_NAMED_COLUMNS = 3
_LINE_ROWS, _LINE_LEVELS = 5000, 20  # bound the cost of fitting the straight line
_FEW_ROWS = 50  # below which an RMSE is itself uncertain by a tenth or more
_WEAK, _TWINS, _POOR_RECALL = 0.3, 0.9, 0.5  # an R², a correlation, and a share of a class
_ALIKE, _SURPRISE = 1.05, 1.5  # ratios of errors that chance often, and seldom, gives


def findings(study: Study) -> list[tuple[str, str]]:
    quality = _quality_of_classes if study.model.classes is not None else _quality_of_targets
    parts = {
        "How good it is": quality(study),
        "What drives it": _drivers(study.model),
        "What to distrust": _doubts(study),
    }
    return [(heading, text) for heading, own in parts.items() if (text := " ".join(own))]


def _where(trial: Trial | None) -> str:
    return f"On these {len(trial.actual):,} rows" if trial and trial.is_given else "On unseen rows"


def _quality_of_targets(study: Study) -> Iterator[str]:
    for target, name in enumerate(study.model.targets[:MOST_TARGETS]):
        rmse, r2 = _accuracy(study, target)
        explained = f", and explains {max(r2, 0):.1%} of its variance (R² = {r2:.3f})"
        yield (
            f"{_where(study.trial)}, the model predicts {printable(name)} with a typical "
            f"error (RMSE) of {_rounded(rmse)}{explained * bool(np.isfinite(r2))}."
        )
        if (line := _line_error(study, target, rmse)) is not None:
            verdict = "does better" if line < rmse / _ALIKE else "does about as well"
            if line > _ALIKE * rmse:
                verdict = f"has {line / rmse:,.1f} times that error"
            yield f"A straight line through the same columns {verdict} ({_rounded(line)})."


def _accuracy(study: Study, target: int) -> tuple[float, float]:
    """Return the RMSE, and R² where that is known."""
    trial, rmse = study.trial, np.asarray(study.model.estimated_rmse)[target]
    if trial is None or not np.ptp(actual := trial.actual[:, target]):
        spread = np.nan
    else:
        spread = rms(actual - actual.mean())
    if trial is not None and trial.is_given:
        rmse = rms(trial.actual[:, target] - trial.predicted[:, target])
    return float(rmse), float(1 - (rmse / spread) ** 2)


def _line_error(study: Study, target: int, rmse: float) -> float | None:
    """Return the leave-one-out RMSE of least squares, unless there are too few rows to tell."""
    model, trial = study.model, study.trial
    if study.rows is None or not len(model.source) or not rmse:
        return None
    drawn = np.random.default_rng(0).permutation(len(study.rows))[:_LINE_ROWS]
    U, values, _ = np.linalg.svd(_design(model, study.rows[drawn]), full_matrices=False)
    U = U[:, values > 1e-10 * values[0]]
    if len(U) < U.shape[1] + 3:
        return None
    # With no targets, the line's error is its distance from the model, and the model's own.
    y, own_error = outputs_at(model, study.rows[drawn])[:, target], rmse
    if trial and trial.is_given:
        y, own_error = trial.actual[drawn, target], 0
    slack = 1 - np.vecdot(U, U)
    errors = (y - U @ (y @ U))[slack > 1e-6] / slack[slack > 1e-6]
    return float(np.hypot(rms(errors), own_error))


def _design(model: Model, rows: Floats) -> Floats:
    """Return a constant, each used column and its gaps, and the commoner categories' flags."""
    columns: list[npt.ArrayLike] = [np.ones(len(rows))]
    for at in model.needed().tolist():
        x, gaps = rows[:, at], np.isnan(rows[:, at])
        if at in model.schema.categories:
            codes, counts = np.unique(x, return_counts=True)
            columns += [x == code for code in codes[np.argsort(-counts)[:_LINE_LEVELS]]]
        elif not gaps.all():
            columns += [np.where(gaps, 0, x - np.nanmean(x)) / (np.ptp(x[~gaps]) or 1), gaps]
    return np.column_stack(columns)


def _quality_of_classes(study: Study) -> Iterator[str]:
    model, trial = study.model, study.trial
    yield f"{_where(trial)}, the model gives the right class {1 - _error(study):.1%} of the time."
    if trial is not None:
        counts = np.bincount(trial.actual[trial.actual >= 0])
        label, share = printable(model.classes[counts.argmax()]), counts.max() / len(trial.actual)
        yield f"Always saying {label} would be right {share:.1%} of the time."


def _error(study: Study) -> float:
    if (trial := study.trial) is not None and trial.is_given:
        return float(np.mean(trial.predicted.argmax(axis=1) != trial.actual))
    return float(study.model.estimated_error or 0)


def _drivers(model: Model) -> Iterator[str]:
    main = by_importance(model)
    if not main:
        yield "Nothing: no column helped, so the model is a constant."
    elif model.importances is None:
        yield f"It depends on {listed([column_title(name) for name, _ in main])}."
    else:
        named = [f"{column_title(name)} ({share:.0%})" for name, share in main[:_NAMED_COLUMNS]]
        yield f"It depends most on {_and(named)}."
    if main:
        yield f"It uses {len(main):,} of the {model.n_columns:,} columns."


def _doubts(study: Study) -> Iterator[str]:
    model = study.model
    if model.n_rows < _FEW_ROWS:
        yield f"It has learned from only {model.n_rows} rows, so these figures are rough."
    if study.trial is not None:
        doubts = _doubts_of_targets if model.classes is None else _doubts_of_classes
        yield from doubts(study, study.trial)
    main = [own for own in main_columns(model).items() if own[1] not in model.schema.categories]
    if study.rows is not None:
        yield from _twins(study.rows, main[: 2 * _NAMED_COLUMNS])
    if model.ranges is None:
        return
    if study.rows is not None and (count := np.sum(~model.on_numbers().in_range(study.rows))):
        yield f"Training did not cover {count:,} of these {len(study.rows):,} rows."
    spans = [
        f"{name} from " + " to ".join(value_text(model, at, end) for end in model.ranges[at])
        for name, at in main[:_NAMED_COLUMNS]
    ]
    if spans:
        yield f"It has seen {_and(spans)}; beyond that it is guessing."


def _doubts_of_targets(study: Study, trial: Trial) -> Iterator[str]:
    model, enough = study.model, len(trial.actual) >= _FEW_ROWS
    for target, name in enumerate(map(printable, model.targets[:MOST_TARGETS])):
        (rmse, r2), expected = _accuracy(study, target), np.asarray(model.estimated_rmse)[target]
        if r2 < _WEAK:
            yield f"Most of the variation in {name} is unexplained."
        if enough and rmse > _SURPRISE * expected:
            yield (
                f"The fit expected an error of {_rounded(expected)} in {name}, so these rows "
                "differ from the training rows."
            )
        elif enough and _SURPRISE * rmse < expected:
            yield f"The fit expects more error in {name}, {_rounded(expected)}, on unseen rows."
        if enough and trial.is_given and model.intervals is not None:
            low, high = study.reaches(COVERAGE)[:, target].T
            errors = trial.actual[:, target] - trial.predicted[:, target]
            if (held := np.mean((low <= errors) & (errors <= high))) < 2 * COVERAGE - 1:
                yield f"The {COVERAGE:.0%} intervals of {name} hold only {held:.0%} of these rows."


def _doubts_of_classes(study: Study, trial: Trial) -> Iterator[str]:
    right, codes = trial.predicted.argmax(axis=1) == trial.actual, np.unique(trial.actual)
    recall, code = min((right[trial.actual == code].mean(), code) for code in codes[codes >= 0])
    if recall < _POOR_RECALL:
        yield f"It finds only {recall:.0%} of the rows of {printable(study.model.classes[code])}."
    if count := np.sum(trial.actual < 0):
        yield f"It does not know the class of {count:,} of these rows."


def _twins(rows: Floats, columns: list[tuple[str, int]]) -> Iterator[str]:
    """Name the first pair of columns that move together."""
    for (first, a), (second, b) in combinations(columns, 2):
        pair = rows[:, [a, b]][~np.isnan(rows[:, [a, b]]).any(axis=1)]
        if len(pair) < _FEW_ROWS or not np.ptp(pair, axis=0).all():
            continue
        if abs(r := np.corrcoef((pair / np.ptp(pair, axis=0)).T)[0, 1]) > _TWINS:
            yield (
                f"The columns {first} and {second} move together (correlation {r:.2f}), so the "
                "table cannot tell their effects apart."
            )
            return


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.12g}"


def _and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
