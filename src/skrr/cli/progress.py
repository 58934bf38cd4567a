"""A progress bar on the terminal, driven by an estimator's callbacks."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from skrr.estimators.progress import STEPS


class _BarCallback:
    """A scikit-learn callback that moves a click progress bar."""

    def __init__(self, bar: Any) -> None:
        self._bar = bar

    def on_fit_task_end(self, estimator: Any, context: Any) -> None:
        if context.parent is not None:
            self._bar.update(1)

    def _ignore(self, estimator: Any, context: Any) -> None:
        """The protocol asks for these hooks too."""

    setup = teardown = on_fit_task_begin = _ignore


@contextmanager
def progress_bar(estimator: Any, label: str) -> Iterator[None]:
    """Show the progress of the estimator's fit, if standard error is a terminal."""
    bar: Any
    hidden = not sys.stderr.isatty()
    with click.progressbar(
        length=STEPS, label=label, show_eta=False, file=sys.stderr, hidden=hidden
    ) as bar:
        estimator.set_callbacks(_BarCallback(bar))
        yield
