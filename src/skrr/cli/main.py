"""Arguments and error messages. Each command imports what it needs late, to keep --help quick."""

import sys
from pathlib import Path

import click

from skrr import __version__

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The random seed."
)
_task_option = click.option(
    "--task",
    type=click.Choice(["auto", "classification", "regression"]),
    default="auto",
    help="Whether the target is classes or a quantity.",
)
_decimal_option = click.option(
    "--decimal",
    type=click.Choice([".", ","]),
    help="The decimal mark, for a table whose numbers could be read either way.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="skrr")
def cli() -> None:
    """Turn a table into the smallest kernel model that predicts it well."""


@cli.command()
@click.argument("table", type=_FILE)
@click.option(
    "-t",
    "--target",
    "targets",
    required=True,
    multiple=True,
    metavar="COLUMN",
    help="The column to predict. Repeat it for several.",
)
@click.option("-o", "--output", required=True, type=_NEW_FILE, help="The model file to write.")
@click.option("--max-centers", type=click.IntRange(min=0), help="The most centres to use.")
@click.option("--weight", metavar="COLUMN", help="A column of relative row weights.")
@click.option("--group", metavar="COLUMN", help="A column that says which rows belong together.")
@_task_option
@_seed_option
@_decimal_option
def fit(
    table: Path,
    targets: tuple[str, ...],
    output: Path,
    max_centers: int | None,
    weight: str | None,
    group: str | None,
    task: str,
    seed: int,
    decimal: str | None,
) -> None:
    """Fit a model to a CSV or Parquet TABLE."""
    _check_output(output, table)
    from skrr.cli.fit import Roles, fit_table
    from skrr.cli.summary import summary
    from skrr.files.model_file import save
    from skrr.files.tables import read_table

    roles = Roles(targets, weight, group)
    model, left_out, notes = fit_table(read_table(table, decimal), roles, task, max_centers, seed)
    save(model, output)
    click.echo(summary(model, left_out, notes))


@cli.command()
@click.argument("model", type=_FILE)
@click.argument("table", type=_FILE)
@click.option("-o", "--output", type=_NEW_FILE, help="Write to this file, not standard output.")
@click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="COVERAGE",
    help="Add bounds that hold this share of the targets, such as 0.9.",
)
@_decimal_option
def predict(
    model: Path, table: Path, output: Path | None, interval: float | None, decimal: str | None
) -> None:
    """Write a MODEL's predictions for the rows of a TABLE as CSV."""
    if output:
        _check_output(output, model, table)
    from skrr.cli.predict import predict_table
    from skrr.files.writing import write_csv
    from skrr.files.atomic import replacing
    from skrr.files.model_file import load
    from skrr.files.tables import read_table

    loaded = load(model)
    predictions = predict_table(loaded, read_table(table, decimal), interval)
    if output:
        with replacing(output) as stream:
            write_csv(predictions, stream)
    else:
        write_csv(predictions, sys.stdout.buffer)


@cli.command()
@click.argument("model", type=_FILE)
def show(model: Path) -> None:
    """Describe a MODEL: its size, its error and the columns that matter."""
    from skrr.cli.summary import importance_table, summary
    from skrr.files.model_file import load

    loaded = load(model)
    click.echo(summary(loaded))
    if loaded.used_columns and loaded.importances is not None:
        click.echo("\n" + importance_table(loaded))


@cli.command()
@click.argument("table", type=_FILE)
@click.option("-t", "--target", required=True, metavar="COLUMN", help="The column to explain.")
@click.option(
    "-k",
    "count",
    type=click.IntRange(min=1),
    help="How many columns to choose; by default, those that are significant.",
)
@click.option(
    "--method",
    type=click.Choice(["auto", "backward", "forward", "individual", "weights"]),
    default="auto",
    help="The search.",
)
@_task_option
@_seed_option
@_decimal_option
def select(
    table: Path,
    target: str,
    count: int | None,
    method: str,
    task: str,
    seed: int,
    decimal: str | None,
) -> None:
    """Rank the columns of a TABLE by how much they say about the target."""
    from skrr.cli.select import select_table
    from skrr.files.tables import read_table

    click.echo(select_table(read_table(table, decimal), target, count, method, task, seed))


@cli.command()
def demo() -> None:
    """Fit scikit-learn's diabetes data, beside a tuned SVR."""
    from skrr.cli.demo import run_demo

    click.echo(run_demo())


def _check_output(output: Path, *inputs: Path) -> None:
    """Refuse a bad destination before the work is done."""
    if not output.parent.is_dir():
        raise ValueError(f"cannot write {output}: there is no folder {output.parent}")
    if output.is_file() and any(output.samefile(source) for source in inputs):
        raise ValueError(f"{output} is an input of this command; choose another output file")


def main(arguments: list[str] | None = None) -> int:
    """Run the command and return its exit status. A user's mistake gets one line."""
    try:
        return cli.main(arguments, prog_name="skrr", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except click.Abort:
        return _fail("interrupted", 130)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except MemoryError:
        return _fail("there is not enough memory for this table", 1)
    except ValueError as error:
        return _fail(str(error), 1)


def _fail(message: str, status: int) -> int:
    click.echo("skrr: error: " + " ".join(message.splitlines()), err=True)
    return status
