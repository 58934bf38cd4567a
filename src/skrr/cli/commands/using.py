"""The arguments of the commands that apply or describe a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skrr.cli import options
from skrr.cli.output import note, say, write_table
from skrr.runtime.atomic import replacing

if TYPE_CHECKING:
    from skrr.data.files.sources import Source


@click.command()
@options.model
@options.table
@options.output
@options.interval
@click.option("--std", is_flag=True, help="Add each prediction's standard deviation.")
@click.option("--gradient", is_flag=True, help="Add its derivative by each column.")
@click.option("--explain", is_flag=True, help="Add each column's contribution to it.")
@click.option(
    "--background",
    type=click.Path(exists=True, path_type=Path),
    help="Explain by comparison with this table's rows.",
)
@options.columns("--id", "carried", "A column to copy to the output. Repeat it for several.")
def predict(model: Path, source: "Source", output: Path | None, **extras: Any) -> None:
    """Write a MODEL's predictions for the rows of a TABLE as CSV."""
    options.check_outputs([output], model, source.path, extras["background"] or model)
    from skrr.cli.predict import Extras, predict_source
    from skrr.runtime.model_file import load

    write_table(predict_source(load(model), source, Extras(**extras)), output)


@click.command()
@options.model
@options.table
@options.renamed_targets
def score(model: Path, source: "Source", targets: tuple[str, ...]) -> None:
    """Measure a MODEL on a TABLE that has the target."""
    from skrr.cli.score import score_source
    from skrr.runtime.model_file import load

    say(score_source(load(model), source, targets))


@click.command()
@options.model
@options.table
@click.option("-o", "--output", required=True, type=options.NEW_FILE, help="The page to write.")
@options.renamed_targets
def report(model: Path, source: "Source", output: Path, targets: tuple[str, ...]) -> None:
    """Write a page of HTML about a MODEL, on the rows of a TABLE."""
    options.check_outputs([output], model, source.path)
    from skrr.cli.report import report_source
    from skrr.runtime.model_file import load

    page, notes = report_source(load(model), source, targets)
    with replacing(output) as stream:
        stream.write(page.encode())
    note(notes)


@click.command()
@options.model
def show(model: Path) -> None:
    """Describe a MODEL: its size, its error and the columns that matter."""
    from skrr.reports.summary import importance_table, summary
    from skrr.runtime.model_file import load

    loaded = load(model)
    say(summary(loaded))
    if loaded.used_columns and loaded.importances is not None:
        say("\n" + importance_table(loaded))


@click.command()
@options.model
@options.bounds
def sobol(model: Path, bounds: dict[str, tuple[str, str]]) -> None:
    """Share the variance of a MODEL's predictions among its columns."""
    from skrr.cli.sobol import sobol_table
    from skrr.runtime.model_file import load

    say(sobol_table(load(model), bounds))
