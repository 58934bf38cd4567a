"""One page of HTML about a model, which loads nothing from anywhere."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from html import escape
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from skrr.reports.accuracy import IntervalDisplay, LeftOutDisplay, PathDisplay
from skrr.reports.display import main_columns
from skrr.reports.drivers import EffectDisplay, ImportanceDisplay
from skrr.reports.effects import known_rows, views_of
from skrr.reports.findings import COVERAGE, MOST_TARGETS, findings
from skrr.reports.study import Study
from skrr.reports.summary import facts
from skrr.reports.worst import worst_rows
from skrr.runtime.atomic import replacing
from skrr.runtime.inputs import listed, printable
from skrr.runtime.model import Model

_MOST_EFFECTS = 8
# Text stays text, which the browser can draw in any script.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "skrr", "font.size": 9}
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1d232b; background: #fff;
       max-width: 1360px; margin: 2em auto; padding: 0 1.2em; overflow-wrap: anywhere }
h1 { font-size: 1.6em; margin-bottom: .4em } h2 { font-size: 1.15em; margin: 1.2em 0 .2em }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1em 1.5em }
dt, h2 + p { color: #5b636e } dd, p, figure { margin: 0 }
header p { max-width: 50em; margin: .5em 0; font-size: 1.07em }
section { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(300px, 100%), 1fr));
          gap: 1em 1.5em; margin-top: .8em }
figcaption { font-weight: 600 } svg { width: 100%; height: auto }
.scrolls { overflow-x: auto; margin-top: .5em }
table { border-collapse: collapse; white-space: nowrap; font-variant-numeric: tabular-nums }
th, td { text-align: right; padding: .15em .7em; border-bottom: 1px solid #e3e6ea }
</style>
"""

_Plot = tuple[str, Any]  # a caption, and what draws on the axes that it is given


def report(
    estimator: Any, path: str | os.PathLike[str] | None = None, *, X: Any = None, y: Any = None
) -> str:
    """Return a page of HTML: how good a model is, what drives it, and what to distrust.

    Parameters
    ----------
    estimator : fitted estimator or Model
    path : str or path, default=None
        Where to write the page too.
    X : array or data frame, default=None
        The rows among which effects are found. An estimator has a sample of its own.
    y : array, default=None
        Their targets, which the fit should not have seen. Without them, accuracy is shown on the
        rows that the fit left out, which a `Model` does not keep.

    Returns
    -------
    str

    Examples
    --------
    >>> import skrr
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = skrr.SparseKernelRidge().fit(X[:300], y[:300])
    >>> "On these 142 rows" in skrr.report(model, "page.html", X=X[300:], y=y[300:])
    True
    """
    page = page_of(Study.of(estimator, X, y))
    if path is not None:
        with replacing(path) as stream:
            stream.write(page.encode())
    return page


def page_of(study: Study) -> str:
    model, trial = study.model, study.trial
    title = escape(f"Model of {listed([printable(name) for name in model.targets])}")
    opening = "".join(
        f"<p><strong>{lead}.</strong> {escape(text)}</p>\n" for lead, text in findings(study)
    )
    listing = "".join(f"<dt>{label}</dt><dd>{escape(text)}</dd>\n" for label, text in facts(model))
    rows = "the rows given" if trial and trial.is_given else "rows that were left out of the fit"
    local = (
        "How the prediction changes with a column, among rows that have such values "
        "(accumulated local effects). Where there are no rows, nothing is drawn."
    )
    local += f" The band is the usual {COVERAGE:.0%} interval there." * (
        model.intervals is not None
    )
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        overview, effects = _plots(_overview(study)), _plots(_effects(study))
    parts = [
        f"<title>{title}</title>\n<header>\n<h1>{title}</h1>\n{opening}</header>\n",
        _part("Size and accuracy", f"Errors are on {rows}." if trial else "", overview),
        _part("The effect of each main column", local, effects),
        *(
            _part(f"The worst rows{suffix}", f"Among {rows}.", _table(worst_rows(study, target)))
            for target, suffix in (_targets(model) if trial else ())
        ),
        _part("The model", "", f"<dl>\n{listing}</dl>\n"),
    ]
    return "".join([_HEAD, *parts, "</html>\n"])


def _overview(study: Study) -> Iterator[_Plot]:
    model, trial = study.model, study.trial
    if study.path:
        yield "Size against error", PathDisplay._of(study).plot
    if trial and model.classes is not None:
        yield "Confusion", LeftOutDisplay._of(study).plot
        yield "Calibration", LeftOutDisplay._of(study, "calibration").plot
    for target, suffix in _targets(model) if trial and model.classes is None else ():
        yield f"Predicted against actual{suffix}", LeftOutDisplay._of(study, target=target).plot
        if model.intervals is not None:
            yield f"Intervals{suffix}", IntervalDisplay._of(study, COVERAGE, target).plot
    if model.importances is not None and len(model.source):
        yield "Column importances", partial(ImportanceDisplay.from_estimator, model)


def _effects(study: Study) -> Iterator[_Plot]:
    if study.rows is None:
        return
    main = list(main_columns(study.model).items())[:_MOST_EFFECTS]
    main = [(title, at) for title, at in main if len(known_rows(study.model, study.rows, at))]
    for target, suffix in _targets(study.model):
        for title, column in main:
            for cycle in views_of(study.model, column):
                caption = title + f", by {cycle}" * bool(cycle) + suffix
                yield caption, EffectDisplay._of(study, column, cycle, COVERAGE, target).plot


def _targets(model: Model) -> list[tuple[int, str]]:
    names = model.targets[:MOST_TARGETS]
    return [(at, f", for {printable(name)}" * (len(names) > 1)) for at, name in enumerate(names)]


def _part(heading: str, note: str, body: str) -> str:
    return body and f"<h2>{escape(heading)}</h2>\n{note and f'<p>{note}</p>'}\n{body}"


def _table(lines: list[list[str]]) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    body = "".join(row(cells, "td") for cells in lines[1:])
    return body and f'<div class="scrolls"><table>\n{row(lines[0], "th")}{body}</table></div>\n'


def _plots(plots: Iterable[_Plot]) -> str:
    figures = "".join(_figure(*plot) for plot in plots)
    return figures and f"<section>\n{figures}</section>\n"


def _figure(caption: str, draw: Any) -> str:
    figure, drawn = Figure(figsize=(3.7, 2.8), layout="constrained"), io.StringIO()
    draw(ax=figure.subplots())
    figure.savefig(
        drawn, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    svg = drawn.getvalue()
    return (
        f"<figure><figcaption>{escape(caption)}</figcaption>\n{svg[svg.index('<svg') :]}</figure>\n"
    )
