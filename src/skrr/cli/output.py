"""A command's outputs. A failure of standard output gets a message that names it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import click

from skrr.runtime.atomic import naming, replacing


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


def write_table(batches: Iterable[list[tuple[str, Any]]], path: Path | None) -> None:
    """Write batches of named columns as CSV, to a file or else to standard output."""
    from skrr.data.files.writing import write_csv

    if path is not None:
        with replacing(path) as stream:
            write_csv(batches, stream)
    else:
        with standard_output() as text:
            write_csv(batches, text.buffer)


def note(notes: Iterable[str]) -> None:
    for each in notes:
        click.echo(f"skrr: note: {each}", err=True)


def say(text: str) -> None:
    with standard_output() as stream:
        click.echo(text, stream)
