"""Write a file so that it is either whole or as it was before."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

# Only a write fails in these ways, so a fault in reading the input is not laid on the output.
_WRITE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def naming(output: str | os.PathLike[str]) -> Iterator[None]:
    """Name the output in the error of a failed write, which the system leaves nameless."""
    try:
        yield
    except OSError as error:
        if error.errno in _WRITE_FAULTS and error.filename is None:
            error.filename = os.fspath(output)
        raise


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device can only be written to; renaming over it would destroy it.
        with naming(path), open(path, "wb") as stream:
            yield stream
        return
    destination = Path(os.path.realpath(path))
    draft = destination.with_name(f".skrr-{os.urandom(8).hex()}.tmp")
    try:
        with naming(path), open(draft, "xb") as stream:
            if destination.exists():
                shutil.copymode(destination, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, destination)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
