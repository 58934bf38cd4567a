"""The report's page, and the displays that it is drawn with."""

import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_allclose
from tables import classify, fit, fit_published, make_classes, make_mixed, make_table

import skrr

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
    assert sorted(captions[4:]) == ["alloy", "gap", "load", "made"]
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


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_a_browser_draws_the_page_and_keeps_text_as_text(tmp_path):
    table = X.rename(columns={"load": NASTY}).replace({"alloy": {"tin": "<img src=x>"}})
    skrr.report(classify(table, np.where(Y > 1, "<b>", NASTY)), tmp_path / "page.html", X=table)
    quiet = [
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, "--headless", "--disable-gpu", "--disable-quic", *quiet, *as_root]
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--window-size=1400,1400"]
    command += [
        f"--screenshot={tmp_path / 'page.png'}",
        "--dump-dom",
        (tmp_path / "page.html").as_uri(),
    ]
    page = Page(
        subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    )
    assert not {"script", "img", "b"} & set(page.tags)
    assert {NASTY, "<img src=x>", "<b>", "Confusion", "Calibration"} <= set(page.texts)
    blue = (
        np.abs(imread(tmp_path / "page.png")[..., :3] - np.array([0x25, 0x63, 0xA8]) / 255).max(
            axis=2
        )
        < 0.02
    )
    assert all(third.sum() > 100 for third in np.array_split(blue, 3, axis=1))


def test_displays_hold_what_they_draw(fitted):
    X, y = make_table(2000, seed=5)
    path = skrr.PathDisplay.from_estimator(fitted, ax=axes())
    assert_allclose(path.ax_.lines[1].get_xydata(), [[fitted.n_centers_, fitted.estimated_rmse_]])
    assert skrr.ImportanceDisplay.from_estimator(
        fitted, ax=axes()
    ).importances.sum() == pytest.approx(1)
    effect = skrr.EffectDisplay.from_estimator(fitted, 0, X, ax=axes())
    grid, mean = effect.ax_.lines[-1].get_data()
    assert_allclose(mean, np.sin(2 * grid), atol=0.15)
    left_out = skrr.LeftOutDisplay.from_estimator(fitted, ax=axes())
    assert np.std(left_out.actual - left_out.predicted) == pytest.approx(
        np.std(y - fitted.predict(X)), rel=0.15
    )
    for rows in ((), (X, y)):
        intervals = skrr.IntervalDisplay.from_estimator(fitted, *rows, ax=axes())
        assert np.mean(
            np.abs(intervals.errors) < np.abs(intervals.reaches).mean(axis=1)
        ) == pytest.approx(0.9, abs=0.05)
    with pytest.raises(ValueError, match="does not use column 3"):
        skrr.EffectDisplay.from_estimator(fitted, 3, ax=axes())


def test_the_confusion_counts_every_row(classifier):
    X, y, _ = make_classes(500, seed=3)
    display = skrr.LeftOutDisplay.from_estimator(classifier, X, y, ax=axes())
    counts = np.array([int(text.get_text()) for text in display.ax_.texts]).reshape(3, 3)
    assert counts.sum(axis=1).tolist() == np.bincount(y).tolist()
    assert counts.trace() == round(500 * classifier.score(X, y))
