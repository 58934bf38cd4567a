"""The arguments of the commands that need no model: `select`, `suggest` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skrr.cli import options
from skrr.cli.output import say, write_table

if TYPE_CHECKING:
    from skrr.data.files.sources import Source


@click.command()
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


@click.command()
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


@click.command()
def demo() -> None:
    """Fit scikit-learn's diabetes data, beside a tuned SVR."""
    from skrr.cli.demo import run_demo

    say(run_demo())
