"""`skrr export`: the file's suffix chooses the format."""

import warnings
from pathlib import Path

import click

from skrr.export.c import to_c
from skrr.export.onnx_file import to_onnx
from skrr.runtime.atomic import replacing
from skrr.runtime.model import Model


def export_model(
    model: Model, output: Path, name: str, precision: str, interval: float | None
) -> None:
    suffix = output.suffix.lower()
    if suffix not in (".c", ".cpp", ".onnx"):
        raise ValueError(f"cannot tell the format of {output}; end its name with .c or .onnx")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if suffix == ".onnx":
            content = to_onnx(model, precision=precision, interval=interval).SerializeToString()
        else:
            content = to_c(model, name, precision=precision, interval=interval).encode()
    with replacing(output) as stream:
        stream.write(content)
    for warning in caught:
        click.echo(f"skrr: note: {warning.message}", err=True)
