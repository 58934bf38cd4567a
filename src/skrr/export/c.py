"""A model as one C99 file, with no heap and no header but math.h."""

import json
import re
import textwrap
from collections.abc import Iterable
from string import Template
from typing import Any

import numpy as np

from skrr.export import c_parts
from skrr.export.request import Request, check_request, describe_column
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding
from skrr.runtime.kernels import MATERN_POLYNOMIALS

_WIDTH = 100


def to_c(
    model: Any, name: str = "model", *, precision: str = "double", interval: float | None = None
) -> str:
    """Return C source that defines `void NAME_predict(const double *x, double *out)`.

    Parameters
    ----------
    model : a fitted skrr estimator, or a skrr.Model
    name : str
        The prefix of every name that the file defines.
    precision : "double" or "float"
        The type in which the kernel is computed. Inputs and outputs are double either way.
    interval : float, optional
        A coverage, such as 0.9. Each target's bounds then follow the predictions in `out`.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)):
        raise ValueError(f"name must be a letter and then letters, digits or _, not {name!r}")
    request = check_request(model, precision, interval)
    source = _Source(request, name)
    return _comment(request, name, interval) + source.text()


def _comment(request: Request, name: str, interval: float | None) -> str:
    """Describe the inputs and outputs. This is the only place where the user's text appears."""
    model = request.model
    inputs = model.needed(interval is not None)
    lines = [
        f"A kernel model with {model.n_centers} centres, written by skrr. It computes in "
        f"{'float' if request.single else 'double'}.",
        "",
        f"    void {name}_predict(const double *x, double *out);",
        *([] if model.classes is None else [f"    int {name}_classify(const double *x);"]),
        "",
        "Inputs, in the table's own units. Pass NAN for a missing value, and -1 for a category",
        "that is not listed. Do not compile with -ffast-math, which ignores NAN.",
    ]
    for slot, (position, label) in enumerate(zip(inputs, model.labels(inputs), strict=True)):
        meaning, levels = describe_column(model, position)
        title = f"column {label}" if model.column_names is None else _quoted(label)
        lines.append(f"    x[{slot}]  {title}: {meaning}")
        lines += [f"        {code} = {_quoted(level)}" for code, level in enumerate(levels)]
    lines += ["", "Outputs."]
    lines += [f"    out[{at}]  {text}" for at, text in enumerate(_outputs(request, interval))]
    return "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in lines) + " */\n"


def _outputs(request: Request, interval: float | None) -> list[str]:
    model = request.model
    if model.classes is not None:
        return [f"the probability of {_quoted(label)}" for label in model.classes]
    targets = [_quoted(target) for target in model.targets]
    sides = () if request.multipliers is None else ("lower", "upper")
    bounds = [
        f"the {side} bound of {own}, at coverage {interval}" for own in targets for side in sides
    ]
    return targets + bounds


def _quoted(text: object) -> str:
    """Write text in ASCII, with nothing that could end a comment, open one, or form a trigraph."""
    return re.sub(
        r"(?<=/)\*|\*(?=/)|(?<=\?)\?", lambda m: f"\\u{ord(m[0]):04x}", json.dumps(str(text))
    )


