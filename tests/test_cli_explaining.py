"""The commands that follow a fit give what Python gives."""

import io

import numpy as np
import pandas as pd
import pytest
from hand_built import built, polynomial, rows
from numpy.testing import assert_allclose
from sklearn.metrics import precision_recall_fscore_support
from tables import make_classes, make_mixed

import skrr
from skrr.cli.main import main


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(model, table, command, status=0):
        skrr.save(model, "model")
        pd.DataFrame(table).to_csv("table.csv", index=False)
        found = main(command.split())
        said = capfd.readouterr()
        assert found == status, said.err
        return said

    return run


def as_frame(said):
    return pd.read_csv(io.StringIO(said.out))


def test_predict_adds_deviations_gradients_and_contributions(run, mixed):
    table = make_mixed()[0][:20]
    found = as_frame(run(mixed, table, "predict model table.csv --std --gradient --explain"))
    used = mixed.model_.needed()
    assert_allclose(found["std"], mixed.predict(table, return_std=True)[1])
    assert_allclose(found["gradient_load"], mixed.gradient(table)[:, 0])
    shares = found[[*(f"contribution_{name}" for name in table.columns[used]), "baseline"]]
    assert_allclose(shares, mixed.contributions(table)[:, [*used, -1]], atol=1e-9)
    assert_allclose(shares.sum(axis=1), found["prediction"])


@pytest.mark.parametrize(("parts", "output"), [("two targets", "y1"), ("classes", "b")])
def test_several_outputs_are_explained_against_a_table(parts, output, run):
    model, X = built(parts), rows(120)
    pd.DataFrame(X[:7]).to_csv("few.csv", index=False)
    found = as_frame(run(model, X, "predict model table.csv --background few.csv"))
    expected = model.contributions(X, X[:7])[:, [3, -1], 1]
    assert_allclose(found[[f"contribution_3_{output}", f"baseline_{output}"]], expected, atol=1e-9)
    said = run(model, X, "predict model few.csv --background table.csv")
    assert "the background is 100 rows drawn from 120" in said.err
    run(model, X, "predict model table.csv --background few.csv -o few.csv", status=1)


def test_fit_may_balance_the_classes(run, classifier):
    X, y, _ = make_classes(200, 2)
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    run(classifier, table, "fit table.csv -t y -o balanced --class-weight balanced")
    expected = skrr.SparseKernelClassifier(class_weight="balanced").fit(X, y).predict_proba(X)
    assert_allclose(skrr.load("balanced").predict_proba(X), expected, atol=1e-4)
    said = run(classifier, table, "fit table.csv -t a -o other --class-weight balanced", status=1)
    assert "is for classes" in said.err


def test_sobol(run):
    model = polynomial([[1, 0], [0, 1]], [1, 2])
    assert run(model, [], "sobol model").out.splitlines()[2:] == [
        "      0.800   0.800  1",
        "      0.200   0.200  0",
    ]
    assert "0.500   0.500  0" in run(model, [], "sobol model --bounds 1 -0.5 0.5").out
    assert "the logit of c" in run(built("classes"), [], "sobol model").out
    assert "no column 'x'" in run(model, [], "sobol model --bounds x 0 1", status=1).err


def test_score_gives_each_classs_precision_and_recall(run, classifier):
    X, y, _ = make_classes(seed=4)
    said = run(classifier, np.column_stack([X, y]), "score model table.csv -t 4").out
    figures = precision_recall_fscore_support(y, classifier.predict(X), average=None)
    for label, (precision, recall, _, count) in enumerate(zip(*figures, strict=True)):
        assert f"{precision:>9.2%}  {recall:>7.2%}  {count:>7}  {label}\n" in said
    said = run(classifier, np.column_stack([X, y])[y > 0], "score model table.csv -t 4").out
    assert "-        0  0\n" in said
