"""The arguments of `skrr export`."""

from pathlib import Path

import click

from skrr.cli import options


@click.command()
@options.model
@click.option("-o", "--output", required=True, type=options.NEW_FILE, help="FILE.c or FILE.onnx.")
@click.option("--header", type=options.NEW_FILE, help="Also write a header for the C: FILE.h.")
@click.option("--name", default="model", show_default=True, help="The prefix of the names in C.")
@click.option(
    "--precision",
    type=click.Choice(["double", "float", "int"]),
    default="double",
    show_default=True,
    help="The arithmetic. int is fixed point, for C alone.",
)
@options.interval
def export(
    model: Path,
    output: Path,
    header: Path | None,
    name: str,
    precision: str,
    interval: float | None,
) -> None:
    """Write a MODEL as one C file, or as ONNX."""
    options.check_outputs([output, header], model)
    from skrr.cli.export import export_model
    from skrr.runtime.model_file import load

    export_model(load(model), output, header, name, precision, interval)
