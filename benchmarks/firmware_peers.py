"""What an embedded engineer might use in skrr's place: a polynomial, or emlearn's models."""

import warnings
from contextlib import chdir
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import numpy as np
from firmware_chips import on_cortex
from numpy.polynomial.polynomial import polyvander2d
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor

with np.errstate():  # importing it makes NumPy raise on every underflow
    import emlearn

_LAYERS = [(4,), (8,), (16,), (8, 8), (32,), (16, 16), (64,), (32, 32), (64, 64), (128, 128)]
_TREES, _LEAVES = (1, 3, 10, 30), (16, 32, 64, 128, 256, 512, 1024, 2048)
_MOST_INLINED = 5000  # nodes; code for more is slow to compile, and larger than their table
_MOST_NODES = 32_000  # emlearn numbers them in 16 bits

# Horner's rule in the counts, of polynomials in the temperature. Inputs are centred on the
# converters' middles, so that in integers each is a fraction of 2^15 and a product takes two steps.
_POLYNOMIAL = """#include <stdint.h>
static const KIND c[ROWS][COLUMNS] = {TABLE};
HELPER
void polynomial(const KIND *x, KIND *out)
{
    const KIND p = P, t = T;
    KIND y = 0;
    for (int i = 0; i < ROWS; i++) {
        KIND row = c[i][0];
        for (int j = 1; j < COLUMNS; j++)
            row = times(row, t) + c[i][j];
        y = times(y, p) + row;
    }
    *out = y;
}
"""
_IN_INTEGERS = {
    "KIND": "int32_t",
    "HELPER": "#define times(a, b) (((a) >> 15) * (b) + (((a) & 0x7fff) * (b) >> 15))",
    "= P, t = T": "= x[0] - 32768, t = (x[1] - 2048) * 16",
}
_IN_FLOAT = {
    "KIND": "float",
    "HELPER": "#define times(a, b) ((a) * (b))",
    "= P, t = T": "= x[0] / 32768 - 1, t = x[1] / 2048 - 1",
}
POLYNOMIAL_SCALE = 2**16  # of the integer output


def polynomial_source(X, y, precision, shape=(3, 5)):
    """Return C for a pressure bridge's 16-bit counts and its thermistor's 12-bit ones."""
    design = polyvander2d(X[:, 0] / 32768 - 1, X[:, 1] / 2048 - 1, np.subtract(shape, 1))
    rows = np.linalg.lstsq(design, y)[0].reshape(shape)[::-1, ::-1]
    cell = (
        (lambda c: f"{c:.9e}f") if precision == "float" else lambda c: f"{c * POLYNOMIAL_SCALE:.0f}"
    )
    table = ",".join("{" + ",".join(map(cell, row)) + "}" for row in rows)
    source, names = _POLYNOMIAL, _IN_FLOAT if precision == "float" else _IN_INTEGERS
    for name, text in (names | {"ROWS": shape[0], "COLUMNS": shape[1], "TABLE": table}).items():
        source = source.replace(name, str(text))
    return source


@dataclass(frozen=True)
class Peer:
    """A fitted model, which is given its inputs already scaled, at no cost."""

    title: str
    model: object
    size: int  # weights or nodes
    error: float
    rows: np.ndarray  # a few, as its C takes them

    def run(self, core):
        """Return the emulated run of the smaller of emlearn's two forms of code."""
        classifies, is_network = hasattr(self.model, "classes_"), self.rows.dtype.kind == "f"
        function = "peer_regress1" if is_network and not classifies else "peer_predict"
        call = f"{function}(x, {self.rows.shape[1]})"
        kinds = "float" if is_network else "int16_t", "int32_t" if classifies else "float"
        entry = f"\n{kinds[1]} entry(const {kinds[0]} *x) {{ return {call}; }}\n"
        runs = []
        # emlearn 0.23 fails to write a network inline, and its fixed-point one is unfinished.
        inlines = not is_network and self.size < _MOST_INLINED
        for method in ("loadable", "inline") if inlines else ("loadable",):
            with TemporaryDirectory() as folder, chdir(folder):  # where it leaves its own build
                source = emlearn.convert(self.model, method=method).save("peer")
            flags = [f"-I{emlearn.includedir}", "-w"]
            runs.append(on_cortex(source + entry, "entry", core, self.rows, flags=flags))
        return min(runs, key=lambda run: run.flash)


def networks(X, y, X_test, error_of, classifies):
    """Yield networks of rising size, for standardised columns."""
    middle, spread = X.mean(axis=0), X.std(axis=0)
    X, X_test = ((own - middle) / spread for own in (X, X_test))
    for layers in _LAYERS:
        # A small table needs many more passes, and cannot spare rows to tell when to stop.
        small = len(X) < 2000
        options = {"max_iter": 1000, "solver": "lbfgs", "alpha": 0.1} if small else {}
        options = options or {"max_iter": 300, "early_stopping": True, "n_iter_no_change": 20}
        kind = MLPClassifier if classifies else MLPRegressor
        with warnings.catch_warnings(action="ignore"):
            model = kind(
                hidden_layer_sizes=layers, learning_rate_init=0.005, random_state=0, **options
            ).fit(X, y)
        size, error = sum(own.size for own in model.coefs_), error_of(model.predict(X_test))
        yield Peer("-".join(map(str, layers)), model, size, error, X_test[:5].astype(np.float32))


def forests(X, y, X_test, error_of, classifies):
    """Yield forests of many sizes, for columns of 16-bit integers."""
    low, span = X.min(axis=0), np.ptp(X, axis=0)
    X, X_test = (
        ((own - low) / span * 30_000).clip(0, 32_000).astype(np.int16) for own in (X, X_test)
    )
    kind = RandomForestClassifier if classifies else RandomForestRegressor
    for trees, leaves in ((a, b) for a in _TREES for b in _LEAVES if a * b < _MOST_NODES):
        alone = {"bootstrap": False, "max_features": None} if trees == 1 else {"max_features": 0.5}
        model = kind(trees, max_leaf_nodes=leaves, random_state=0, **alone).fit(X, y)
        # emlearn's trees vote, where scikit-learn's average their probabilities.
        votes = np.array([tree.predict(X_test) for tree in model])
        found = votes.mean(axis=0)
        if classifies:
            found = np.array([np.bincount(own).argmax() for own in votes.astype(int).T])
        size = sum(tree.get_n_leaves() - 1 for tree in model)
        yield Peer(f"{trees} x {leaves}", model, size, error_of(found), X_test[:5])
