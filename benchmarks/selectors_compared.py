"""The selectors to compare. Each takes X, y and some sizes, and gives its columns for each size."""

import contextlib
import io
import os
import warnings

# fast-select starts some of Numba's threads whatever its n_jobs, and beside other work they cost it
# several times its own time. Numba reads this when it is imported.
os.environ["NUMBA_NUM_THREADS"] = "1"

import numpy as np
from fast_select import ReliefF, TuRF
from pyHSICLasso import HSICLasso
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.feature_selection import mutual_info_classif, mutual_info_regression

import skrr

# pyHSICLasso's own handling of a singular matrix uses this name, which NumPy has removed.
np.linalg.linalg = np.linalg


def _is_continuous(y):
    return y.dtype.kind == "f"


def _heads(order, sizes):
    return [np.asarray(order[:size], dtype=int) for size in sizes]


def _as_classes(y):
    """Relief takes only classes, so a continuous target is cut at its quartiles."""
    return np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75])) if _is_continuous(y) else y


def _relief():
    # Ten neighbours, the usual advice, rather than the package's three.
    return ReliefF(n_neighbors=10, backend="cpu", n_jobs=1)


def separability(X, y, sizes, **options):
    task = "regression" if _is_continuous(y) else "classification"
    selector = skrr.SeparabilitySelector(max(sizes), task=task, **options).fit(X, y)
    return _heads(np.argsort(selector.ranking_), sizes)


def relieff(X, y, sizes):
    return _heads(np.argsort(-_relief().fit(X, _as_classes(y)).feature_importances_), sizes)


def turf(X, y, sizes):
    # It gives a set and no order, so each smaller size goes on from the one before.
    columns, found = np.arange(X.shape[1]), {}
    for size in sorted(sizes, reverse=True):
        search = TuRF(_relief(), n_features_to_select=size).fit(X[:, columns], _as_classes(y))
        columns = found[size] = columns[search.top_features_]
    return [found[size] for size in sizes]


def extra_trees(X, y, sizes):
    forest = ExtraTreesRegressor if _is_continuous(y) else ExtraTreesClassifier
    return _heads(np.argsort(-forest(200, random_state=0).fit(X, y).feature_importances_), sizes)


def mutual_information(X, y, sizes):
    score = mutual_info_regression if _is_continuous(y) else mutual_info_classif
    return _heads(np.argsort(-score(X, y, random_state=0)), sizes)


def hsic_lasso(X, y, sizes):
    lasso = HSICLasso()
    lasso.input(X, y)
    search = lasso.regression if _is_continuous(y) else lasso.classification
    # Its block estimator is for many rows; on few, the exact one is better.
    blocks = {"B": 0, "M": 1} if len(y) <= 100 else {}
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        search(max(sizes), n_jobs=1, **blocks)
    return _heads(lasso.get_index(), sizes)


SELECTORS = {
    "skrr": separability,
    "TuRF": turf,
    "ReliefF": relieff,
    "Extra trees": extra_trees,
    "Mutual information": mutual_information,
    "HSIC Lasso": hsic_lasso,
}
