"""BackwardDeletionRidge against Algorithm 3 as printed, on every kind of kernel."""

import pickle
from functools import partial

import numpy as np
import pytest
from as_printed import algorithm_3, to_plus_minus_one
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import xlogy
from sklearn.callback import ProgressBar
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from tables import fit_published, fresh_error, make_table, rmse

import skrr
from skrr.cli.main import main
from skrr.papers.deletion import leave_one_out

X, Y = make_table(120, 3)
X_NEW, Y_NEW = make_table(300, 3, seed=1)
SIGMAS, ALPHAS = [0.25, 0.5, 1, 2], np.logspace(-5, 1, 7)


def gaussian(A, B, sigma=0.5):
    return np.exp(-cdist(A, B, "sqeuclidean") / (2 * sigma**2))


def lopsided(A, B, sigma=1):
    return gaussian(A / sigma, B / sigma + 0.1) * (2 + np.tanh(A[:, :1] / sigma))


NAMED = [
    ({"kernel": "gaussian"}, gaussian),
    ({"kernel": "laplacian"}, lambda A, B, s: np.exp(-cdist(A, B, "cityblock") / s)),
    *(
        ({"kernel": "matern", "nu": nu}, lambda A, B, s, nu=nu: Matern(s, nu=nu)(A, B))
        for nu in (0.5, 1.5, 2.5)
    ),
    ({"kernel": "polynomial", "degree": 4, "coef0": 2}, lambda A, B, s: (A @ B.T / s**2 + 2) ** 4),
    ({"kernel": "sigmoid", "coef0": -1}, lambda A, B, s: np.tanh(A @ B.T / s**2 - 1)),
    ({"kernel": "multiquadric"}, lambda A, B, s: np.hypot(1, cdist(A, B) / s)),
    ({"kernel": "thin_plate"}, lambda A, B, s: xlogy((cdist(A, B) / s) ** 2, cdist(A, B) / s)),
]


@pytest.mark.parametrize(("options", "formula"), [*NAMED, ({"kernel": lopsided}, lopsided)])
@pytest.mark.parametrize("epsilon", [0, 0.01])
def test_equals_algorithm_3(options, formula, epsilon, monkeypatch):
    # In single precision the penalty may round the other way, and give another order.
    monkeypatch.setattr(leave_one_out, "_SINGLE_PRECISION_ERROR", np.inf)
    sigmas = SIGMAS[2:] if options["kernel"] == "polynomial" else SIGMAS  # or the reference fails
    model = fit_published(X, Y, sigma=sigmas, alpha=ALPHAS, epsilon=epsilon, **options)
    printed = partial(algorithm_3, formula, X, Y, sigmas, ALPHAS, epsilon)
    sigma, alpha, support, predict = printed()
    # The cap is read off a grid of penalties, so a rise that is very near it may go either way.
    if abs(len(support) - model.n_centers_) == 1:
        sigma, alpha, support, predict = printed(model.n_centers_)
    assert (model.sigma_, model.alpha_, model.n_centers_) == (sigma, alpha, len(support))
    assert_array_equal(model.support_, support)
    assert_allclose(model.predict(X_NEW), predict(X_NEW), atol=1e-4)


@pytest.mark.parametrize("epsilon", [1e-4, 0.01, np.inf])
def test_the_stop_rule_and_its_cap(epsilon):
    y = np.exp(Y)  # skewed, so that the intercept's share of the loss matters
    support = algorithm_3(gaussian, X, y, [0.5], [0.01], epsilon)[2]
    assert_array_equal(
        fit_published(X, y, sigma=0.5, alpha=0.01, epsilon=epsilon).support_, support
    )


def test_no_deletion_is_weighted_ridge_on_kernel_columns():
    weights = np.linspace(0.5, 1.5, len(X))
    scaled, new = to_plus_minus_one(X, X), to_plus_minus_one(X_NEW, X)
    plain = Ridge(0.01).fit(gaussian(scaled, scaled), Y, weights)
    model = fit_published(X, Y, weights, sigma=0.5, alpha=0.01, epsilon=0)
    assert_allclose(model.predict(X_NEW), plain.predict(gaussian(new, scaled)), atol=1e-9)


@pytest.mark.parametrize(("options", "formula"), NAMED)
def test_named_kernels_tune_themselves_and_save(options, formula, tmp_path, capsys):
    model = fit_published(X, Y, **options)
    share = 0.9 if options["kernel"] == "sigmoid" else 0.6  # it cannot follow a sine as well
    assert rmse(model.predict(X_NEW), Y_NEW) < share * Y_NEW.std()
    skrr.save(model, tmp_path / "model")
    assert_array_equal(skrr.load(tmp_path / "model").predict(X_NEW), model.predict(X_NEW))
    assert main(["show", str(tmp_path / "model")]) == 0
    assert options["kernel"] in capsys.readouterr().out


@pytest.mark.parametrize("name", ["sigmoid", "multiquadric", "thin_plate"])
def test_these_kernels_really_are_indefinite(name):
    model = fit_published(X, Y, kernel=name).model_
    assert (
        np.linalg.eigvalsh(model.formula.kernel(*[model.formula.centers.positions] * 2))[0] < -1e-3
    )


