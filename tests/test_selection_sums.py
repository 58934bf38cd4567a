"""The selector's blocked, single-precision sums against plain dense ones."""

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from test_solvers import differences

from skrr import separability
from skrr.data.rows.memory import MemoryRows
from skrr.papers.separability import marginal, pairs, searches
from skrr.papers.separability.ranks import rank_table

ROWS = 300
RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=(ROWS, 4)), RNG.integers(3, size=ROWS)])
Y = np.digitize(X[:, 0] + X[:, 1] ** 2 + X[:, 4] + RNG.normal(size=ROWS), [1, 3])
TABLE = rank_table(X, Y, classes=True)
POINTS = np.sqrt(12) * (TABLE.positions.T - 0.5)
# The classes in the table's own row order, and the factor from the paper's criterion to a mean.
LABELS, TO_MEAN = TABLE.target.argmax(axis=1), 1 / (2 * (ROWS - 1))


@pytest.fixture(params=["numpy", "strict"])
def library(request, monkeypatch):
    def strict_blocks(*arrays):
        device = array_api_strict.Device("device1")
        return MemoryRows((tuple(array_api_strict.asarray(a, device=device) for a in arrays),))

    if request.param == "strict":
        monkeypatch.setattr(pairs, "blocks", strict_blocks)


def test_positions_are_mid_ranks_in_some_order_of_the_rows():
    expected = (rankdata(X, axis=0)[:, TABLE.source] - 0.5) / ROWS
    found = TABLE.positions.T
    assert_allclose(found[np.lexsort(found.T)], expected[np.lexsort(expected.T)], atol=1e-6)
    assert_array_equal(TABLE.few_levels, TABLE.source == 4)


def test_neighbour_scores_are_the_gradient_of_the_normalised_criterion(library):
    points, target = TABLE.waves[0].T.astype(float), TABLE.target.astype(float)
    sharpness = 1.5 / np.sqrt(np.mean((points[:128] @ points[128:256].T) ** 2))
    likeness, centring = target @ target.T, np.eye(ROWS) - 1 / ROWS

    def neighbours(eta):
        distances = centring @ cdist(points * eta**0.5, points * eta**0.5, "sqeuclidean") @ centring
        kernel = np.exp(-sharpness * distances / 2) * (1 - np.eye(ROWS))
        return kernel / kernel.sum(axis=1, keepdims=True)

    shares = neighbours(np.ones(5))
    agreement = np.sum(shares * likeness, axis=1)
    row_weights = np.exp(-agreement / np.maximum(likeness.diagonal(), 0.5))[:, None]
    terms = row_weights * shares * (likeness - agreement[:, None])
    spread = np.linalg.norm(np.triu(terms + terms.T))
    gradient = differences(lambda eta: np.sum(row_weights * neighbours(eta) * likeness), np.ones(5))

    scores, value = pairs.neighbour_scores(TABLE.waves[0].T, TABLE.waves[0].T, TABLE.target)
    assert_allclose(scores, gradient / sharpness / spread, atol=1e-3)
    assert value == pytest.approx(agreement.sum() / spread, rel=1e-4)


def test_marginal_scores_are_the_limit_of_an_empty_kernel():
    probes = TABLE.waves[0].T
    limit = pairs.neighbour_scores(0 * probes, probes, TABLE.target)[0]
    assert_allclose(marginal.marginal_scores(probes, TABLE.target), limit, rtol=0.02, atol=0.05)


def test_equation_17_and_its_gradient(library):
    eta, start = np.array([0.5, 0.1, 0.3, 0.2, 0.05]), np.full(5, 0.2)

    def plain(eta):
        criterion = TO_MEAN * separability(POINTS, LABELS, eta).criterion
        return -0.7 * criterion + 0.3 * np.sum((eta - start) ** 2)

    value, gradient = searches.regularised(eta, start, POINTS.astype("f"), TABLE.target, 0.3)
    assert value == pytest.approx(plain(eta), abs=1e-6)
    assert_allclose(gradient, differences(plain, eta), atol=1e-5)


def test_many_rows_are_paired_within_blocks():
    points, target = np.tile(POINTS.astype("f"), (10, 1)), np.tile(TABLE.target, (10, 1))
    each = [
        pairs.gaussian_sums(p, p, t)[0]
        for p, t in zip(np.split(points, 3), np.split(target, 3), strict=True)
    ]
    assert pairs.gaussian_sums(points, points, target)[0] == pytest.approx(np.mean(each))


def test_individual_scores_are_each_columns_best_criterion():
    found = searches.individual(TABLE, lambda done: None)
    expected = [
        max(separability(POINTS[:, [j]], LABELS, g).criterion for g in searches.INDIVIDUAL_GAMMAS)
        for j in found.order
    ]
    assert_allclose(found.scores, TO_MEAN * np.array(expected), rtol=0.02, atol=1e-4)


def test_forward_search_is_greedy_on_the_criterion():
    chosen, values = [], []
    for size in range(1, 5):
        tried = {
            j: separability(POINTS[:, [*chosen, j]], LABELS, 1 / size).criterion
            for j in range(5)
            if j not in chosen
        }
        chosen.append(max(tried, key=tried.get))
        values.append(TO_MEAN * tried[chosen[-1]])
    found = searches.forward(TABLE, lambda done: None, depth=4)
    assert list(found.order[:4]) == chosen
    assert_allclose(found.scores[:4], np.minimum.accumulate(values), rtol=0.02)
