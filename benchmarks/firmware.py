"""The C exports' linked flash, stack and emulated instructions, beside peers of the same error.

Needs arm-none-eabi-gcc with newlib, and the packages unicorn and emlearn.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
from field_problems import pressure_sensor
from firmware_chips import on_cortex
from firmware_peers import POLYNOMIAL_SCALE, forests, networks, polynomial_source
from protocol import print_table, read_set
from threadpoolctl import threadpool_limits

import skrr

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from compiled import Export

SETS = ["airfoil", "power", "concrete", "magic", "satimage", "letter"]
# A network pays dearly for its last few percent, so the least error alone would flatter skrr.
_SLACKS = (1.0, 1.1)
_ROWS = 20  # that are emulated, for the mean count of instructions


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    classifies: bool

    def error(self, found):
        """The test rows' share of wrong classes, or their RMSE over the target's deviation."""
        if self.classifies:
            return float(np.mean(found != self.y_test))
        return float(np.sqrt(np.mean((found - self.y_test) ** 2)))


def read(folder, name):
    """An 80/20 split of all rows, with the columns in their own units."""
    path = Path(folder, "classification", f"{name}.parquet")
    if path.exists():
        table = pd.read_parquet(path)
        X = table.drop(columns="target").to_numpy(float)
        y = np.unique(table["target"], return_inverse=True)[1]
    else:
        X, y = read_set(folder, name)
        y = (y - y.mean()) / y.std()
    train, test = np.split(np.random.default_rng(0).permutation(len(X)), [int(0.8 * len(X))])
    return Data(X[train], y[train], X[test], y[test], path.exists())


def run_skrr(model, precision, core, X):
    export = Export(skrr.to_c(model, precision=precision))
    entry = f"model_{'predict' if model.classes is None else 'classify'}{export.suffix}"
    return export, on_cortex(export.source, entry, core, export.encode(X[:, model.needed()]))


def sensor_rows(seed):
    problem = pressure_sensor(np.random.default_rng(seed))
    X, X_new = problem.X.round(), problem.X_new[:500].round()  # as a converter gives them
    model = skrr.SparseKernelRidge().fit(X, problem.y).model_
    for precision, core in (("int", "M0+"), ("float", "M4F")):
        export, ours = run_skrr(model, precision, core, X_new)
        rows = X_new.astype(np.int32 if precision == "int" else np.float32)
        found = {
            f"skrr, {model.n_terms} terms, {model.n_centers} centres": (
                ours,
                export.decode(ours.outputs),
            )
        }
        for shape in ((3, 5), (4, 6), (4, 8)):
            theirs = on_cortex(
                polynomial_source(X, problem.y, precision, shape), "polynomial", core, rows
            )
            scale = POLYNOMIAL_SCALE if precision == "int" else 1
            found["Polynomial, {} by {}".format(*shape)] = theirs, theirs.outputs / scale
        for title, (run, outputs) in found.items():
            errors = outputs[:, 0] - problem.truth[:500]
            yield {
                "Model": title,
                "Arithmetic": f"{precision}, {core}",
                "RMSE, kPa": f"{np.sqrt(np.mean(errors**2)):.3f}",
                "Largest error": f"{np.abs(errors).max():.2f}",
                "Flash": run.flash,
                "Stack": run.stack,
                "Instructions": f"{run.instructions:.0f}",
            }


def fit_peers(data):
    return [
        list(own(data.X, data.y, data.X_test, data.error, data.classifies))
        for own in (networks, forests)
    ]


def fit_path(data):
    kind = skrr.SparseKernelClassifier if data.classifies else skrr.SparseKernelRidge
    return list(kind().fit(data.X, data.y).path_["model"])


def compare(name, data, path, nets, woods, slack):
    """Each takes its smallest model within `slack` times the least error that both reach."""
    errors = [data.error(model.predict(data.X_test)) for model in path]
    level = slack * max(min(errors), min(peer.error for peer in nets))
    model = min(
        (own for own, error in zip(path, errors, strict=True) if error <= level),
        key=lambda own: own.n_bytes,
    )
    network, forest = (
        min((peer for peer in own if peer.error <= level), key=lambda peer: peer.size, default=None)
        for own in (nets, woods)
    )
    ours = run_skrr(model, "int", "M0+", data.X_test[:_ROWS])[1]
    net, wood = network.run("M0+"), forest and forest.run("M0+")
    least = min(net.flash, wood.flash) if wood else net.flash
    return {
        "Set": name,
        "Error": f"{level:.4f}",
        "Terms, centres": f"{model.n_terms}, {model.n_centers}",
        "Flash": f"{ours.flash:,}",
        "Stack": ours.stack,
        "Instructions": f"{ours.instructions:,.0f}",
        "Network": network.title,
        "Its flash": f"{net.flash:,}",
        "Its instructions": f"{net.instructions:,.0f}",
        "Forest's flash": f"{wood.flash:,}" if wood else "none reaches it",
        "Flash ratio": f"{ours.flash / least:.2f}",
        "Instruction ratio": f"{ours.instructions / net.instructions:.3f}",
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False), required=False)
@click.option("--seed", default=0, help="Of the sensor's noise.")
def main(folder, seed):
    print_table(list(sensor_rows(seed)))
    if folder:
        rows = []
        for name in SETS:
            data = read(folder, name)
            fitted = fit_path(data), *fit_peers(data)
            rows += [compare(name, data, *fitted, slack) for slack in _SLACKS]
        print_table(rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
