"""The rows that a model gets most wrong, as a table of text."""

import numpy as np

from skrr.reports.display import main_columns, value_text
from skrr.reports.study import Study
from skrr.runtime.inputs import printable

_ROWS, _COLUMNS = 10, 4


def worst_rows(study: Study, target: int) -> list[list[str]]:
    """Return a header, and the rows from the worst on."""
    model, trial = study.model, study.require_trial()
    if model.classes is None:
        actual, predicted = trial.actual[:, target], trial.predicted[:, target]
        worst = np.argsort(-np.abs(actual - predicted), kind="stable")[:_ROWS]
        table = [["Actual", "Predicted", "Error"]]
        pairs = zip(actual[worst], predicted[worst], strict=True)
        table += [[f"{a:.6g}", f"{p:.6g}", f"{a - p:+.4g}"] for a, p in pairs]
    else:
        said, labels = trial.predicted.argmax(axis=1), [*map(printable, model.classes), "unknown"]
        chances = trial.predicted[np.arange(len(said)), trial.actual] * (trial.actual >= 0)
        wrong = np.flatnonzero(said != trial.actual)
        worst = wrong[np.argsort(chances[wrong], kind="stable")[:_ROWS]]
        table = [["Actual", "Predicted", "P(actual)"]]
        table += [
            [labels[trial.actual[at]], labels[said[at]], f"{chances[at]:.1%}"] for at in worst
        ]
    if trial.row_numbers is None:
        return table
    main = dict(list(main_columns(model).items())[:_COLUMNS])
    table[0] = ["Row", *table[0], *main]
    for line, at in zip(table[1:], worst, strict=True):
        line.insert(0, str(trial.row_numbers[at]))
        line += [value_text(model, own, study.require_rows()[at, own]) for own in main.values()]
    return table
