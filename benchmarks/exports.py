"""The exports' agreement with Python, and the C beside m2cgen's export of a tuned SVR.

Needs gcc, and arm-none-eabi-gcc with newlib, and unicorn, for the Cortex-M4 figures.
"""

import ctypes
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import classification
import click
import m2cgen
import numpy as np
import onnxruntime
import protocol
from firmware_chips import on_cortex
from protocol import figure_row, geometric_mean, print_table
from threadpoolctl import threadpool_limits

import skrr

HOST = "gcc -O2 -shared -fPIC model.c loop.c -o model.so -lm"
LOOP = """void run(const double *x, double *out, int rows, int inputs, int outputs) {
    for (int i = 0; i < rows; i++) model_predict(x + i * inputs, out + i * outputs);
}"""
M2CGEN_ENTRY = "void model_predict(const double *x, double *out) { *out = score((double *)x); }"
ENTRY = "void model_predict(const double *, double *);\n"


def run_c(source, X, outputs):
    """Return the outputs, and the seconds for one row."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(source)
        Path(folder, "loop.c").write_text(ENTRY + LOOP)
        subprocess.run(HOST.split(), cwd=folder, check=True)
        run = ctypes.CDLL(f"{folder}/model.so").run
    X, out, times = np.ascontiguousarray(X), np.empty((len(X), outputs)), []
    for _ in range(5):
        start = time.perf_counter()
        run(X.ctypes, out.ctypes, *X.shape, outputs)
        times.append(time.perf_counter() - start)
    return out, min(times) / len(X)


def on_cortex_m4(source, X):
    """Return the emulated run of one row, in its own type."""
    entry = "model_predictf" if X.dtype == np.float32 else "model_predict"
    return on_cortex(source, entry, "M4F", X[:1])


def gaps(estimator, X):
    """The largest gap to Python, over the target's spread of 1, of C and ONNX in each precision."""
    model = estimator.model_
    wanted = model.predict(X)[:, None] if model.classes is None else model.predict_proba(X)
    found = {}
    for precision in ("double", "float"):
        source = skrr.to_c(model, precision=precision)
        session = onnxruntime.InferenceSession(
            skrr.to_onnx(model, precision=precision).SerializeToString()
        )
        outputs = (
            run_c(source, X[:, model.needed()], wanted.shape[1])[0],
            session.run(None, {"X": X})[-1],
        )
        found[precision] = max(np.abs(each - wanted).max() for each in outputs)
    return found


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
def main(folder):
    sys.setrecursionlimit(100_000)  # m2cgen nests a sum for each support vector
    warnings.filterwarnings("error", "float cannot follow")  # float must really be float
    rows, figures, agreement = [], [], []
    for name in protocol.SETS:
        data = protocol.split(*protocol.read_set(folder, name), 0)
        X, estimator = data.X_test[:2000], protocol.fit_skrr(data.X, data.y)[0]
        agreement.append(gaps(estimator, X))
        theirs = m2cgen.export_to_c(protocol.fit_svr(data.X, data.y)[0]) + M2CGEN_ENTRY
        double, single = (skrr.to_c(estimator, precision=each) for each in ("double", "float"))
        seconds, their_seconds = (
            run_c(double, X[:, estimator.model_.needed()], 1)[1],
            run_c(theirs, X, 1)[1],
        )
        used = np.ascontiguousarray(X[:, estimator.model_.needed()])
        run = on_cortex_m4(single, used.astype(np.float32))
        flash, doubled = run.flash, on_cortex_m4(double, used).flash
        their_flash = on_cortex_m4(theirs, X).flash
        figures.append((flash, doubled, doubled / their_flash, seconds / their_seconds))
        rows.append(
            {
                "Set": name,
                "Flash, float": f"{flash:,}",
                "Stack": run.stack,
                "Flash, double": f"{doubled:,}",
                "SVR's flash": f"{their_flash:,}",
                "ns a row": f"{1e9 * seconds:,.0f}",
                "SVR's ns": f"{1e9 * their_seconds:,.0f}",
            }
        )
    for name in classification.SETS:
        X, y, X_test, _ = classification.split(*classification.read_classes(folder, name), 0)
        agreement.append(gaps(classification.fit_skrr(X, y)[0], X_test[:2000]))
    print_table(rows)
    flash, doubled, sizes, times = np.array(figures).T
    worst = {each: max(found[each] for found in agreement) for each in ("double", "float")}
    print_table(
        [
            figure_row("Median flash in float, bytes", np.median(flash), 0),
            figure_row("Median flash in double, bytes", np.median(doubled), 0),
            figure_row("Flash in double, against m2cgen", geometric_mean(sizes)),
            figure_row("Time in double, against m2cgen", geometric_mean(times)),
            figure_row("Largest gap to Python in double, x 1e-9", 1e9 * worst["double"], 4),
            figure_row("Largest gap to Python in float, x 1e-3", 1e3 * worst["float"]),
        ]
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