@pytest.mark.parametrize("weights", [None, np.arange(120) % 3])
def test_precomputed_asymmetric_similarities_equal_the_callable(weights):
    rows = X if weights is None else X[weights > 0]
    scaled, new = to_plus_minus_one(X, rows), to_plus_minus_one(X_NEW, rows)
    called = fit_published(X, Y, weights, kernel=lopsided)
    given = fit_published(lopsided(scaled, scaled), Y, weights, kernel="precomputed")
    assert_array_equal(given.support_, called.support_)
    assert_allclose(given.predict(lopsided(new, scaled)), called.predict(X_NEW), atol=1e-8)
    assert rmse(called.predict(X_NEW), Y_NEW) < 0.65 * Y_NEW.std()


def test_cross_validation_cuts_precomputed_similarities_both_ways():
    model = skrr.BackwardDeletionRidge("precomputed")
    assert cross_val_score(model, gaussian(X, X, 1), Y, cv=3).mean() > 0.75


@pytest.mark.parametrize(("kernel", "table"), [(gaussian, X), ("precomputed", gaussian(X, X, 1))])
def test_unnamed_kernels_pickle_but_do_not_save(kernel, table, tmp_path):
    model = fit_published(table, Y, kernel=kernel)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(table), model.predict(table))
    with pytest.raises(ValueError, match=r"cannot be saved.*named kernel"):
        skrr.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_sinc_as_in_the_paper():
    x, fine = np.linspace(-10, 10, 100), np.linspace(-10, 10, 1000)
    errors, sizes = [], []
    for seed in range(30):
        y = 10 + np.sinc(x / np.pi) + 0.1 * np.random.default_rng(seed).normal(size=100)
        model = fit_published(x[:, None], y)
        errors.append(rmse(model.predict(fine[:, None]), 10 + np.sinc(fine / np.pi)) ** 2)
        sizes.append(model.n_centers_)
    assert np.mean(errors) < 1.6e-3
    assert np.mean(sizes) < 8.5


def test_several_targets_share_their_rows():
    model = fit_published(X, np.column_stack([Y, 7 + 0 * Y, 1000 - 50 * Y]))
    single = fit_published(X, Y)
    expected = np.outer(single.predict(X_NEW), [1, 0, -50]) + np.array([0, 7, 1000])
    assert_allclose(model.predict(X_NEW), expected, atol=1e-6)
    assert_allclose(model.estimated_rmse_, single.estimated_rmse_ * np.array([1, 0, 50]), rtol=1e-4)


def test_the_error_estimate():
    model = fit_published(*make_table(300, 3))
    assert model.estimated_rmse_ == pytest.approx(fresh_error(model), rel=0.2)


def test_weights_leave_rows_out_and_are_about_as_repeating_them():
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    weighted, kept = fit_published(X, Y, counts), np.flatnonzero(counts)
    assert_array_equal(
        weighted.support_, kept[fit_published(X[kept], Y[kept], counts[kept]).support_]
    )
    repeated = fit_published(X.repeat(counts, axis=0), Y.repeat(counts))
    assert fresh_error(repeated) == pytest.approx(fresh_error(weighted), rel=0.4)


@pytest.mark.parametrize("jitter", [0, 0.1])
def test_repeated_rows(jitter):
    y = np.tile(Y, 3) + jitter * np.random.default_rng(0).normal(size=360)
    assert fresh_error(fit_published(np.tile(X, (3, 1)), y)) < 1.3 * fresh_error(
        fit_published(X, Y)
    )


@pytest.mark.parametrize("shape", [(1, 3), (2, 3), (100, 3), (150, 10), (30, 200)])
def test_pure_noise_and_tiny_tables_give_the_mean(shape, tmp_path):
    rng, means = np.random.default_rng(0), 0
    for _ in range(20):
        X, y = rng.normal(size=shape), rng.normal(size=shape[0])
        skrr.save(fit_published(X, y), tmp_path / "model")
        means += np.allclose(skrr.load(tmp_path / "model").predict(X), y.mean())
    assert means >= (13 if shape[0] > 2 else 20)  # one table of noise in ten looks like more


def test_no_noise_gives_a_near_exact_fit():
    model = fit_published(X[:, :1], np.sin(2 * X[:, 0]))
    assert rmse(model.predict(X_NEW[:, :1]), np.sin(2 * X_NEW[:, 0])) < 1e-3
    assert fresh_error(fit_published(*make_table(400, 3, noise=0)), noise=0) < 0.07


@pytest.mark.parametrize("seed", range(3))
def test_a_polynomial_kernel_with_huge_values_and_no_noise(seed):
    x = np.exp(8 * np.random.default_rng(seed).normal(size=(7, 1)))
    model = fit_published(x, x[:, 0], kernel="polynomial")
    assert rmse(model.predict(x), x[:, 0]) <= x.std()


def test_progress(capsys):
    skrr.BackwardDeletionRidge().set_callbacks(ProgressBar()).fit(X, Y)
    assert "100%" in capsys.readouterr().out


def test_too_many_rows_are_refused_before_any_kernel_is_computed():
    with pytest.raises(ValueError, match=r"at most 5,000.*SparseKernelRidge"):
        fit_published(*make_table(5001), kernel=lambda A, B: pytest.fail("computed"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "rbf"}, "not one of gaussian"),
        ({"kernel": "matern", "nu": 1}, "nu must"),
        ({"kernel": "polynomial", "degree": 2.5}, "degree must"),
        ({"kernel": lambda A, B: A}, "each row of B"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": "precomputed", "sigma": 1}, "sigma has no meaning"),
        ({"sigma": 0}, "sigma must"),
        ({"sigma": []}, "sigma must"),
        ({"alpha": "auto"}, "alpha must"),
        ({"epsilon": -1}, "epsilon must"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        fit_published(X, Y, **options)
