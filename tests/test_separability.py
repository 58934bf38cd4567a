"""The traces against their definitions, and each bound against the quantity that it bounds."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from skrr import separability

seeds, gammas = st.integers(0, 1000), st.floats(0.2, 5)


def classes(seed, sizes, width=3):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(y), width)) + y[:, None], y


def gaussian(X, gamma):
    return np.exp(-cdist(X * gamma**0.5, X * gamma**0.5, "sqeuclidean"))


def scatter_matrices(K, y):
    """S_B and S_T, from explicit features whose inner products are K."""
    values, vectors = np.linalg.eigh(K)
    features = vectors * np.sqrt(np.maximum(values, 0))
    features -= features.mean(axis=0)
    means = np.array([features[y == label].mean(axis=0) for label in y])
    return means.T @ means, features.T @ features


@pytest.mark.parametrize("sizes", [(7, 12), (300, 1, 150, 100)])
@pytest.mark.parametrize("gamma", [0.4, np.array([2, 0, 0.1])])
@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        ("gaussian", gaussian),
        ("laplacian", lambda X, gamma: np.exp(-cdist(X * gamma, X * gamma, "cityblock"))),
        ("matern", lambda X, gamma: Matern(nu=2.5)(X * gamma**0.5)),
        (cosine_similarity, lambda X, gamma: cosine_similarity(X * gamma**0.5)),
    ],
)
def test_traces_are_those_of_the_scatter_matrices(sizes, gamma, kernel, formula):
    X, y = classes(0, sizes)
    between, total = map(np.trace, scatter_matrices(formula(X, gamma), y))
    found = separability(X, np.array(list("dcba"))[y], gamma, kernel=kernel)
    assert_allclose([found.between, found.within, found.total], [between, total - between, total])
    weights = (y[:, None] == y) / np.bincount(y)[y] - 1 / len(y)
    assert found.criterion == pytest.approx(np.sum(weights * (formula(X, gamma) - np.eye(len(y)))))


@given(seeds, gammas, st.integers(3, 20), st.integers(3, 20))
def test_margin_radius_and_fisher_bounds(seed, gamma, first, second):
    X, y = classes(seed, (first, second))
    K, found, n = gaussian(X, gamma), separability(X, y, gamma), len(y)

    svm = SVC(kernel="precomputed", C=1e9, tol=1e-8).fit(K, y)
    dual = svm.dual_coef_[0]
    margin = 1 / (dual @ K[np.ix_(svm.support_, svm.support_)] @ dual)
    ball = minimize(
        lambda beta: (beta @ K @ beta - 1, 2 * K @ beta),
        np.eye(n)[0],
        jac=True,
        bounds=[(0, 1)] * n,
        constraints={"type": "eq", "fun": lambda beta: beta.sum() - 1},
        tol=1e-12,
    )
    between, total = scatter_matrices(K, y)
    fisher = np.linalg.eigvalsh(between)[-1] / np.linalg.eigvalsh(total)[-1]

    assert margin <= found.margin_bound
    assert -ball.fun >= found.radius_bound - 1e-9
    assert -ball.fun / margin >= found.radius_margin_bound
    assert fisher >= found.fisher_bound
    # Any larger number would pass those too, so the bounds are also held to their formulas.
    gap = K[y == 0].mean(axis=0) - K[y == 1].mean(axis=0)
    assert found.margin_bound == pytest.approx(1 / (4 - gap[y == 0].mean() + gap[y == 1].mean()))
    assert found.radius_bound == pytest.approx(1 - K.mean())
    assert found.radius_margin_bound == pytest.approx(found.radius_bound / found.margin_bound)
    assert found.fisher_bound == pytest.approx(np.trace(between) / np.trace(total))


@given(seeds, gammas)
def test_alignment_and_its_bound(seed, gamma):
    X, y = classes(seed, (15, 15))
    K, signs, found = gaussian(X, gamma), 2 * y - 1, separability(X, y, gamma)
    assert found.alignment == pytest.approx(signs @ K @ signs / (30 * np.linalg.norm(K)))
    assert found.alignment_bound == pytest.approx(signs @ K @ signs / (30 * np.sqrt(K.sum())))
    assert found.alignment_bound <= found.alignment


def test_bounds_are_given_only_where_they_hold():
    assert separability(*classes(0, (10, 11)), 1).alignment_bound is None
    assert separability(*classes(0, (10, 10)), 1, kernel=cosine_similarity).alignment_bound is None
    assert separability(*classes(0, (10, 10)), 0).fisher_bound is None
    three = separability(*classes(0, (10, 10, 10)), 1)
    two_class = (three.margin_bound, three.radius_margin_bound, three.fisher_bound, three.alignment)
    assert two_class == (None,) * 4
    assert three.radius_bound == three.total / 30


@given(seeds, st.floats(0, 0.9))
def test_equation_18_splits_into_convex_parts(seed, share):
    X, y = classes(seed, (8, 9, 10))
    start, first, second = np.random.default_rng(seed).uniform(0, 2, (3, 3))

    def parts(eta):
        found, penalty = separability(X, y, eta), share * np.sum((eta - start) ** 2)
        g, h = (1 - share) * (27 - found.total) + penalty, (1 - share) * (27 - found.within)
        assert g - h == pytest.approx(penalty - (1 - share) * found.between)
        return np.array([g, h])

    assert (parts((first + second) / 2) < (parts(first) + parts(second)) / 2).all()


@pytest.mark.parametrize("scale", [1e-4, 1, 1e5])
def test_the_gamma_found_is_the_best_and_tunes_an_svc(scale):
    X, y = make_moons(300, noise=0.25, random_state=0)
    X = scale * (X + 1e6)
    found, grid = separability(X, y), np.logspace(-2, 3, 30) / scale**2
    assert found.criterion >= max(separability(X, y, gamma).criterion for gamma in grid) - 1e-3
    scores = [cross_val_score(SVC(gamma=g), X - X[0], y).mean() for g in (found.gamma, *grid[::3])]
    assert scores[0] > max(scores) - 0.02


def test_many_rows_need_no_square_matrix():
    X, y = classes(0, (3000, 3000))
    tracemalloc.start()
    with threadpool_limits(2):  # each thread holds a tile
        found = separability(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    assert found.gamma == pytest.approx(separability(X[:1500], y[:1500]).gamma, rel=0.2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gamma": -1}, "gamma must"),
        ({"gamma": [1, 2]}, "1 or 3"),
        ({"y": np.zeros(6)}, "only 1 class"),
        ({"y": [0, 1]}, "6 rows"),
        ({"y": np.arange(6), "gamma": None}, "every class has only one row"),
        ({"X": np.full((6, 3), np.inf)}, "column 0 .* row 0"),
        ({"kernel": "sigmoid"}, "kernel must"),
        ({"kernel": lambda A, B: A @ B.T}, "must give 1"),
    ],
)
def test_bad_input(changes, message):
    X, y = classes(0, (3, 3))
    with pytest.raises(ValueError, match=message):
        separability(**{"X": X, "y": y, "gamma": 1, **changes})
