"""Read LIBSVM's format. The label is column 1, and the feature with index k is column k + 1."""

import io
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from skrr.data.files.tables import Table
from skrr.runtime.schema import MOST_CELLS, MOST_COLUMNS

ZEROTH = "0"  # the feature with index 0 takes the one number that is free, and comes last


def read_libsvm(name: str, text: str) -> Iterator[Table]:
    from sklearn.datasets import load_svmlight_file

    lines = text.splitlines()
    rows = np.array([at + 1 for at, line in enumerate(lines) if line.partition("#")[0].strip()])
    try:
        X, y = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        for row in (row for row in rows if re.fullmatch(r"\d+(,\d+)+", lines[row - 1].split()[0])):
            raise ValueError(
                f"row {row} has several labels, and skrr does not read multi-label LIBSVM; "
                "write a file for each label"
            ) from error
        pair = r"\s*\S+(\s+\w+:[-+.\w]+)*\s*(#.*)?"
        odd = next((f"row {row}: " for row in rows if not re.fullmatch(pair, lines[row - 1])), "")
        raise ValueError(f"{odd}this is not in LIBSVM's format ({error})") from error
    if X.shape[1] > MOST_COLUMNS or X.shape[0] * X.shape[1] > MOST_CELLS:
        raise ValueError(
            f"it has {X.shape[0]:,} rows of {X.shape[1]:,} columns, and the limits are "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells, zeros included"
        )
    features = X.toarray(order="F").T
    zeroth = [features[0]] if (X.indices == 0).any() else []
    names = [str(number) for number in range(1, len(features) + 1)] + [ZEROTH] * len(zeroth)
    columns = [pa.array(column) for column in (y, *features[1:], *zeroth)]
    yield Table.of(name, names, columns, rows, numbered=True, sparse=True)
