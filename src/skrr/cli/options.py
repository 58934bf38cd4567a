"""Arguments and options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from skrr.cli.arrow import start_arrow

Command = Callable[..., None]

NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
model = click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
output = click.option("-o", "--output", type=NEW_FILE, help="Write here, not to standard output.")
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The random seed.")
device = click.option("--device", default="cpu", help="cpu, or cuda for a GPU.")
task = click.option(
    "--task",
    type=click.Choice(["auto", "classification", "regression"]),
    default="auto",
    help="Whether the target is classes or a quantity.",
)
interval = click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="COVERAGE",
    help="Add bounds that hold this share of the targets, such as 0.9.",
)
bounds = click.option(
    "--bounds",
    nargs=3,
    multiple=True,
    metavar="COLUMN LOW HIGH",
    callback=lambda context, option, given: {column: (low, high) for column, low, high in given},
    help="A column's range, if not that of its table. Repeat it for several.",
)


def _periods(context: Any, option: Any, given: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(period) for name, period in (own.rsplit("=", 1) for own in given)}
    except ValueError as error:
        raise click.BadParameter("give a column and its period, such as angle=360") from error


periodic = click.option(
    "--periodic",
    multiple=True,
    metavar="COLUMN=PERIOD",
    callback=_periods,
    help="A column that wraps, such as angle=360. Repeat it for several.",
)


def columns(
    flag: str, name: str, text: str, *aliases: str, **settings: Any
) -> Callable[[Command], Command]:
    """An option that names a column, and may be repeated."""
    return click.option(
        *aliases, flag, name, multiple=True, metavar="COLUMN", help=text, **settings
    )


renamed_targets = columns(
    "--target", "targets", "The target, if it has another name than in training.", "-t"
)
drop = columns("--drop", "dropped", "A column to leave out. Repeat it for several.")


def text(command: Command) -> Command:
    """Give a command the options that overrule what a column seems to hold."""
    command = columns("--numeric", "numeric", "A column of numbers with leading zeros.")(command)
    return columns("--text", "text", "A column of categories that look like numbers.")(command)


def table(command: Command) -> Command:
    """Give a command a TABLE and the options for reading it, together as `source`."""

    @click.argument("table", type=click.Path(exists=True, allow_dash=True, path_type=Path))
    @click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if unclear.")
    @click.option(
        "--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order in dates, if unclear."
    )
    @click.option(
        "--header/--no-header", default=None, help="Whether there is a header, if unclear."
    )
    @click.option(
        "--skip", type=click.IntRange(min=0), help="The lines above the table, if unclear."
    )
    @click.option(
        "--keep", "kept", multiple=True, metavar="WORD", help="A value that looks like a gap: NA."
    )
    @click.option(
        "--first-index", type=click.IntRange(0, 1), help="Of LIBSVM's features, if unclear."
    )
    @click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several.")
    @wraps(command)
    def with_source(table: Path, **options: Any) -> None:
        start_arrow()
        from skrr.data.files.sources import Source

        names = ("decimal", "dates", "header", "skip", "sheet", "first_index", "kept")
        reading = {name: options.pop(name) for name in names}
        command(source=Source(table, **reading), **options)

    return with_source


def check_outputs(outputs: list[Path | None], *inputs: Path) -> None:
    """Refuse a bad destination before the work is done."""
    given = [output for output in outputs if output is not None]
    if len({output.resolve() for output in given}) < len(given):
        raise ValueError(f"{given[0]} is named for two outputs")
    for output in given:
        if not output.parent.is_dir():
            raise ValueError(f"cannot write {output}: there is no folder {output.parent}")
        for source in filter(Path.exists, inputs):
            inside = source.is_dir() and output.resolve().is_relative_to(source.resolve())
            if inside or (output.is_file() and output.samefile(source)):
                where = "in an input folder" if inside else "an input"
                raise ValueError(f"{output} is {where} of this command; choose another output file")
