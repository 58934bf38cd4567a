"""The arguments of `skrr fit` and `skrr recalibrate`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skrr.cli import options
from skrr.cli.output import say
from skrr.runtime.atomic import replacing

if TYPE_CHECKING:
    from skrr.data.files.sources import Source


@click.command()
@options.table
@options.columns(
    "--target", "targets", "The column to predict. Repeat it for several.", "-t", required=True
)
@click.option(
    "-o", "--output", required=True, type=options.NEW_FILE, help="The model file to write."
)
@click.option("--report", type=options.NEW_FILE, help="Also write a page of plots, as HTML.")
@click.option("--max-centers", type=click.IntRange(min=0), help="The most centres to use.")
@click.option("--max-bytes", type=click.IntRange(min=4), help="The most bytes of numbers to use.")
@click.option(
    "--max-error",
    type=click.FloatRange(0, min_open=True),
    help="Take the smallest model whose largest error is within this.",
)
@options.columns("--increasing", "increasing", "A column that predictions must rise with.")
@options.columns("--decreasing", "decreasing", "A column that predictions must fall with.")
@options.periodic
@click.option(
    "--class-weight", type=click.Choice(["balanced"]), help="Let all classes count alike."
)
@click.option("--weight", metavar="COLUMN", help="A column of relative row weights.")
@click.option("--group", metavar="COLUMN", help="A column that says which rows belong together.")
@options.drop
@options.text
@options.task
@options.seed
@options.device
@click.option("--scheduler", metavar="ADDRESS", help="A Dask cluster whose workers see the files.")
def fit(
    source: "Source",
    output: Path,
    report: Path | None,
    max_centers: int | None,
    max_bytes: int | None,
    max_error: float | None,
    increasing: tuple[str, ...],
    decreasing: tuple[str, ...],
    periodic: dict[str, float],
    class_weight: str | None,
    seed: int,
    device: str,
    scheduler: str | None,
    **roles: Any,
) -> None:
    """Fit a model to a TABLE."""
    options.check_outputs([output, report], source.path)
    from skrr.cli.fit import fit_source, report_of
    from skrr.cli.large import connected
    from skrr.cli.roles import Roles
    from skrr.reports.summary import path_table, summary
    from skrr.runtime.model_file import save
    from skrr.training.fitting import Settings

    asked = Settings(
        classes=False,
        max_centers=max_centers,
        max_bytes=max_bytes,
        max_error=max_error,
        monotonic_cst=[*((own, 1) for own in increasing), *((own, -1) for own in decreasing)],
        periodic=periodic,
        class_weight=class_weight,
        random_state=seed,
        device=device,
    )
    with connected(scheduler):
        outcome = fit_source(source, Roles(**roles), scheduler is not None, asked)
    model, path = outcome.fit.model, outcome.fit.path
    save(model, output)
    if report:
        page = report_of(outcome)
        with replacing(report) as stream:
            stream.write(page.encode())
    # The files are the result, so they do not depend on whether anyone reads the summary.
    if sys.stdout:
        say(summary(model, outcome.left_out, outcome.notes))
        if len(path) > 1:
            say("\n" + path_table(path, model))


@click.command()
@options.model
@options.table
@click.option("-o", "--output", type=options.NEW_FILE, help="Also write the unit's own model.")
@options.renamed_targets
def recalibrate(
    model: Path, source: "Source", output: Path | None, targets: tuple[str, ...]
) -> None:
    """Trim a MODEL for one new unit, from a TABLE of a few of its points."""
    options.check_outputs([output], model, source.path)
    from skrr.cli.recalibrate import recalibrate_source
    from skrr.runtime.model_file import load, save

    unit, summary = recalibrate_source(load(model), source, targets)
    if output:
        save(unit, output)
    if sys.stdout:
        say(summary)
