"""Where a table comes from: a file in any format, a folder of them, or standard input."""

import csv
import gzip
import io
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO
from urllib.parse import unquote

import pyarrow as pa

from skrr.data.files import parquet
from skrr.data.files.arff import read_arff
from skrr.data.files.delimited import CHUNK, decode, read_delimited
from skrr.data.files.libsvm import read_libsvm
from skrr.data.files.spreadsheet import read_spreadsheet
from skrr.data.files.tables import Conventions, Table
from skrr.runtime.inputs import listed

_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(rb"(\xef\xbb\xbf)?\s*(%.*\n\s*)*@relation\s", re.IGNORECASE)
_LIBSVM = re.compile(
    rb"(\xef\xbb\xbf)?\s*((#.*|[-+.,\d]+\s*)\n\s*)*[-+.,\deE]*[ \t]+(qid|\d+):[-+.\deE]+\s"
)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_FAULTS = (ValueError, EOFError, OSError, csv.Error, zlib.error, pa.ArrowException)

Part = tuple[Path, range | None]  # a file, and which of its row groups if it is Parquet


@dataclass(frozen=True)
class Source:
    """A table that can be read any number of times. The options settle what a file leaves open."""

    path: Path  # "-" is standard input
    decimal: str | None = None
    dates: str | None = None
    header: bool | None = None
    skip: int | None = None
    sheet: str | None = None
    first_index: int | None = None
    kept: tuple[str, ...] = ()
    template: Table | None = None  # no rows, but the columns that every batch must have
    _passed: dict[str, set[int]] = field(default_factory=dict, init=False, repr=False)

    @property
    def name(self) -> str:
        return "standard input" if str(self.path) == "-" else str(self.path)

    def batches(self, part: Part | None = None) -> Iterator[Table]:
        """Yield the rows that are not empty, a few megabytes at a time, with the same columns."""
        first = self.template
        for path, groups in [part] if part else ((path, None) for path in self._files()):
            name = self.name if path == self.path else str(path)
            try:
                for batch in self._read_file(name, path, groups):
                    batch = replace(
                        self._with_partitions(batch, path), conventions=self._conventions
                    )
                    self._passed.setdefault(name, set()).update(batch.passed)
                    if len(batch):
                        first = replace(batch, columns=[]) if first is None else first
                        yield batch.like(first)
            except UnicodeDecodeError as error:
                raise ValueError(f"{name}: its encoding changes part of the way down") from error
            except _FAULTS as error:
                raise ValueError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
        if first is None:
            raise ValueError(f"{self.name}: the table has no rows")

    def notes(self) -> list[str]:
        """Say which lines and files the reading so far has passed over."""
        notes = [
            f"line{'s' * (len(lines) > 1)} {_spans(lines)}" + f" of {name}" * (name != self.name)
            for name, lines in self._passed.items()
            if lines
        ]
        notes += [f"the empty file {path}" for path in self._files(empty=True)]
        return [f"passed over {listed(notes)}"] if notes else []

    def parts(self) -> list[Part]:
        """Divide the table into files, and Parquet files further, for workers to read."""
        parts: list[Part] = []
        for path in self._files():
            with path.open("rb") as file:
                is_parquet = file.peek(4).startswith(b"PAR1")
                parts += [
                    (path, own) for own in (parquet.parquet_parts(file) if is_parquet else [None])
                ]
        return parts

    def settled(self, like: Table) -> "Source":
        """Return a source for other processes, whose every part is read as this table was."""
        if str(self.path) == "-" or not (self.path.is_file() or self.path.is_dir()):
            raise ValueError(f"a cluster's workers cannot read {self.name}; give them files")
        template = replace(like, columns=[], origins=like.origins[:0].copy())
        return replace(self, path=self.path.resolve(), header=not like.numbered, template=template)

    @cached_property
    def _conventions(self) -> Conventions:
        return (
            Conventions(self.decimal, self.dates, self.first_index, frozenset(self.kept))
            if self.template is None
            else self.template.conventions
        )

    def _files(self, empty: bool = False) -> list[Path]:
        """Return the files to read, or else those of a folder that hold nothing."""
        if str(self.path) == "-" or not self.path.is_dir():
            return [] if empty else [self.path]
        # Tools that write folders of tables mark their own files by a dot or an underscore.
        files = [
            path
            for path in self.path.rglob("*")
            if path.is_file()
            and empty == (not path.stat().st_size)
            and not any(part[0] in "._" for part in path.relative_to(self.path).parts)
        ]
        return sorted(files, key=lambda path: re.sub(r"\d+", lambda m: m[0].zfill(20), str(path)))

    def _with_partitions(self, batch: Table, path: Path) -> Table:
        """Add a column for each folder on the way that is named KEY=VALUE."""
        folders = path.relative_to(self.path).parts[:-1]
        for key, _, value in (unquote(each).partition("=") for each in folders if "=" in each):
            if key not in batch.names:
                column = pa.repeat("" if value == _HIVE_NULL else value, len(batch))
                batch = replace(batch, names=[*batch.names, key], columns=[*batch.columns, column])
        return batch

    @cached_property
    def _spooled(self) -> BinaryIO:
        """A copy of a pipe, which itself could be read only once."""
        copy = TemporaryFile()  # noqa: SIM115 (it lives as long as the source)
        with ExitStack() as stack:
            piped = str(self.path) == "-"
            shutil.copyfileobj(
                sys.stdin.buffer if piped else stack.enter_context(self.path.open("rb")), copy
            )
        copy.flush()
        return copy

    def _read_file(self, name: str, path: Path, groups: range | None) -> Iterator[Table]:
        seekable = str(path) != "-" and path.is_file()
        with open(
            path if seekable else self._spooled.fileno(), "rb", CHUNK, closefd=seekable
        ) as file:
            file.seek(0)
            stream: Any = file
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = io.BufferedReader(gzip.open(file), CHUNK)  # noqa: SIM115 (closed with file)
            head = stream.peek(CHUNK)[: 2**16]
            if head.startswith(b"PAR1"):
                yield from parquet.read_parquet(name, stream, groups)
            elif head.startswith(_SPREADSHEETS):
                yield from read_spreadsheet(name, stream, self.header, self.skip, self.sheet)
            elif _ARFF.match(head):
                yield from read_arff(name, decode(stream).read())
            elif _LIBSVM.match(head + b"\n"):
                yield from read_libsvm(name, decode(stream).read())
            else:
                yield from read_delimited(name, decode(stream), self.header, self.skip)


def _spans(lines: set[int]) -> str:
    starts, ends = (sorted(at for at in lines if at + step not in lines) for step in (-1, 1))
    spans = zip(starts, ends, strict=True)
    return ", ".join(f"{a} to {b}" if a < b else str(a) for a, b in spans)
