"""The command's entry, which turns each of a user's mistakes into one line."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click

from skrr import __version__
from skrr.cli.commands import exploring, exporting, fitting, using


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="skrr")
def cli() -> None:
    """Turn a table into the smallest kernel model that predicts it well.

    A TABLE is CSV or a relative, Parquet, Excel, ARFF or LIBSVM, a folder of such files, or -
    for standard input.
    """


for command in (
    *(fitting.fit, fitting.recalibrate, exporting.export),
    *(using.predict, using.score, using.report, using.show, using.sobol),
    *(exploring.select, exploring.suggest, exploring.demo),
):
    cli.add_command(command)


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
