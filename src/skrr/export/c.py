"""A model as one C99 file, with no heap and no writable global, and a header for it."""

import re
import zlib
from dataclasses import dataclass
from string import Template
from typing import Any

from skrr.export.cgen.choice import choose
from skrr.export.cgen.extras import write_extras
from skrr.export.cgen.interface import comment, declarations, named_places
from skrr.export.cgen.program import macros
from skrr.export.cgen.trimmed import write_trimmed
from skrr.export.request import check_request

PRECISIONS = ("double", "float", "int")


@dataclass(frozen=True)
class CFiles:
    source: str
    header: str
    n_bytes: int  # of the constants that one prediction reads
    n_operations: int
    largest_gap: float


def to_c(
    model: Any, name: str = "model", *, precision: str = "double", interval: float | None = None
) -> str:
    """Return C source that predicts as the model does.

    The comment at its top lists the inputs and outputs, and the largest gap from Python. If the
    model was fitted with groups, `NAME_predictf_trimmed` (and likewise) also takes the `trims` that
    `skrr.recalibrate` finds for a unit.

    Parameters
    ----------
    model : a fitted skrr estimator, or a skrr.Model
    name : str
        The prefix of every name that the file defines.
    precision : "double", "float" or "int"
        "double" gives `void NAME_predict(const double *x, double *out)`. "float" adds
        `NAME_predictf`, which needs no double and no math library. "int" gives `NAME_predicti`
        instead, in fixed point.
    interval : float, optional
        A coverage, such as 0.9. Each target's bounds then follow the predictions in `out`.

    Returns
    -------
    str

    Raises
    ------
    ValueError
        If fixed point cannot follow the model closely enough. The message says why.

    Warns
    -----
    UserWarning
        If float cannot, so that the file computes in double.

    Examples
    --------
    >>> import skrr
    >>> model = skrr.SparseKernelRidge().fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 9])
    >>> "void line_predictf(" in skrr.to_c(model, "line", precision="float")
    True
    """
    return write_c(model, name, precision, interval).source


def to_c_header(
    model: Any, name: str = "model", *, precision: str = "double", interval: float | None = None
) -> str:
    """Return a header for the source that `to_c` gives with the same arguments.

    Beside the declarations, it names each input's position, each category and each class.

    Parameters
    ----------
    model, name, precision, interval
        As for `to_c`.

    Returns
    -------
    str

    Examples
    --------
    >>> import skrr
    >>> model = skrr.SparseKernelRidge().fit([[0], [1], [2], [3], [4]], [1, 3, 5, 7, 9])
    >>> "#define LINE_N_OUTPUTS 1" in skrr.to_c_header(model, "line")
    True
    """
    return write_c(model, name, precision, interval).header


def write_c(model: Any, name: str, precision: str, interval: float | None) -> CFiles:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)):
        raise ValueError(f"name must be a letter and then letters, digits or _, not {name!r}")
    request = check_request(model, precision, interval, PRECISIONS)
    choice = choose(request, precision)
    program, prefix = choice.core.program, name.upper()
    trimmed = write_trimmed(request, choice)
    code = "\n".join([*program.used(), *([trimmed.code] if trimmed else []), *write_extras(choice)])
    identifier = zlib.crc32(code.encode())
    code = Template(f"{macros(code)}\n{code}").substitute(p=name, P=prefix)
    about, declared = (
        comment(choice, name, trimmed),
        declarations(choice, name, identifier, trimmed),
    )
    includes = "#include <stdint.h>\n"
    math = "#include <math.h>\n" if choice.core.kind == "double" else ""
    return CFiles(
        source=f"{about}{math}{includes}\n{declared}\n{code}",
        header=f"{about}#ifndef {prefix}_SKRR_H\n#define {prefix}_SKRR_H\n\n{includes}\n"
        f"{named_places(request, name)}\n{declared}\n#endif\n",
        n_bytes=program.n_bytes,
        n_operations=program.n_operations,
        largest_gap=float(choice.gaps.max()),
    )
