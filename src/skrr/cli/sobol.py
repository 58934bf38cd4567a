"""`skrr sobol`: a model's Sobol indices, as a table for each output."""

from typing import Any

import numpy as np

from skrr.reports.sensitivity import sobol_indices
from skrr.runtime.inputs import printable
from skrr.runtime.model import Model


def sobol_table(model: Model, bounds: Any) -> str:
    indices = sobol_indices(model, bounds)
    first, total = (own.reshape(model.n_columns, -1).T for own in (indices.first, indices.total))
    outputs = list(model.targets)
    if model.classes is not None:
        outputs = [f"the logit of {label}" for label in model.classes[-len(first) :]]
    blocks, used = [], model.needed()
    for output, firsts, totals in zip(outputs, first, total, strict=True):
        order = used[np.argsort(-totals[used], kind="stable")]
        lines = [f"Shares of the variance of {printable(output)}", "First order   Total  Column"]
        for at, name in zip(order, model.labels(order), strict=True):
            lines.append(f"{firsts[at]:>11.3f}  {totals[at]:>6.3f}  {printable(name)}")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)
