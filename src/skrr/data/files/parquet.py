"""Read Parquet, with the types and the index that its writer recorded."""

import base64
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from skrr.data.files.tables import INDEX, Table, limit_width

_BATCH_CELLS, _PART_ROWS = 2**20, 500_000


def read_parquet(name: str, stream: BinaryIO, groups: range | None) -> Iterator[Table]:
    file = _open(stream)
    limit_width(file.metadata.num_columns)
    first = groups.start if groups else 0
    before = sum(file.metadata.row_group(at).num_rows for at in range(first))
    names, pandas = file.schema_arrow.names, file.schema_arrow.pandas_metadata or {}
    # An index that is a plain range is described there, and has no column.
    index = {own for own in pandas.get("index_columns", ()) if isinstance(own, str)}
    index |= {own for own in names if own.startswith(("__index_level_", "__null_dask_index__"))}
    categorical = _categorical(file, pandas)
    for batch in file.iter_batches(max(1000, _BATCH_CELLS // max(len(names), 1)), groups):
        columns = [
            column.dictionary_encode() if own in categorical else column
            for own, column in zip(names, batch.columns, strict=True)
        ]
        rows = before + 1 + np.arange(len(batch))
        yield Table.of(name, names, columns, rows, marked=dict.fromkeys(index, INDEX))
        before += len(batch)


def parquet_parts(stream: BinaryIO) -> list[range]:
    """Divide a file's row groups into runs that are each worth a task."""
    metadata = _open(stream).metadata
    count = metadata.num_row_groups
    step = max(1, _PART_ROWS * count // max(metadata.num_rows, 1))
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def _open(stream: BinaryIO) -> Any:
    import pyarrow.parquet

    # In nanoseconds, an INT96 time beyond the year 2262 wraps around.
    return pyarrow.parquet.ParquetFile(
        stream, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
    )


def _categorical(file: Any, pandas: dict[str, Any]) -> set[str]:
    """Arrow restores only categories of text, though its writers record the others too."""
    described = pandas.get("columns", ())
    names = {own.get("field_name") for own in described if own["pandas_type"] == "categorical"}
    if stored := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
        names |= {own.name for own in schema if pa.types.is_dictionary(own.type)}
    return names
