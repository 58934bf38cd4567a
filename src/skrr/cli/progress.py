"""A progress bar on the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

_STEPS = 20


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], bool]]:
    """Yield a function that shows the share of work done, if standard error is a terminal."""
    bar: Any
    hidden = not (sys.stderr and sys.stderr.isatty())
    with click.progressbar(
        length=_STEPS, label=label, show_eta=False, file=sys.stderr, hidden=hidden
    ) as bar:

        def proceed(share: float) -> bool:
            if (steps := min(int(share * _STEPS), _STEPS - 1) - bar.pos) > 0:
                bar.update(steps)
            return True

        yield proceed
        bar.update(_STEPS - bar.pos)
