"""`backward_deletion` against Algorithm 1 as printed, and against refitting."""

from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pytest
from as_printed import algorithm_1
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from tables import make_table

from skrr import backward_deletion
from skrr.papers.deletion.factors import by_cholesky, by_qr
from skrr.papers.deletion.leave_one_out import loo_errors, quick_loo_errors
from skrr.papers.deletion.order import delete_columns


def refit(Z, y, alpha, weights=None):
    """Ridge with a free intercept, by least squares on an augmented system."""
    roots = np.sqrt(np.ones(len(Z)) if weights is None else weights)[:, None]
    width, y = Z.shape[1], y.reshape(len(y), -1)
    system = np.vstack([np.hstack([Z * roots, roots]), np.sqrt(alpha) * np.eye(width, width + 1)])
    solved = np.linalg.lstsq(system, np.vstack([y * roots, np.zeros((width, y.shape[1]))]), 0)[0]
    return solved[:-1], solved[-1]


def refit_without_each_row(Z, y, alpha, weights=None):
    weights, squares = np.ones(len(Z)) if weights is None else weights, []
    for row in range(len(Z)):
        w, b = refit(Z, y, alpha, np.where(np.arange(len(Z)) == row, 0, weights))
        squares.append(np.mean((Z[row] @ w + b - y[row]) ** 2))
    return np.average(squares, weights=weights)


def random_problem(seed, rows, columns, targets):
    rng = np.random.default_rng(seed)
    return rng.normal(3, 1, (rows, columns)), rng.normal(5, 1, (rows, targets))


@given(st.integers(0, 99), st.integers(3, 200), st.integers(1, 200), st.integers(1, 3))
def test_order_and_losses_equal_algorithm_1(seed, rows, columns, targets):
    Z, y = random_problem(seed, rows, columns, targets)
    path, (order, rises) = backward_deletion(Z, y, 0.3), algorithm_1(Z, y, 0.3)
    assert_array_equal(path.order, order)
    assert_allclose(path.loss_increase, rises, atol=1e-5)


def test_a_kernel_matrix_of_several_panels_equals_algorithm_1():
    X, y = make_table(400)
    Z = np.exp(-cdist(X, X, "sqeuclidean") / 2)
    path, (order, rises) = backward_deletion(Z, y, 0.01), algorithm_1(Z, y, 0.01)
    assert_array_equal(path.order, order)
    assert_allclose(path.loss_increase, rises, atol=1e-6)


@pytest.mark.parametrize(("shape", "alpha"), [((25, 8), 0), ((25, 8), 0.5), ((12, 20), 0.5)])
@pytest.mark.parametrize("targets", [1, 2])
def test_every_size_equals_refitting(shape, alpha, targets):
    Z, y = random_problem(0, *shape, targets)
    path = backward_deletion(Z, y, alpha)
    losses = path.full_loss + np.append(0, path.loss_increase)
    loo = np.append(path.full_loo_error, path.loo_error)
    for deleted in range(shape[1] + 1):
        size = shape[1] - deleted
        kept, (weights, intercept) = path.support(size), path.weights(size)
        assert_array_equal(kept, np.sort(path.order[deleted:]))
        assert_array_equal(weights[path.order[:deleted]], 0)
        w, b = refit(Z[:, kept], y, alpha)
        assert_allclose(np.vstack([weights[kept], intercept]), np.vstack([w, b]), atol=1e-9)
        loss = np.sum((Z[:, kept] @ w + b - y) ** 2) + alpha * np.sum(w**2)
        assert losses[deleted] == pytest.approx(loss)
        assert loo[deleted] == pytest.approx(refit_without_each_row(Z[:, kept], y, alpha))


def test_leave_one_out_errors_add_up_over_blocks_of_rows():
    Z, y = random_problem(0, 2500, 3, 1)
    design = np.column_stack([Z, np.ones(2500)])
    hat = design @ np.linalg.pinv(design)
    expected = np.mean(((y - hat @ y)[:, 0] / (1 - hat.diagonal())) ** 2)
    assert backward_deletion(Z, y, 0).full_loo_error == pytest.approx(expected)


