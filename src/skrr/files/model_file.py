"""The model file: gzipped JSON, described in docs/model-file.md."""

import gzip
import json
import operator
import os
import zlib
from dataclasses import fields, replace
from typing import Any

import numpy as np

from skrr.files.atomic import replacing
from skrr.model.arrays import Floats, Indices
from skrr.model.dates import ORDERS
from skrr.model.encoding import NUMBER_FIELDS, Encoding
from skrr.model.kernels import NAMED_KERNELS, Kernel
from skrr.model.record import Model, model_of
from skrr.model.schema import Schema
from skrr.model.spread import LEVELS, Spread

VERSION = 2
LARGEST_TEXT = 2**28  # bytes of JSON
_OPENING = b'{"format":"skrr"'
_GZIP_MAGIC = b"\x1f\x8b"


class ModelFileError(ValueError):
    """The file is damaged, is not a skrr model, or comes from a newer skrr."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a fitted estimator or a `Model`. An existing file is replaced whole, or not at all."""
    content = to_bytes(model_of(model))
    with replacing(path) as stream:
        stream.write(content)


def to_bytes(model: Model) -> bytes:
    """Return the content of the model's file."""
    model.require_named_kernel("saved")
    name = str(model.kernel.form)
    kernel = {
        "name": name,
        **dict(zip(NAMED_KERNELS[name][1], model.kernel.parameters, strict=True)),
    }
    document = {"format": "skrr", "version": VERSION, **_plain(model), "kernel": kernel}
    if model.classes is not None:
        document["classes"] = _plain_labels(model.classes)
    text = json.dumps(document, separators=(",", ":"), default=_plain, allow_nan=False).encode()
    if len(text) > LARGEST_TEXT:
        raise ValueError(f"the model is larger than a model file may be, {LARGEST_TEXT:,} bytes")
    return gzip.compress(text, mtime=0)


def load(path: str | os.PathLike[str]) -> Model:
    """Load a model. The file holds only data, so loading runs nothing from it."""
    name = os.fspath(path)
    text = _read_text(name)
    try:
        document = json.loads(text)
        if (version := document["version"]) > VERSION:
            raise ModelFileError(
                f"{name} comes from a newer skrr (format {version}, and this one reads up to "
                f"{VERSION}); upgrade skrr to open it"
            )
        return _model(_from_format_1(document) if version == 1 else document)
    except ModelFileError:
        raise
    except KeyError as error:
        raise ModelFileError(f"{name} is damaged: it lacks {error}") from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{name} is damaged: {error}") from error


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    dates = [[position, None] for position in document["schema"]["dates"]]
    document["schema"] |= {"dates": dates, "gaps": [], "decimal": None}
    return document


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Schema):
        return {
            "categories": list(value.categories.items()),
            "dates": list(value.dates.items()),
            "gaps": value.gaps,
            "decimal": value.decimal,
            "identifiers": value.identifiers,
        }
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _plain_labels(classes: Any) -> list[Any]:
    """JSON has numbers, booleans and text, so any other label is written as text."""
    if classes.dtype.kind in "fiub":
        return list(classes.tolist())
    return [label.decode() if isinstance(label, bytes) else str(label) for label in classes]


def _read_text(name: str) -> bytes:
    with open(name, "rb") as stream:
        if not (start := stream.peek(2)):
            raise ModelFileError(f"{name} is empty, so it is damaged or not a skrr model")
        if not start.startswith(_GZIP_MAGIC):
            raise ModelFileError(f"{name} is not a skrr model file")
        text = bytearray()
        try:
            # Reading to the end lets the checksum tell a damaged model from another gzip file.
            with gzip.open(stream) as unzipped:
                while len(text) <= LARGEST_TEXT and (piece := unzipped.read(2**20)):
                    text += piece
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ModelFileError(f"{name} is damaged: {error}") from error
    if not text.startswith(_OPENING):
        raise ModelFileError(f"{name} is not a skrr model file")
    if len(text) > LARGEST_TEXT:
        raise ModelFileError(f"{name} holds more than the limit of {LARGEST_TEXT:,} bytes")
    return bytes(text)


