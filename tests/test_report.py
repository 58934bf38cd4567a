"""The report's page, and the displays that it is drawn with."""

import os
import pickle
import re
import shutil
import subprocess
from dataclasses import replace
from html import escape
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hand_built import PARTS, built, polynomial, rows
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeCV
from tables import classify, fit, fit_published, make_classes, make_mixed, make_table

import skrr
from skrr.cli.main import main
from skrr.reports.findings import findings
from skrr.reports.study import Study

X, Y = make_mixed()
NASTY = "</svg><script>document.title=1</script> $\\frac$ 温度"
BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def axes():
    return Figure().subplots()


def test_a_regression_page_has_every_plot_and_loads_nothing(mixed, tmp_path):
    html = skrr.report(mixed, tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8") == html
    captions = re.findall("<figcaption>(.*?)<", html)
    assert captions[:4] == [
        "Size against error",
        "Predicted against actual",
        "Intervals",
        "Column importances",
    ]
    assert sorted(captions[4:8]) == ["alloy", "gap", "load", "made"]
    assert html.index("How good it is") < html.index("<svg") < html.index("The worst rows")
    assert not re.search(r'(src|href)="(?!#|data:)|url\((?!#)', html)


@pytest.mark.parametrize(
    ("fitted_with_rows", "plots"),
    [
        (lambda X, y: (fit(X, 0 * y), {}), 3),
        (lambda X, y: (fit(X[:2], y[:2]), {}), 2),
        (
            lambda X, y: (fit(X[:, :1], np.column_stack([X[:, 0], X[:, 0] ** 2])), {"X": X[:, :1]}),
            8,
        ),
        (lambda X, y: (fit_published(X[:, :2], y), {"X": X[:, :2], "y": y}), 3),
        (lambda X, y: (skrr.condense(lambda X: X[:, 0] ** 2, X[:, :1]), {}), 3),
    ],
)
def test_other_models_get_the_plots_that_apply(fitted_with_rows, plots):
    estimator, rows = fitted_with_rows(*make_table())
    assert Page(skrr.report(estimator, **rows)).tags.count("svg") == plots


@pytest.mark.parametrize("parts", PARTS)
def test_a_loaded_model_of_any_parts_gets_a_page(parts):
    model, X = built(parts), rows(60)
    y = list("abc") * 20 if parts == "classes" else model.predict(X)[::-1]
    page = Page(skrr.report(model, X=X, y=y))
    assert page.tags.count("svg") == 6 * len(model.targets)
    assert "The worst rows" in "".join(page.texts)
    assert "svg" not in Page(skrr.report(model)).tags


def browse(html, folder, width):
    """Return the document as Chromium has it, and a picture of it."""
    (folder / "page.html").write_text(html, encoding="utf-8")
    quiet = "--no-first-run --disable-background-networking --disable-component-update"
    command = [BROWSER, *f"--headless --disable-gpu --disable-quic --disable-sync {quiet}".split()]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={folder / 'profile'}", f"--window-size={width},1400"]
    command += [
        f"--screenshot={folder / 'page.png'}",
        "--dump-dom",
        (folder / "page.html").as_uri(),
    ]
    document = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout
    return document.decode(), imread(folder / "page.png")[..., :3]


@pytest.fixture(scope="module")
def nasty_page():
    table = X.rename(columns={"load": NASTY, "gap": "long_" * 20})
    table = table.replace({"alloy": {"tin": "<img src=x>"}})
    labels = np.where(Y > 1, "<b>", NASTY)
    return skrr.report(classify(table, labels), X=table, y=np.roll(labels, 1))


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_browser_draws_the_page_and_keeps_text_as_text(nasty_page, tmp_path):
    document, picture = browse(nasty_page, tmp_path, 1400)
    page = Page(document)
    assert not {"script", "img", "b"} & set(page.tags)
    assert {NASTY, "<img src=x>", "<b>", "Confusion", "Calibration"} <= set(page.texts)
    blue = np.abs(picture - np.array([0x25, 0x63, 0xA8]) / 255).max(axis=2) < 0.02
    assert all(third.sum() > 100 for third in np.array_split(blue, 3, axis=1))


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_page_fits_a_phone(nasty_page, tmp_path):
    # Chromium's window cannot be as narrow as a phone, but a frame can.
    measure = """const page = this.contentDocument, root = page.documentElement;
        const plots = [...page.querySelectorAll('svg')].map(plot => plot.clientWidth);
        document.title = [root.scrollWidth - root.clientWidth, Math.min(...plots)]"""
    frame = (
        f'<iframe width=360 height=700 onload="{measure}" srcdoc="{escape(nasty_page)}"></iframe>'
    )
    document = browse(f"<meta charset=utf-8><title></title>{frame}", tmp_path, 800)[0]
    overflow, narrowest = map(int, re.search(r"<title>(\d+),(\d+)<", document).groups())
    assert overflow == 0
    assert 280 < narrowest < 360


def said(*arguments):
    return " ".join(text for _, text in findings(Study.of(*arguments)))


def test_the_opening_gives_the_figures_of_the_rows(fitted):
    X, y = make_table(500, seed=5)
    text, used = said(fitted.model_, X, y), fitted.model_.needed()
    assert f"R² = {fitted.score(X, y):.3f}" in text
    line = np.sqrt(-RidgeCV([1e-9]).fit(X[:, used], y).best_score_)
    assert f"times that error ({line:.3g})" in text
    assert f"did not cover {np.sum(~fitted.in_range(X))} of these 500" in text
    # With no rows given, the line's error is estimated from the fit's own.
    estimate = re.search(r"times that error \((.*?)\)", said(fitted))[1]
    assert float(estimate) == pytest.approx(line, rel=0.2)
    assert not re.search("differ from|unexplained|hold only|move together|are rough", text)


def test_the_opening_says_what_to_distrust(fitted, classifier):
    X, y = make_table(500, seed=5)
    assert re.search("unexplained.*differ from the training.*hold only", said(fitted, X, y + 1))
    twins = np.column_stack([X[:, 0], X[:, 0] + 0.1 * X[:, 1], X[:, 2:]])
    assert re.search("column . and column . move together", said(fitted, twins))
    assert re.search("constant.*only 20 rows", said(fit(X[:20], np.ones(20))))
    assert "does about as well" in said(polynomial([[1]], [1]), X[:, :1] / 2, X[:, 0] / 2 + X[:, 3])
    X, y, _ = make_classes()
    text = said(classifier, X, np.choose(y, [0, 7, 1]))
    assert re.search(
        f"finds only .* rows of 1. It does not know the class of {np.sum(y == 1)}", text
    )


def test_the_command_lists_the_worst_rows_by_their_numbers(mixed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table, y = make_mixed(80, seed=2)
    y[[3, 17, 40]] += [np.nan, 90, -50]
    table.assign(price=y).to_csv("new.csv", index=False)
    skrr.save(mixed, "model")
    assert main(["report", "model", "new.csv", "-o", "page.html", "-t", "price"]) == 0
    assert "left out 1 row" in capsys.readouterr().err
    html = (tmp_path / "page.html").read_text("utf-8")
    first, second = (re.findall("<td>(.*?)<", row) for row in re.findall("<tr><td>.*", html)[:2])
    assert (first[:2], second[0]) == (["19", f"{y[17]:.6g}"], "42")
    assert {table["alloy"][17], str(table["made"][17].date())} < set(first)
    assert "On these 79 rows" in html

    table.assign(load=np.nan).to_csv("new.csv", index=False)
    assert main(["report", "model", "new.csv", "-o", "page.html"]) == 0
    assert "no accuracy" in capsys.readouterr().err
    captions = re.findall("<figcaption>(.*?)<", (tmp_path / "page.html").read_text("utf-8"))
    assert {"alloy", "made", "load"} & set(captions) == {"alloy", "made"}


def test_effects_are_not_misled_by_columns_that_move_together():
    # Along the rows, where x = z, moving x alone does nothing to (x - z)^2.
    model = polynomial([[2, 0], [1, 1], [0, 2], [1, 0]], [10, -20, 10, 1])
    X = np.linspace(-1, 1, 1000)[:, None].repeat(2, axis=1)
    effect = skrr.EffectDisplay.from_estimator(model, 0, X, ax=axes()).effect
    assert_allclose(effect.curves[:, 0], effect.grid, atol=0.02)


def test_nothing_is_drawn_where_there_are_no_rows(mixed):
    X = np.r_[np.linspace(-1, -0.5, 100), np.linspace(0.4, 1, 100)][:, None]
    display = skrr.EffectDisplay.from_estimator(polynomial([[3]], [1]), 0, X, ax=axes())
    left, right = (line.get_xydata() for line in display.ax_.lines if line.get_linestyle() == "-")
    assert (left[-1, 0], right[0, 0]) == (-0.5, 0.4)
    assert_allclose(right[:, 1], right[:, 0] ** 3, atol=0.01)
    display = skrr.EffectDisplay.from_estimator(mixed, "alloy", ax=axes())
    assert {line.get_linestyle() for line in display.ax_.lines} == {"None"}
    assert_array_equal(display.effect.grid, ["brass", "steel", "tin"])
    assert_allclose(np.diff(display.effect.curves[:, 0]), [-2, 1], atol=0.15)


def test_displays_take_a_loaded_model_and_new_rows(mixed):
    model, (X, y) = mixed.model_, make_mixed(50, seed=3)
    assert skrr.PathDisplay.from_estimator(model, ax=axes()).n_bytes.tolist() == [model.n_bytes]
    assert_array_equal(
        skrr.LeftOutDisplay.from_estimator(model, X, pd.Series(y), ax=axes()).actual, y
    )
    reaches = skrr.IntervalDisplay.from_estimator(model, X, y, coverage=0.5, ax=axes()).reaches
    assert_allclose(reaches + model.predict(X)[:, None], model.predict_interval(X, 0.5))
    for display, arguments, message in (
        (skrr.LeftOutDisplay, [model], "give X and y"),
        (skrr.LeftOutDisplay, [model, X, y[1:]], "for 50 rows"),
        (skrr.LeftOutDisplay, [model, X, y * np.nan], "missing value"),
        (skrr.IntervalDisplay, [model, None, y], "without X"),
        (skrr.EffectDisplay, [model, "load"], "give X"),
        (skrr.EffectDisplay, [model, "lode", X], "did you mean 'load'"),
        (skrr.ImportanceDisplay, [replace(model, importances=None)], "no importances"),
    ):
        with pytest.raises(ValueError, match=message):
            display.from_estimator(*arguments, ax=axes())


def test_displays_hold_what_they_draw(fitted):
    X, y = make_table(2000, seed=5)
    path = skrr.PathDisplay.from_estimator(fitted, ax=axes())
    assert_allclose(path.ax_.lines[1].get_xydata(), [[fitted.n_bytes_, fitted.estimated_rmse_]])
    assert set(path.n_bytes) == {model.n_bytes for model in fitted.path_.model}
    assert skrr.ImportanceDisplay.from_estimator(
        fitted, ax=axes()
    ).importances.sum() == pytest.approx(1)
    effect = skrr.EffectDisplay.from_estimator(fitted, 0, X, ax=axes())
    grid, mean = effect.ax_.lines[-1].get_data()
    assert_allclose(mean, np.sin(2 * grid), atol=0.3)
    left_out = skrr.LeftOutDisplay.from_estimator(fitted, ax=axes())
    assert np.std(left_out.actual - left_out.predicted) == pytest.approx(
        np.std(y - fitted.predict(X)), rel=0.3
    )
    for given in ((), (X, y)):
        intervals = skrr.IntervalDisplay.from_estimator(fitted, *given, ax=axes())
        assert np.mean(
            np.abs(intervals.errors) < np.abs(intervals.reaches).mean(axis=1)
        ) == pytest.approx(0.9, abs=0.09)
    with pytest.raises(ValueError, match="does not use column 2"):
        skrr.EffectDisplay.from_estimator(built("all"), 2, rows(9), ax=axes())


def test_the_confusion_counts_every_row(classifier):
    X, y, _ = make_classes(500, seed=3)
    display = skrr.LeftOutDisplay.from_estimator(classifier, X, y, ax=axes())
    counts = np.array([int(text.get_text()) for text in display.ax_.texts]).reshape(3, 3)
    assert counts.sum(axis=1).tolist() == np.bincount(y).tolist()
    assert counts.trace() == round(500 * classifier.score(X, y))


def test_a_pickle_holds_no_training_row_and_still_reports(fitted):
    thawed, rows = pickle.loads(pickle.dumps(fitted)), make_table()[0]
    assert not any(row.tobytes() in pickle.dumps(fitted) for row in rows)
    assert "<svg" in skrr.report(thawed)
