"""The model file: gzipped JSON, described in docs/model-file.md."""

import gzip
import json
import os
import zlib
from typing import Any

from skrr.runtime.atomic import replacing
from skrr.runtime.document import VERSION, from_document, to_document
from skrr.runtime.migrations import migrate
from skrr.runtime.model import Model, model_of

LARGEST_TEXT = 2**28  # bytes of JSON
_OPENING = b'{"format":"skrr"'
_GZIP_MAGIC = b"\x1f\x8b"
_FAULTS = (ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError)


class ModelFileError(ValueError):
    """The file is damaged, is not a skrr model, or comes from a newer skrr.

    Examples
    --------
    >>> import pathlib, skrr
    >>> _ = pathlib.Path("notes.txt").write_text("no model")
    >>> skrr.load("notes.txt")
    Traceback (most recent call last):
    skrr.runtime.model_file.ModelFileError: notes.txt is not a skrr model file
    """


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a model in a file that later versions of skrr will read, as they may not a pickle.

    Parameters
    ----------
    model : fitted estimator or Model
    path : str or path
        An existing file is replaced whole, or not at all.

    Examples
    --------
    >>> import skrr
    >>> skrr.save(skrr.SparseKernelRidge().fit([[0], [1], [2]], [1, 3, 5]), "line.skrr")
    """
    content = to_bytes(model_of(model))
    with replacing(path) as stream:
        stream.write(content)


def to_bytes(model: Model) -> bytes:
    """Return the content of the model's file."""
    model.require_named_kernel("saved")
    document = to_document(model)
    text = json.dumps(document, separators=(",", ":"), default=_plain, allow_nan=False).encode()
    if len(text) > LARGEST_TEXT:
        raise ValueError(f"the model is larger than a model file may be, {LARGEST_TEXT:,} bytes")
    return gzip.compress(text, mtime=0)


def load(path: str | os.PathLike[str]) -> Model:
    """Load a model, with NumPy alone. The file holds only data, so nothing in it is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Model

    Raises
    ------
    ModelFileError
        If the file is damaged, is not a skrr model, or comes from a newer skrr.

    Examples
    --------
    >>> import skrr
    >>> skrr.save(skrr.SparseKernelRidge().fit([[0], [1], [2]], [1, 3, 5]), "line.skrr")
    >>> skrr.load("line.skrr").predict([[0.5], [1.5]]).shape
    (2,)
    """
    name = os.fspath(path)
    text = _read_text(name)
    try:
        document = json.loads(text)
        if (version := document["version"]) > VERSION:
            raise ModelFileError(
                f"{name} comes from a newer skrr (format {version}, and this one reads up to "
                f"{VERSION}); upgrade skrr to open it"
            )
        return from_document(migrate(document))
    except ModelFileError:
        raise
    except KeyError as error:
        raise ModelFileError(f"{name} is damaged: it lacks {error}") from error
    except _FAULTS as error:
        raise ModelFileError(f"{name} is damaged: {error}") from error


def _plain(array: Any) -> Any:
    return array.tolist()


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
