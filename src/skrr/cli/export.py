"""`skrr export`: the file's suffix chooses the format."""

import warnings
from contextlib import ExitStack
from pathlib import Path

import click

from skrr.cli.output import say
from skrr.export.c import write_c
from skrr.export.onnx_file import to_onnx
from skrr.runtime.atomic import replacing
from skrr.runtime.model import Model


def export_model(
    model: Model,
    output: Path,
    header: Path | None,
    name: str,
    precision: str,
    interval: float | None,
) -> None:
    suffix = output.suffix.lower()
    if suffix not in (".c", ".cpp", ".onnx"):
        raise ValueError(f"cannot tell the format of {output}; end its name with .c or .onnx")
    if suffix == ".onnx" and header is not None:
        raise ValueError("--header goes with C, and not with ONNX")
    contents, summary = {}, None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if suffix == ".onnx":
            exported = to_onnx(model, precision=precision, interval=interval)
            contents[output] = exported.SerializeToString()
        else:
            files = write_c(model, name, precision, interval)
            contents[output] = files.source.encode()
            contents |= {} if header is None else {header: files.header.encode()}
            summary = (
                f"Constants:    {files.n_bytes:,} bytes\n"
                f"Operations:   {files.n_operations:,} for one prediction\n"
                f"Largest gap:  {files.largest_gap:.2g} from Python"
            )
    with ExitStack() as drafts:  # so that a source never sits beside another model's header
        for path, content in contents.items():
            drafts.enter_context(replacing(path)).write(content)
    for warning in caught:
        click.echo(f"skrr: note: {warning.message}", err=True)
    if summary:
        say(summary)