def _model(document: dict[str, Any]) -> Model:
    """Build the model, checking all that predicting relies on."""
    n_outputs, n_columns = len(document["intercept"]), operator.index(document["n_columns"])
    encoding, n_centers = _encoding(document["encoding"], n_columns), len(document["centers"])
    if not n_outputs:
        raise ValueError("'intercept' is empty")
    model = Model(
        encoding=encoding,
        centers=_numbers(document, "centers", n_centers, len(encoding.source)),
        weights=_numbers(document, "weights", n_centers, n_outputs),
        intercept=_numbers(document, "intercept", n_outputs),
        output_low=_numbers(document, "output_low", n_outputs),
        output_high=_numbers(document, "output_high", n_outputs),
        n_rows=int(document["n_rows"]),
        n_columns=n_columns,
        kernel=Kernel.named(document["kernel"]["name"], document["kernel"]),
        schema=_schema(document["schema"], n_columns),
        numbered_width=None
        if (width := document["numbered_width"]) is None
        else operator.index(width),
        importances=None
        if document["importances"] is None
        else _numbers(document, "importances", n_columns),
        flat_output=bool(document["flat_output"]),
        column_names=_names(document, "column_names", n_columns),
    )
    return (_regression if document["classes"] is None else _classifier)(model, document)


def _regression(model: Model, document: dict[str, Any]) -> Model:
    n_targets, stored = len(model.intercept), document["spread"]
    if model.flat_output and n_targets > 1:
        raise ValueError("'intercept' has the wrong size")
    return replace(
        model,
        target_names=_names(document, "target_names", n_targets),
        estimated_rmse=_numbers(document, "estimated_rmse", n_targets),
        spread=None if stored is None else _spread(stored, model.n_columns, n_targets),
    )


def _classifier(model: Model, document: dict[str, Any]) -> Model:
    classes = np.array(document["classes"])
    n_outputs = 1 if classes.size == 2 else classes.size
    if classes.ndim != 1 or classes.dtype == object or n_outputs != len(model.intercept):
        raise ValueError("'classes' is not a list with a label for each output")
    return replace(
        model,
        target_names=_names(document, "target_names", 1),
        classes=classes,
        estimated_error=float(document["estimated_error"]),
        estimated_log_loss=float(document["estimated_log_loss"]),
    )


def _spread(stored: dict[str, Any], n_columns: int, n_targets: int) -> Spread:
    space, by_columns = (_encoding(stored[key], n_columns) for key in ("space", "column_ramps"))
    own, n_anchors = _encoding(stored["own_ramps"], n_targets + 1), max(len(stored["radii"]), 1)
    return Spread(
        space=space,
        anchors=_numbers(stored, "anchors", n_anchors, len(space.source)),
        radii=_numbers(stored, "radii", n_anchors),
        column_ramps=by_columns,
        own_ramps=own,
        weights=_numbers(stored, "weights", len(by_columns.source) + len(own.source), n_targets),
        quantiles=_numbers(stored, "quantiles", len(LEVELS), n_targets),
        far_error=_numbers(stored, "far_error", n_targets),
    )


def _schema(stored: dict[str, Any], n_columns: int) -> Schema:
    categories = {position: tuple(levels) for position, levels in stored["categories"]}
    dates, decimal = dict(stored["dates"]), stored["decimal"]
    _positions([*categories, *dates, *stored["identifiers"], *stored["gaps"]], n_columns)
    if decimal not in (None, ".", ",") or not set(dates.values()) <= {None, *ORDERS}:
        raise ValueError("it has an unknown decimal mark or order of dates")
    if not all(isinstance(level, str) for levels in categories.values() for level in levels):
        raise ValueError("a category is not text")
    return Schema(categories, dates, tuple(stored["identifiers"]), tuple(stored["gaps"]), decimal)


def _positions(stored: list[Any], n_columns: int) -> Indices:
    if not all(type(position) is int and 0 <= position < n_columns for position in stored):
        raise ValueError("it names a column that the model does not have")
    return np.array(stored, dtype=np.intp)


def _encoding(stored: dict[str, Any], n_columns: int) -> Encoding:
    source = _positions(stored["source"], n_columns)
    tables = tuple(
        None if table is None else _numbers({"tables": table}, "tables", max(len(table), 1))
        for _, table in zip(source, stored["tables"], strict=True)
    )
    numbers = {name: _numbers(stored, name, len(source)) for name in NUMBER_FIELDS}
    encoding = Encoding(source=source, tables=tables, **numbers)
    with np.errstate(all="ignore"):
        if not np.isfinite(encoding.encode(np.array([encoding.low, encoding.high]))).all():
            raise ValueError("an encoding is not finite over its own range")
    return encoding


def _numbers(document: dict[str, Any], key: str, *shape: int) -> Floats:
    values = np.array(document[key], dtype=np.float64)
    if values.shape != (shape if shape[0] else (0,)) or not np.isfinite(values).all():
        raise ValueError(f"{key!r} has the wrong size or a value that is not finite")
    return values.reshape(shape)


def _names(document: dict[str, Any], key: str, count: int) -> tuple[str, ...] | None:
    if (names := document[key]) is None:
        return None
    if len(names) != count or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{key!r} is not a list of {count} names")
    return tuple(names)