def exact_rises(Z, y, alpha, order):
    """For each step, the rise of the column deleted and the least rise, to 80 digits."""
    exact = np.vectorize(Decimal)
    with localcontext(prec=80):
        Z, y = exact(Z), exact(y)
        Z = Z - Z.mean(axis=0)
        system = np.hstack([Z.T @ Z + exact(alpha * np.eye(Z.shape[1])), exact(np.eye(Z.shape[1]))])
        for k in range(len(system)):  # Gauss-Jordan
            row = system[k] / system[k, k]
            system -= np.outer(system[:, k], row)
            system[k] = row
        R = system[:, len(system) :]
        w, rises = R @ (Z.T @ y), []
        for step, k in enumerate(order):
            scores = [float(w[j] ** 2 / R[j, j]) for j in order[step:]]
            rises.append((scores[0], min(scores)))
            column = R[:, k] / R[k, k]
            w, R = w - column * w[k], R - np.outer(column, R[k])
    return np.transpose(rises)


@pytest.mark.parametrize("alpha", [1e-6, 1e-10, 1e-14])
@pytest.mark.parametrize(("width", "copies"), [(30, 1), (3, 1), (1, 2), (10, 3)])
def test_near_singular_matrices(width, copies, alpha):
    X, y = make_table(48 // copies, 3)
    X, y = np.tile(X[:, :2], (copies, 1)), np.tile(y, copies)
    Z = np.exp(-cdist(X, X, "sqeuclidean") / (2 * width**2))
    path = backward_deletion(Z, y, alpha)
    taken, least = exact_rises(Z, y, alpha, path.order)
    assert_allclose(taken, least, rtol=1e-4, atol=1e-12)
    assert_allclose(path.loss_increase, np.cumsum(taken), rtol=1e-5, atol=1e-10)
    expected = refit_without_each_row(Z[:, path.support(8)], y, alpha)
    assert path.loo_error[-9] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("rows", [10, 100])
def test_both_factorisations_agree_and_can_stop_early(rows):
    Z, y = random_problem(0, rows, 20, 2)
    order, rises = delete_columns(by_cholesky(Z.T @ Z + np.eye(20), Z.T @ y), 20)
    some, some_rises = delete_columns(by_qr(Z, y, 1), 20, keep=5)
    assert_array_equal(some, order[:15])
    assert_allclose(some_rises, rises[:15])


def test_subset_selection_finds_the_true_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6))
    y = 4 + X @ [0, 2, 0, -3, 0, 0] + 0.1 * rng.normal(size=200)
    path = backward_deletion(pd.DataFrame(X), pd.Series(y), alpha=0)
    weights, intercept = path.weights(path.best_size)
    assert list(path.support(2)) == [1, 3]
    assert_allclose([*weights, intercept], [0, 2, 0, -3, 0, 0, 4], atol=0.03)


def test_a_row_that_only_predicts_itself_has_no_leave_one_out_error():
    path = backward_deletion(np.eye(5)[:, :1], np.arange(5.0), 0)
    assert (path.full_loo_error, path.best_size) == (np.inf, 0)


@pytest.mark.parametrize(
    ("Z", "y", "alpha", "message"),
    [
        (np.eye(3), np.ones(3), -1, "alpha"),
        (np.eye(3), np.ones(4), 1, "3 rows"),
        (np.ones(3), np.ones(3), 1, "matrix"),
        ([[1, 2], [3, np.nan]], [1, 2], 1, "column 1 .* row 1"),
        ([[1, 2], [3, 4]], [np.inf, 2], 1, "target 0 .* row 0"),
        (
            [[1, 2], [2, 4], [4, 8], [0, 0]],
            np.arange(4),
            0,
            "column 1 is constant or a combination",
        ),
        ([[0.1, 1], [0.1, 2], [0.1, 4]], np.arange(3), 0, "column 0 is constant"),
        (np.ones((2, 10_001)), np.ones(2), 1, "limit is 10,000"),
    ],
)
def test_bad_input(Z, y, alpha, message):
    with pytest.raises(ValueError, match=message):
        backward_deletion(Z, y, alpha)


@pytest.mark.parametrize("kind", ["indefinite", "asymmetric", "thin", "weighted"])
def test_one_decomposition_gives_every_penalty(kind):
    Z, y = random_problem(0, 20, 20 if kind != "thin" else 6, 2)
    Z = Z + Z.T if kind in ("indefinite", "weighted") else Z
    weights = np.linspace(0.2, 2, 20) if kind == "weighted" else np.ones(20)
    roots, alphas = np.sqrt(weights), np.array([1e-3, 0.1, 10])
    expected = [refit_without_each_row(Z, y, alpha, weights) for alpha in alphas]
    problem = roots[:, None] * (Z - Z.mean()), roots[:, None] * y, roots, alphas
    assert_allclose(loo_errors(*problem).mean(axis=1), expected)
    assert_allclose(quick_loo_errors(*problem, alphas > 0).mean(axis=1), expected, rtol=2e-3)
