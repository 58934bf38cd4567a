"""The commands and their errors. Each imports what it needs late, to keep --help quick."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skrr import __version__
from skrr.cli import options
from skrr.cli.commands import exporting, fitting
from skrr.cli.output import note, say, write_table
from skrr.runtime.atomic import replacing

if TYPE_CHECKING:
    from skrr.data.files.sources import Source


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="skrr")
def cli() -> None:
    """Turn a table into the smallest kernel model that predicts it well.

    A TABLE is CSV or a relative, Parquet, Excel, ARFF or LIBSVM, a folder of such files, or -
    for standard input.
    """


cli.add_command(fitting.fit)
cli.add_command(fitting.recalibrate)
cli.add_command(exporting.export)


@cli.command()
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


@cli.command()
@options.model
@options.table
@options.renamed_targets
def score(model: Path, source: "Source", targets: tuple[str, ...]) -> None:
    """Measure a MODEL on a TABLE that has the target."""
    from skrr.cli.score import score_source
    from skrr.runtime.model_file import load

    say(score_source(load(model), source, targets))


@cli.command()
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


@cli.command()
@options.model
def show(model: Path) -> None:
    """Describe a MODEL: its size, its error and the columns that matter."""
    from skrr.reports.summary import importance_table, summary
    from skrr.runtime.model_file import load

    loaded = load(model)
    say(summary(loaded))
    if loaded.used_columns and loaded.importances is not None:
        say("\n" + importance_table(loaded))


@cli.command()
@options.model
@options.bounds
def sobol(model: Path, bounds: dict[str, tuple[str, str]]) -> None:
    """Share the variance of a MODEL's predictions among its columns."""
    from skrr.cli.sobol import sobol_table
    from skrr.runtime.model_file import load

    say(sobol_table(load(model), bounds))


@cli.command()
@options.table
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
@options.drop
@options.text
@options.task
@options.seed
@options.device
def select(
    source: "Source",
    target: str,
    count: int | None,
    method: str,
    seed: int,
    device: str,
    **roles: Any,
) -> None:
    """Rank the columns of a TABLE by how much they say about the target."""
    from skrr.cli.roles import Roles
    from skrr.cli.select import select_source

    say(select_source(source, Roles([target], **roles), count, method, seed, device))


@cli.command()
@options.table
@click.option("-t", "--target", required=True, metavar="COLUMN", help="The column of results.")
@click.option("--minimize", is_flag=True, help="Seek the least result, which is the default.")
@click.option("--maximize", is_flag=True, help="Seek the greatest result.")
@click.option("--explore", is_flag=True, help="Seek the runs that would teach a model most.")
@click.option("-n", "count", type=click.IntRange(min=1), default=1, help="How many runs.")
@options.bounds
@options.output
@options.drop
@options.text
@options.seed
def suggest(
    source: "Source",
    target: str,
    count: int,
    bounds: dict[str, tuple[str, str]],
    output: Path | None,
    seed: int,
    **given: Any,
) -> None:
    """Suggest the next runs of an experiment, from a TABLE of those so far, as CSV."""
    goals = [goal for goal in ("minimize", "maximize", "explore") if given.pop(goal)] or [
        "minimize"
    ]
    if len(goals) > 1:
        raise click.UsageError("give only one of --minimize, --maximize and --explore")
    options.check_outputs([output], source.path)
    from skrr.cli.roles import Roles
    from skrr.cli.suggest import suggest_source

    roles = Roles([target], "regression", **given)
    write_table([suggest_source(source, roles, bounds, count, goals[0], seed)], output)


@cli.command()
def demo() -> None:
    """Fit scikit-learn's diabetes data, beside a tuned SVR."""
    from skrr.cli.demo import run_demo

    say(run_demo())


def main(arguments: list[str] | None = None) -> int:
    """Run the command and return its exit status. A user's mistake gets one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as Python does for standard error
    try:
        with _unwinding_on_signals():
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
    except (ValueError, ModuleNotFoundError) as error:
        return _fail(str(error), 1)


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Exit by an exception when asked to end, so that unfinished files are removed."""
    with ExitStack() as stack:
        for each in signal.Signals:
            if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL:
                signal.signal(each, lambda number, frame: sys.exit(128 + number))
                stack.callback(signal.signal, each, signal.SIG_DFL)
        yield


def _fail(message: str, status: int) -> int:
    click.echo("skrr: error: " + " ".join(message.splitlines()), err=True)
    return status
