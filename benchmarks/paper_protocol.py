"""The 2006 paper's three experiments and four methods."""

import numpy as np
import protocol
from fastrvm import RVR
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

from skrr import BackwardDeletionRidge, SparseKernelRidge


def sinc(seed, folder=None):
    """100 evenly spaced noisy points to fit, and 1,000 without noise to test."""
    x, x_test = np.linspace(-10, 10, 100), np.linspace(-10, 10, 1000)
    y = np.sinc(x / np.pi) + 0.1 * np.random.default_rng(seed).normal(size=100)
    return protocol.Split(x[:, None], y, x_test[:, None], np.sinc(x_test / np.pi))


def _random_split(name, training_rows):
    def split(seed, folder):
        X, y = protocol.read_set(folder, name)
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [training_rows])
        return protocol.Split(X[train], y[train], X[test], y[test])

    return split


boston, abalone = _random_split("boston", 481), _random_split("abalone", 1000)


def _cross_validated(model, X, y, **grid):
    """Scale the inputs to [-1, 1] and tune on ten folds. The paper does not give its grids."""
    sigmas = np.sqrt(X.shape[1]) * np.array([0.1, 0.14, 0.2, 0.28, 0.4, 0.56, 0.8])
    grid["gamma"] = 1 / (2 * sigmas**2)
    folds = KFold(10, shuffle=True, random_state=0)
    search = GridSearchCV(model, grid, cv=folds, scoring="neg_mean_squared_error")
    return make_pipeline(MinMaxScaler((-1, 1)), search).fit(X, y), search.best_estimator_


def fit_svr(X, y):
    # The tube is 0.1 wide for sinc in the paper, and left open for the others.
    tubes = [0.1] if X.shape[1] == 1 else y.std() * np.array([0.1, 0.3])
    model, best = _cross_validated(SVR(), X, y, C=y.std() * np.array([1, 4, 16, 64]), epsilon=tubes)
    return model, len(best.support_)


def fit_rvm(X, y):
    model, best = _cross_validated(RVR(fit_intercept=True, max_iter=1000), X, y)
    return model, len(best.relevance_)


def _ours(estimator, **options):
    def fit(X, y):
        model = estimator(**options).fit(X, y)
        return model, model.n_centers_

    return fit


def methods(split, budget):
    # One width for every run shows what choosing it from 100 noisy rows costs.
    fixed = {"SKRR, sigma fixed at 0.283": _ours(BackwardDeletionRidge, sigma=0.283)}
    return {
        "SKRR": _ours(BackwardDeletionRidge),
        **(fixed if split is sinc else {}),
        "KRR": _ours(BackwardDeletionRidge, epsilon=0),
        "SVR": fit_svr,
        "RVM": fit_rvm,
        "SparseKernelRidge": _ours(SparseKernelRidge),
        f"SparseKernelRidge, at most {budget}": _ours(SparseKernelRidge, max_centers=budget),
    }
