"""Describe a model in a few lines of text."""

from collections.abc import Sequence

import numpy as np

from skrr.reports.equation import equations
from skrr.runtime.arrays import rms
from skrr.runtime.inputs import listed, printable
from skrr.runtime.model import Model
from skrr.runtime.model_file import to_bytes


def aligned(lines: Sequence[tuple[str, str]]) -> str:
    width = max(len(label) for label, _ in lines) + 2
    return "\n".join(f"{label + ':':<{width}}{text}" for label, text in lines)


def summary(model: Model, left_out: Sequence[str] = (), notes: Sequence[str] = ()) -> str:
    return aligned([*facts(model, left_out), *(("Note", note) for note in notes)])


def facts(model: Model, left_out: Sequence[str] = ()) -> list[tuple[str, str]]:
    identifiers = model.labels(np.array(model.schema.identifiers, dtype=np.intp))
    left_out = [*(f"{printable(name)} (an identifier)" for name in identifiers), *left_out]
    used = [printable(name) for name, _ in by_importance(model)]
    columns = f"{len(used)} of {model.n_columns}" + (f": {listed(used)}" if used else "")
    return [
        ("Task", _task(model)),
        ("Rows", f"{model.n_rows:,}"),
        ("Centres", str(model.n_centers) if used else "0 (the model is a constant)"),
        *([("Terms", str(model.n_terms))] if model.n_terms else []),
        *([("Kernel", str(model.formula.kernel.form))] if model.n_centers else []),
        *(("Equation", line) for line in equations(model)),
        ("Columns used", columns),
        *([("Left out", listed(left_out))] if left_out else []),
        ("Size", _size(model)),
        *_errors(model),
    ]


def _task(model: Model) -> str:
    names = listed([printable(name) for name in model.targets])
    if model.classes is None:
        return f"regression of {names}"
    labels = [printable(label) for label in model.classes]
    count = "1 class" if len(labels) == 1 else f"{len(labels)} classes"
    return f"classification of {names}, into {count}: {listed(labels)}"


def _size(model: Model) -> str:
    saved = f", {len(to_bytes(model)):,} as a file" if model.formula.kernel.is_named else ""
    return f"{model.n_bytes:,} bytes{saved}"


def estimated_loss(model: Model) -> float:
    """Return the log loss, or the RMSE; of several targets, the root of their mean square."""
    if model.estimated_rmse is None:
        return float(model.estimated_log_loss or 0)
    return float(rms(model.estimated_rmse))


def path_table(path: Sequence[Model], chosen: Model) -> str:
    """List the sizes that were fitted, with the error of each."""
    measure = "Log loss" if chosen.estimated_rmse is None else "RMSE"
    lines = [f"{'Bytes':>8}{'Centres':>9}{'Terms':>7}{measure:>12}"]
    for model in path:
        size = f"{model.n_bytes:>8,}{model.n_centers:>9}{model.n_terms:>7}"
        lines.append(f"{size}{estimated_loss(model):>12.4g}{'  chosen' * (model is chosen)}")
    return "\n".join(lines)


def _errors(model: Model) -> list[tuple[str, str]]:
    if model.estimated_rmse is None:
        figures = (
            f"{model.estimated_error:.1%} on unseen rows, log loss {model.estimated_log_loss:.3g}"
        )
        return [("Estimated error", figures)]
    return [
        ("Estimated RMSE", f"{error:.4g} on unseen rows, for {printable(name)}")
        for name, error in zip(model.targets, model.estimated_rmse, strict=True)
    ]


def importance_table(model: Model) -> str:
    lines = [f"{share:>10.1%}  {printable(name)}" for name, share in by_importance(model)]
    return "\n".join(["Importance  Column", *lines])


def by_importance(model: Model) -> list[tuple[object, float]]:
    if model.importances is None:
        return [(name, 0.0) for name in model.used_columns]
    pairs = zip(model.used_columns, model.importances[model.needed()], strict=True)
    return sorted(pairs, key=lambda pair: -pair[1])
