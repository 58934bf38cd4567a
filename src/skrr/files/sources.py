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
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO
from urllib.parse import unquote

import pyarrow as pa

from skrr.files import formats
from skrr.files.delimited import CHUNK, decode, read_delimited
from skrr.files.tables import Conventions, Table

_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF = re.compile(rb"(\xef\xbb\xbf)?\s*(%.*\n\s*)*@relation\s", re.IGNORECASE)
_LIBSVM = re.compile(
    rb"(\xef\xbb\xbf)?\s*((#.*|[-+.\d]+\s*)\n\s*)*[-+.\deE]+[ \t]+(qid|\d+):[-+.\deE]+\s"
)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

Part = tuple[Path, range | None]  # a file, and which of its row groups if it is Parquet


@dataclass(frozen=True)
class Source:
    """A table that can be read any number of times. The options settle what a file leaves open."""

    path: Path  # "-" is standard input
    decimal: str | None = None
    dates: str | None = None
    header: bool | None = None
    sheet: str | None = None
    template: Table | None = None  # no rows, but the columns that every batch must have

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
                    if len(batch):
                        first = replace(batch, columns=[]) if first is None else first
                        yield batch.like(first)
            except UnicodeDecodeError as error:
                raise ValueError(f"{name}: its encoding changes part of the way down") from error
            except (
                ValueError,
                EOFError,
                OSError,
                csv.Error,
                zlib.error,
                pa.ArrowException,
            ) as error:
                raise ValueError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
        if first is None:
            raise ValueError(f"{self.name}: the table has no rows")

    def parts(self) -> list[Part]:
        """Divide the table into files, and Parquet files further, for workers to read."""
        parts: list[Part] = []
        for path in self._files():
            with path.open("rb") as file:
                is_parquet = file.peek(4).startswith(b"PAR1")
                parts += [
                    (path, own) for own in (formats.parquet_parts(file) if is_parquet else [None])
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
            Conventions(self.decimal, self.dates)
            if self.template is None
            else self.template.conventions
        )

    def _files(self) -> list[Path]:
        if str(self.path) == "-" or not self.path.is_dir():
            return [self.path]
        # Tools that write folders of tables mark their own files by a dot or an underscore.
        files = [
            path
            for path in self.path.rglob("*")
            if path.is_file()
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
                yield from formats.read_parquet(name, stream, groups)
            elif head.startswith(_SPREADSHEETS):
                yield from formats.read_spreadsheet(name, stream, self.header, self.sheet)
            elif _ARFF.match(head):
                yield from formats.read_arff(name, decode(stream).read())
            elif _LIBSVM.match(head + b"\n"):
                yield from formats.read_libsvm(name, decode(stream).read())
            else:
                yield from read_delimited(name, decode(stream), self.header)
