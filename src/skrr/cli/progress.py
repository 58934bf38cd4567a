"""A progress bar on the terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from skrr.estimators.progress import STEPS


@contextmanager
def progress_bar(estimator: Any, label: str) -> Iterator[None]:
    """Show the progress of the estimator's fit, if standard error is a terminal."""
    bar: Any
    hidden = not (sys.stderr and sys.stderr.isatty())
    with click.progressbar(
        length=STEPS, label=label, show_eta=False, file=sys.stderr, hidden=hidden
    ) as bar:
        # scikit-learn's callbacks are experimental, and their protocol changes between releases.
        estimator._on_step = lambda: bar.update(1)
        try:
            yield
        finally:
            del estimator._on_step
