"""Small made-up tables that the tests share."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from skrr import BackwardDeletionRidge, SparseKernelClassifier, SparseKernelRidge

NOISE = 0.1


def signal(X):
    """Columns 0 to 2 matter, and any others do not."""
    return np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2


def make_table(rows=200, columns=4, noise=NOISE, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, columns))
    return X, signal(X) + noise * rng.normal(size=rows)


def make_bumps(rows=2400, seed=0):
    """Narrow bumps, which take centres, for no short polynomial comes near."""
    rng = np.random.default_rng(seed)
    X, places = rng.uniform(-2, 2, (rows, 2)), np.mgrid[-1:2, -1:2].reshape(2, -1).T * 1.3
    bumps = np.exp(-8 * ((X[:, None] - places) ** 2).sum(axis=2))
    return X, bumps @ (np.arange(9) % 2 * 6 - 3.0) + NOISE * rng.normal(size=rows)


def make_classes(rows=300, count=3, seed=0):
    """Inputs, labels and true probabilities. Only columns 0 and 1 matter."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 4))
    logits = [X[:, 0] * X[:, 1], 2 - X[:, 0] ** 2 - X[:, 1] ** 2, -X[:, 0], X[:, 1]][:count]
    probabilities = softmax(2 * np.column_stack(logits), axis=1)
    return X, (rng.random((rows, 1)) > probabilities.cumsum(axis=1)).sum(axis=1), probabilities


def make_mixed(rows=300, seed=0):
    """Numbers, categories, dates and gaps that matter, then text that does not."""
    rng = np.random.default_rng(seed)
    load, gap = rng.uniform(-2, 2, (2, rows))
    alloy, days, lost = (
        rng.integers(3, size=rows),
        rng.integers(700, size=rows),
        rng.random(rows) < 0.2,
    )
    table = pd.DataFrame(
        {
            "load": load,
            "alloy": np.array(["brass", "steel", "tin"])[alloy],
            "made": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"),
            "gap": np.where(lost, np.nan, gap),
            "site": rng.choice(["north", "south"], rows),
            "serial": [f"part {number}" for number in rng.permutation(rows)],
        }
    )
    y = np.sin(load) + np.array([1, -1, 0])[alloy] + days / 350 + np.where(lost, 1.5, gap / 2)
    return table, y + NOISE * rng.normal(size=rows)


def classify(X, y, sample_weight=None, **options):
    return SparseKernelClassifier(**options).fit(X, y, sample_weight=sample_weight)


def fit(X, y, sample_weight=None, **options):
    return SparseKernelRidge(**options).fit(X, y, sample_weight=sample_weight)


def fit_published(X, y, sample_weight=None, **options):
    return BackwardDeletionRidge(**options).fit(X, y, sample_weight=sample_weight)


both_estimators = pytest.mark.parametrize("fit", [fit, fit_published])


def rmse(predicted, actual):
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


def fresh_error(model, noise=NOISE):
    """The RMSE on new rows of `make_table`."""
    X, y = make_table(2000, model.n_features_in_, noise, seed=999)
    return rmse(model.predict(X), y)
