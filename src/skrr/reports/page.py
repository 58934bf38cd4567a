"""One page of HTML about a fitted estimator, which loads nothing from anywhere."""

import io
import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from skrr.reports.accuracy import IntervalDisplay, LeftOutDisplay, PathDisplay
from skrr.reports.drivers import EffectDisplay, ImportanceDisplay
from skrr.reports.summary import by_importance, facts
from skrr.runtime.atomic import replacing
from skrr.runtime.inputs import listed, printable
from skrr.runtime.model import Model, model_of

_MOST_EFFECTS, _MOST_TARGETS = 8, 4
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
dt, p { color: #5b636e } dd, p, figure { margin: 0 }
section { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(300px, 100%), 1fr));
          gap: 1em 1.5em; margin-top: .8em }
figcaption { font-weight: 600 } svg { width: 100%; height: auto }
</style>
"""

_Plot = tuple[str, Callable[..., Any]]


def report(
    estimator: Any, path: str | os.PathLike[str] | None = None, *, X: Any = None, y: Any = None
) -> str:
    """Return a page about a fitted estimator, and write it to `path` if one is given.

    With X, each column's effect is averaged over its rows. With y too, accuracy is shown on those
    rows, which the fit should not have seen, and not on the ones that it left out itself.
    """
    model = model_of(estimator)
    if model is estimator:
        raise TypeError("a report needs the fitted estimator, for a Model holds no rows left out")
    title = escape(f"Model of {listed([printable(name) for name in model.targets])}")
    listing = "".join(f"<dt>{label}</dt><dd>{escape(text)}</dd>\n" for label, text in facts(model))
    rows = "the rows given" if y is not None else "rows that were left out of the fit"
    others = "Each grey line is one row, and blue is their mean."
    others = "The other columns are at their typical values." if X is None else others
    if model.classes is not None and len(model.classes) > 2 and X is not None:
        others = "Each line is a mean over the rows."
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        sections = [
            _section(
                "Size and accuracy", f"Errors are on {rows}.", _overview(estimator, model, X, y)
            ),
            _section("The effect of each main column", others, _effects(estimator, model, X)),
        ]
    top = f"<title>{title}</title>\n<h1>{title}</h1>\n<dl>\n{listing}</dl>\n"
    page = "".join([_HEAD, top, *sections, "</html>\n"])
    if path is not None:
        with replacing(path) as stream:
            stream.write(page.encode())
    return page


def _overview(estimator: Any, model: Model, X: Any, y: Any) -> Iterator[_Plot]:
    if hasattr(estimator, "path_"):
        yield "Size against error", partial(PathDisplay.from_estimator, estimator)
    if y is not None or hasattr(estimator, "left_out_"):
        unseen = partial(LeftOutDisplay.from_estimator, estimator, X, y)
        intervals = partial(IntervalDisplay.from_estimator, estimator, X, y)
        if model.classes is not None:
            yield "Confusion", unseen
            yield "Calibration", partial(unseen, kind="calibration")
        for target, suffix in _targets(model) if model.classes is None else ():
            yield f"Predicted against actual{suffix}", partial(unseen, target=target)
            if model.intervals is not None:
                yield f"Intervals{suffix}", partial(intervals, target=target)
    if model.importances is not None and model.n_centers:
        yield "Column importances", partial(ImportanceDisplay.from_estimator, estimator)


def _effects(estimator: Any, model: Model, X: Any) -> Iterator[_Plot]:
    for target, suffix in _targets(model):
        for column, _ in by_importance(model)[:_MOST_EFFECTS]:
            caption = printable(column) if isinstance(column, str) else f"Column {column}"
            yield (
                caption + suffix,
                partial(EffectDisplay.from_estimator, estimator, column, X, target=target),
            )


def _targets(model: Model) -> list[tuple[int, str]]:
    names = model.targets[:_MOST_TARGETS]
    return [(at, f", for {printable(name)}" * (len(names) > 1)) for at, name in enumerate(names)]


def _section(heading: str, note: str, plots: Iterator[_Plot]) -> str:
    figures = "".join(_figure(*plot) for plot in plots)
    return figures and f"<h2>{heading}</h2>\n<p>{note}</p>\n<section>\n{figures}</section>\n"


def _figure(caption: str, draw: Callable[..., Any]) -> str:
    figure, drawn = Figure(figsize=(3.7, 2.8), layout="constrained"), io.StringIO()
    draw(ax=figure.subplots())
    figure.savefig(
        drawn, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    svg = drawn.getvalue()
    return (
        f"<figure><figcaption>{escape(caption)}</figcaption>\n{svg[svg.index('<svg') :]}</figure>\n"
    )
