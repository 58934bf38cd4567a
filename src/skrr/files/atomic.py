"""Write a file so that it is either whole or as it was before."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` if the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device can only be written to; renaming over it would destroy it.
        with open(path, "wb") as stream:
            yield stream
        return
    destination = Path(os.path.realpath(path))
    draft = destination.with_name(f".skrr-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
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