class _Source:
    """Gathers the file's tables, and the templates in `c_parts` that the model needs."""

    def __init__(self, request: Request, name: str) -> None:
        self._request, self._name = request, name
        self._slots = request.model.needed(request.multipliers is not None)
        encodings = [request.model.encoding]
        if request.multipliers is not None:
            spread = request.model.require_intervals()
            encodings += [spread.space, spread.column_ramps]
        self._has_tables = any(each.tabled for each in encodings)
        self._tables: list[float] = []
        self._data: list[str] = []

    def text(self) -> str:
        request, model = self._request, self._request.model
        steps = self._kernel() if model.n_centers else c_parts.NO_CENTERS
        self._doubles("intercept", model.intercept)
        self._doubles("unit", request.units)
        self._doubles("low", model.output_low)
        self._doubles("high", model.output_high)
        helpers, ending = "", c_parts.VALUES
        if model.classes is not None:
            ending = c_parts.SOFTMAX
        elif request.multipliers is not None:
            helpers, ending = self._intervals(*request.multipliers), c_parts.VALUES_AND_BOUNDS
        encoder = ""
        if any("_coordinate " in data for data in self._data):
            encoder = c_parts.ENCODE.replace("$lookup", c_parts.LOOKUP if self._tables else "")
            self._data.insert(
                0, c_parts.COORDINATE.replace("$table", c_parts.TABLE if self._tables else "")
            )
            self._reals("tables", np.array(self._tables))
        parts = [
            c_parts.HEAD,
            *self._data,
            encoder,
            c_parts.OUTPUTS.replace("$steps", steps),
            helpers,
            ending,
        ]
        outputs = len(_outputs(request, None))
        return Template("\n".join(filter(None, parts))).substitute(
            p=self._name,
            P=self._name.upper(),
            real="float" if request.single else "double",
            f="f" if request.single else "",
            inputs=len(self._slots),
            outputs=outputs,
            sums=len(model.intercept),
            centers=model.n_centers,
            coordinates=len(model.encoding.source),
            classify=""
            if model.classes is None
            else f"int {self._name}_classify(const double *x);\n",
        )

    def _kernel(self) -> str:
        model = self._request.model
        self._encoding("encoding", model.encoding, self._slot_of(model.encoding))
        self._reals("centers", model.centers)
        self._reals("weights", model.weights / self._request.units)
        form, parameters = str(model.kernel.form), model.kernel.parameters
        term, value = c_parts.KERNELS[form]
        numbers = [self._real(parameter) for parameter in parameters]
        if form == "matern":
            numbers = [
                self._real(each)
                for each in (2 * parameters[0], *MATERN_POLYNOMIALS[parameters[0]][::-1], 0, 0)
            ]
        return c_parts.CENTERS.replace("$term", term).replace("$value", value.format(*numbers))

    def _intervals(self, ends: Floats, far: Floats) -> str:
        spread = self._request.model.require_intervals()
        self._doubles("ends", ends.ravel())
        self._doubles("far", far)
        self._reals("ramp_weights", spread.weights)
        steps, first = [], len(spread.column_ramps.source)
        if width := len(spread.space.source):
            self._encoding("space", spread.space, self._slot_of(spread.space))
            self._reals("anchors", spread.anchors)
            self._reals("radii", spread.radii)
            steps.append(
                Template(c_parts.DISTANCES).safe_substitute(width=width, count=len(spread.radii))
            )
        for name, ramps, values, slots, start in (
            ("column_ramps", spread.column_ramps, "x", self._slot_of(spread.column_ramps), 0),
            ("own_ramps", spread.own_ramps, "own", spread.own_ramps.source, first),
        ):
            if len(slots):
                self._encoding(name, ramps, slots)
                steps.append(
                    Template(c_parts.RAMPS).safe_substitute(
                        name=name, values=values, count=len(slots), start=start
                    )
                )
        return c_parts.BOUNDS.replace("$steps", "".join(steps))

    def _slot_of(self, encoding: Encoding) -> Indices:
        return np.searchsorted(self._slots, encoding.source)

    def _encoding(self, name: str, encoding: Encoding, slots: Indices) -> None:
        rows = []
        for at, table in enumerate(encoding.tables):
            warp, scale = encoding.warp[at], encoding.scale[at]
            fields = [
                repr(float(each[at])) for each in (encoding.low, encoding.high, encoding.origin)
            ]
            fields += [
                repr(float(warp if warp and scale else scale)),
                self._real(scale if warp else 0),
            ]
            fields += [self._real(encoding.missing[at]), str(slots[at])]
            if self._has_tables:
                fields += ["0", "0"] if table is None else [str(len(self._tables)), str(len(table))]
                self._tables += [] if table is None else table.tolist()
            rows.append(fields)
        self._data.append(_array("struct ${p}_coordinate", name, f"[{len(rows)}]", rows))

    def _real(self, value: float) -> str:
        if not self._request.single:
            return repr(float(value))
        # A constant that would round to 0 is an error under -Werror.
        return f"{np.float32(value if abs(value) > 1e-37 else 0)!s}f"

    def _reals(self, name: str, values: Floats) -> None:
        if values.size:
            shape = "".join(f"[{length}]" for length in values.shape)
            cells = np.vectorize(self._real, otypes=[object])(values).tolist()
            self._data.append(_array("$real", name, shape, cells))

    def _doubles(self, name: str, values: Floats) -> None:
        self._data.append(_array("double", name, f"[{len(values)}]", map(repr, values.tolist())))


def _array(kind: str, name: str, shape: str, cells: Iterable[Any]) -> str:
    def wrapped(text: str, hanging: str) -> str:
        return textwrap.fill(
            text, _WIDTH, initial_indent="    ", subsequent_indent=hanging, break_on_hyphens=False
        )

    cells, start = list(cells), f"static const {kind} ${{p}}_{name}{shape} = "
    if isinstance(cells[0], list):
        body = "\n".join(wrapped("{" + ", ".join(row) + "},", "     ") for row in cells)
    elif len(cells) == 1:
        return f"{start}{{{cells[0]}}};\n"
    else:
        body = wrapped(", ".join(cells) + ",", "    ")
    return f"{start}{{\n{body}\n}};\n"
