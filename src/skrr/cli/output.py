"""Standard output, whose failures get a message that names it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

import click

from skrr.runtime.atomic import naming


@contextmanager
def standard_output() -> Iterator[TextIO]:
    if sys.stdout is None:
        raise OSError("standard output is closed")
    try:
        with naming("standard output"):
            yield sys.stdout
    except OSError as error:
        if error.filename == "standard output":
            with suppress(OSError):
                sys.stdout.close()  # or Python would try the write again as it exits
        raise


def note(notes: Iterable[str]) -> None:
    for each in notes:
        click.echo(f"skrr: note: {each}", err=True)


def say(text: str) -> None:
    with standard_output() as stream:
        click.echo(text, stream)
