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

# skrr's defaults were settled on the first group only.
TUNING_SETS = ["boston", "energy", "airfoil", "kin8nm", "wine_red", "california", "pumadyn32nm"]
CONFIRMING_SETS = ["abalone", "concrete", "power", "cpu_act", "elevators"]
SETS = TUNING_SETS + CONFIRMING_SETS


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
    table = pd.read_parquet(Path(folder) / "regression" / f"{name}.parquet")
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


def products_and_exponentials(points, model):
    """The machine's limit for a prediction, in blocks that stay in the cache. Terms count too."""
    count = max(model.n_centers + model.n_terms, 1)
    centers, weights = (
        np.resize(points, (count, points.shape[1])) / 10,
        np.ones((count, len(model.formula.intercept))),
    )
    step, columns = max(64, 2**16 // max(len(centers), 1)), centers.T.copy()
    for start in range(0, len(points), step):
        values = points[start : start + step] @ columns
        np.exp(values, out=values) @ weights


def gammas(X):
    return [g / X.shape[1] for g in (0.03, 0.1, 0.3, 1, 3)]


def _searched(model, X, y, **grid):
    grid["gamma"] = gammas(X)
    return GridSearchCV(model, grid, cv=3, scoring="neg_mean_squared_error").fit(X, y)


def fit_rvm(X, y):
    from fastrvm import RVR  # here, for the GPU benchmark runs where it may be missing

    # Without max_iter, fastrvm can run for ever.
    model = _searched(RVR(fit_intercept=True, max_iter=1000), X, y).best_estimator_
    return model, len(model.relevance_)


def fit_svr(X, y):
    model = _searched(SVR(), X, y, C=[1, 10, 100]).best_estimator_
    return model, len(model.support_)


def fit_boosting(X, y):
    return HistGradientBoostingRegressor(random_state=0).fit(X, y), np.nan


def fit_gaussian_process(X, y):
    columns = X.shape[1]
    kernel = ConstantKernel() * RBF(np.full(columns, columns**0.5)) + WhiteKernel(0.1)
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y), len(y)


def measure(fit, data):
    """Fit on one split; return the model and its test RMSE, size and seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the peers warn about bounds and iteration limits
        start = time.perf_counter()
        model, centers = fit(data.X, data.y)
        seconds = time.perf_counter() - start
    return model, {"rmse": data.rmse(model), "centers": centers, "seconds": seconds}


def fit_skrr(X, y):
    model = SparseKernelRidge().fit(X, y)
    return model, model.n_centers_


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def print_table(rows):
    """Print a list of dictionaries as a Markdown table."""
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    print("", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n", flush=True)


def target_row(name, measured, limit, digits=3):
    """A row of a table of targets, each of which is an upper limit."""
    met = "yes" if measured <= limit else "NO"
    return {
        "": name,
        "Target": f"at most {limit:g}",
        "Measured": f"{measured:.{digits}f}",
        "Met": met,
    }
