"""The data sets, splits and tuned peers that the benchmarks share."""

import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from skrr import SparseKernelRidge

# These have informed skrr's defaults. Those under untuned/ have not, and give the headline figures.
SETS = [
    *("boston", "energy", "airfoil", "kin8nm", "wine_red", "california"),
    *("pumadyn32nm", "abalone", "concrete", "power", "cpu_act", "elevators"),
]
UNTUNED_SETS = [
    "wankara",
    "baseball",
    "quake",
    "machine_cpu",
    "servo",
    "slump",
    "wsn_ale",
    "insurance",
]
_MOST_WIDENINGS = 3


@dataclass(frozen=True)
class Split:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def rmse(self, model):
        return float(np.sqrt(np.mean((model.predict(self.X_test) - self.y_test) ** 2)))


def read_set(folder, name):
    """The numeric columns and the complete rows of one set."""
    table = pd.read_parquet(
        Path(folder) / ("untuned" * (name in UNTUNED_SETS)) / "regression" / f"{name}.parquet"
    )
    if name in UNTUNED_SETS:  # some are mostly categories
        table = pd.get_dummies(table.drop(columns="target"), dtype=float).assign(
            target=table["target"]
        )
    values = table.select_dtypes("number").dropna().to_numpy(dtype=float)
    return values[:, :-1], values[:, -1]


def divide(X, seed, max_rows):
    """The training and test rows of an 80/20 split, and X standardised by the former."""
    order = np.random.default_rng(seed).permutation(len(X))
    cut = int(0.8 * len(X))
    train, test = order[:cut][:max_rows], order[cut:]
    spread = X[train].std(axis=0)
    return train, test, (X - X[train].mean(axis=0)) / np.where(spread > 1e-12, spread, 1)


def split(X, y, seed, max_rows=1000):
    train, test, X = divide(X, seed, max_rows)
    y = (y - y[train].mean()) / y[train].std()
    return Split(X[train], y[train], X[test], y[test])


def friedman(rows, columns, seed=0):
    """Friedman's first function, of five of the columns, with noise of 1."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, columns))
    a, b, c, d, e = X.T[:5]
    return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(
        size=rows
    )


def waves(rows, columns):
    """A function of all the columns, which takes many centres."""
    rng = np.random.default_rng(0)
    X, directions = rng.uniform(size=(rows, columns)), rng.normal(size=(columns, 6))
    return X, np.sin(2 * X @ directions).sum(axis=1) + 0.5 * rng.normal(size=rows)


def rough(rows, columns, seed=0):
    """A cone, a cliff and a saw in six columns, with noise of 0.3. It informed no default."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, columns))
    a, b, c, d, e, f = X.T[:6]
    y = 3 * np.hypot(a - 0.4, b - 0.6) + (c + d / 2 > 0.8) + 2 * e * np.abs(3 * f % 1 - 0.5)
    return X, y + 0.3 * rng.normal(size=rows)


def gammas(X):
    return [g / X.shape[1] for g in (0.03, 0.1, 0.3, 1, 3)]


def search(model, X, y, cv, scoring=None, **grid):
    """Search a grid, then step on past any edge at which the best value lies, while that pays."""
    grid["gamma"] = gammas(X)

    def best_of(candidates):
        found = GridSearchCV(model, candidates, cv=cv, scoring=scoring, refit=False).fit(X, y)
        return found.best_score_, found.best_params_

    score, best = best_of(grid)
    for name, values in grid.items():
        factor = {values[0]: values[0] / values[1], values[-1]: values[-1] / values[-2]}.get(
            best[name]
        )
        for _ in range(_MOST_WIDENINGS if factor else 0):
            step = best_of(
                {key: [value * (factor if key == name else 1)] for key, value in best.items()}
            )
            if step[0] <= score:
                break
            score, best = step
    return model.set_params(**best)


def _searched(model, X, y, **grid):
    return search(model, X, y, 3, "neg_mean_squared_error", **grid).fit(X, y)


def fit_rvm(X, y):
    from fastrvm import RVR  # here, for the GPU benchmark runs where it may be missing

    class Peer(RVR):
        def predict(self, X):  # fastrvm fails once it has pruned every vector
            return super().predict(X) if len(self.relevance_) else np.full(len(X), y.mean())

    # Without max_iter, fastrvm can run for ever.
    model = _searched(Peer(fit_intercept=True, max_iter=1000), X, y)
    return model, len(model.relevance_)


def fit_svr(X, y):
    model = _searched(SVR(), X, y, C=[1, 10, 100], epsilon=[0.03, 0.1, 0.3])
    return model, len(model.support_)


def fit_boosting(X, y):
    return HistGradientBoostingRegressor(random_state=0).fit(X, y), np.nan


def fit_gaussian_process(X, y):
    columns = X.shape[1]
    kernel = ConstantKernel() * RBF(np.full(columns, columns**0.5)) + WhiteKernel(0.1)
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y), len(y)


def bytes_of(model, centers, columns, outputs=1):
    """A kernel peer stores its centres, their weights, and each column's mean and scale.

    A tree stores a number for each node, and two bytes for each split's column and children.
    """
    if hasattr(model, "_predictors"):
        nodes = sum(len(tree.nodes) for trees in model._predictors for tree in trees)
        return 4 * nodes + 2 * (nodes // 2)
    return getattr(
        model, "n_bytes_", 4 * (centers * (columns + outputs) + 2 * columns + outputs + 1)
    )


def measure(fit, data):
    """Fit on one split; return the model and its test RMSE, size and seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the peers warn about bounds and iteration limits
        start = time.perf_counter()
        model, centers = fit(data.X, data.y)
        seconds = time.perf_counter() - start
    size = bytes_of(model, centers, data.X.shape[1])
    return model, {"rmse": data.rmse(model), "centers": centers, "bytes": size, "seconds": seconds}


def fit_skrr(X, y):
    model = SparseKernelRidge().fit(X, y)
    return model, model.n_centers_


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def print_table(rows):
    """Print a list of dictionaries as a Markdown table."""
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print("", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n", flush=True)


def figure_row(name, measured, digits=3):
    return {"": name, "Figure": f"{measured:.{digits}f}"}
