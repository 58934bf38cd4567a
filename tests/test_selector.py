"""What SeparabilitySelector finds, and how it behaves on hard inputs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.callback import ProgressBar
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from skrr import AmbiguousTargetWarning, SeparabilitySelector

METHODS = ["auto", "forward", "individual", "weights"]
every_method = pytest.mark.parametrize("method", METHODS)


def normal(rows=200, columns=10, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def chosen(X, y, count=None, method="auto", **options):
    return list(SeparabilitySelector(count, method, **options).fit(X, y).get_support(indices=True))


def assert_finds(found, wanted):
    """A test at the 5% level lets in an idle column now and then."""
    assert set(wanted) <= set(found)
    assert len(found) <= len(wanted) + 1


X = normal(seed=2)
Y = X[:, 3] + X[:, 7] > 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([SeparabilitySelector(), *(SeparabilitySelector(2, m) for m in METHODS)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_method
@pytest.mark.parametrize("count", [2, None])
@pytest.mark.parametrize("y", [Y, X[:, 3] + X[:, 7] ** 2], ids=["classes", "continuous"])
def test_every_method_finds_main_effects(method, count, y):
    selector = SeparabilitySelector(count, method).fit(X, y)
    assert_finds(selector.get_support(indices=True), [3, 7])
    assert set(selector.ranking_[[3, 7]]) == {1, 2}
    assert sorted(selector.ranking_) == list(range(1, 11))
    assert (np.diff(selector.scores_[np.argsort(selector.ranking_)]) <= 0).all()


@pytest.mark.parametrize(
    ("rows", "columns", "order"), [(300, 100, 2), (1200, 20, 3), (3000, 10, 3)]
)
@pytest.mark.parametrize("classes", [True, False])
def test_pure_interactions_and_their_count(rows, columns, order, classes):
    X = normal(rows, columns)
    product = X[:, :order].prod(axis=1)
    assert_finds(chosen(X, product > 0 if classes else product), range(order))


@pytest.mark.parametrize("count", [2, None])
def test_an_effect_that_turns_several_times(count):
    X = np.random.default_rng(0).uniform(-np.pi, np.pi, (300, 60))
    assert_finds(chosen(X, X[:, 0] / 3 + np.cos(2 * X[:, 1]), count), [0, 1])


def test_an_interaction_of_unordered_codes():
    X = np.random.default_rng(0).binomial(2, 0.5, (600, 60))
    assert chosen(X, (X[:, 0] + X[:, 1]) % 2, 2) == [0, 1]


def test_regularization_holds_the_weights_together():
    loose, tight = (
        SeparabilitySelector(2, "weights", regularization=share).fit(X, Y).scores_
        for share in (0, 0.99)
    )
    assert np.ptp(tight) < 0.05 * tight.mean() < loose.max()
    assert np.sum(loose > 0) < 5


@pytest.mark.parametrize("method", ["auto", "individual"])
def test_pure_noise_seldom_gives_a_column(method):
    runs = [chosen(normal(50, 12, seed), np.arange(50) % 2, method=method) for seed in range(200)]
    assert sum(map(bool, runs)) <= 18  # 10 are expected at the 5% level, give or take 3


def test_everything_is_relevant():
    assert chosen(normal(400, 6), normal(400, 6).sum(axis=1)) == list(range(6))


@every_method
def test_a_constant_column_is_ranked_last(method):
    table = np.column_stack([np.where(Y, 0.3, 0.1 + 0.2), X])
    selector = SeparabilitySelector(2, method).fit(table, Y)
    assert selector.ranking_[0] == 11
    assert np.isfinite(selector.scores_).all()
    assert (chosen(np.ones((200, 3)), Y, None, method), chosen(np.ones((200, 3)), Y, 1)) == (
        [],
        [0],
    )


@every_method
@given(st.integers(0, 1000), st.booleans())
def test_order_names_and_units_change_nothing(method, seed, binary):
    rng = np.random.default_rng(seed)
    X, y = normal(60, 12, seed), rng.integers(3, size=60)  # noise, where any change would show
    X = (X > 0) * 1.0 if binary else X
    rows, columns = rng.permutation(60), rng.permutation(12)
    plain = SeparabilitySelector(3, method, task="classification").fit(X, y)
    changed = SeparabilitySelector(3, method).fit(
        np.exp(X[rows][:, columns]), np.array(list("zab"))[y[rows]]
    )
    assert_array_equal(changed.ranking_, plain.ranking_[columns])


@every_method
@pytest.mark.parametrize("count", [2, None])
@pytest.mark.parametrize("copy", [X[:, 3], -5 * X[:, 3], X[:, 3] + normal(seed=1)[:, 0] / 20])
def test_copies_do_not_crowd_the_head(method, count, copy):
    found = chosen(np.column_stack([X, copy, copy]), 2 * X[:, 3] + X[:, 7], count, method)
    (one_of_the_copies,) = set(found) & {3, 10, 11}
    assert_finds(found, [one_of_the_copies, 7])


def test_redundant_columns_still_come_before_noise():
    X = normal(500, 40)
    X[:, 2:6] = X[:, :2] @ [[1, 1, 1, 0], [1, -1, 0, 1]]
    assert chosen(X, X[:, 0] * X[:, 1] + X[:, 0] > 0, 6) == list(range(6))


@every_method
def test_all_columns_more_than_all_and_only_one(method):
    assert chosen(X, Y, 10, method) == list(range(10))
    with pytest.warns(UserWarning, match="11 columns were asked for"):
        assert chosen(X, Y, 11, method) == list(range(10))
    assert chosen(X[:, :1], Y, 1, method) == chosen(X[:, [3]], Y, None, method) == [0]


def test_whole_numbers_are_not_mistaken_silently():
    letters, counts = np.arange(200) % 26, np.random.default_rng(0).poisson(np.exp(X[:, 3]))
    for y, guess, task in (
        (letters, "classes", "classification"),
        (counts, "a quantity", "regression"),
    ):
        with pytest.warns(AmbiguousTargetWarning, match=f"taken as {guess}"):
            assert SeparabilitySelector(1).fit(X, y).task_ == task


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_user_can_say_which(task):
    rng = np.random.default_rng(0)
    y = rng.integers(26, size=600)
    # One column tells odd classes from even ones; the other follows their numbers loosely.
    table = np.column_stack([y % 2 + 0.1 * rng.normal(size=600), y + 15 * rng.normal(size=600)])
    assert chosen(table, y, 1, task=task) == [task == "regression"]


@every_method
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix])
def test_a_sparse_matrix_gives_the_dense_choice(method, form):
    dense = np.where(np.abs(X) > 0.8, X, 0)
    selector = SeparabilitySelector(3, method).fit(form(dense), Y)
    assert_array_equal(selector.ranking_, SeparabilitySelector(3, method).fit(dense, Y).ranking_)
    assert sparse.issparse(selector.transform(form(dense)))


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names(library):
    frame = library.DataFrame(dict(zip("abcdefghij", X.T, strict=True)))
    selector = SeparabilitySelector(2).set_output(transform=library.__name__)
    labels = library.DataFrame({"y": np.where(Y, "yes", "no")})["y"]
    assert list(selector.fit_transform(frame, labels).columns) == ["d", "h"]
    assert list(selector.get_feature_names_out()) == ["d", "h"]


def test_columns_labelled_by_integers_are_matched_by_label():
    frame = pd.DataFrame(X)
    assert_array_equal(
        SeparabilitySelector(2).fit(frame, Y).transform(frame.iloc[:, ::-1]), X[:, [3, 7]]
    )


def test_in_a_pipeline_with_progress(capsys):
    wide = normal(300, 60)
    pipeline = make_pipeline(SeparabilitySelector(2), SVC()).set_callbacks(
        ProgressBar(max_propagation_depth=2)
    )
    assert cross_val_score(pipeline, wide, wide[:, 0] * wide[:, 1] > 0, cv=2).mean() > 0.85
    assert "SeparabilitySelector" in capsys.readouterr().out


WITH_GAP = np.where((np.arange(200) == 5)[:, None] & (np.arange(10) == 2), np.nan, X)


@pytest.mark.parametrize(
    ("table", "y", "options", "message"),
    [
        (X, np.arange(200).astype(str), {}, "every class has only one row"),
        (X, np.arange(200), {"task": "classification"}, "every class has only one row"),
        (X, np.zeros(200), {}, "only 1 class"),
        (X, np.zeros(200), {"task": "regression"}, "constant"),
        (X, np.where(Y, "a", "b"), {"task": "regression"}, "not numbers"),
        (X, pd.Series(["a", "b", None, "a"] * 50), {}, "missing value .* row 2"),
        (X, WITH_GAP[:, 2], {}, "missing value .* row 5"),
        (X, Y[:-1], {}, "200 rows"),
        (X[:3], Y[:3], {}, "minimum of 4"),
        (np.nan_to_num(WITH_GAP, nan=np.inf), Y, {}, "column 2 .* row 5"),
        (sparse.csr_array(np.nan_to_num(WITH_GAP, nan=np.inf)), Y, {}, "column 2 .* row 5"),
        (sparse.csr_array((10**5, 10**4)), Y, {}, "limit is 500,000,000"),
        (X, Y, {"method": "best"}, "method must"),
        (X, Y, {"task": "classes"}, "task must"),
        (X, Y, {"alpha": 1}, "alpha must"),
        (X, Y, {"regularization": 1}, "regularization must"),
        (X, Y, {"n_features_to_select": 0}, "n_features_to_select"),
    ],
)
def test_bad_input(table, y, options, message):
    with pytest.raises(ValueError, match=message):
        SeparabilitySelector(**options).fit(table, y)
