"""Small made-up tables that the tests share."""

import numpy as np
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


def make_classes(rows=300, count=3, seed=0):
    """Inputs, labels and true probabilities. Only columns 0 and 1 matter."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 4))
    logits = [X[:, 0] * X[:, 1], 2 - X[:, 0] ** 2 - X[:, 1] ** 2, -X[:, 0], X[:, 1]][:count]
    probabilities = softmax(2 * np.column_stack(logits), axis=1)
    return X, (rng.random((rows, 1)) > probabilities.cumsum(axis=1)).sum(axis=1), probabilities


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
