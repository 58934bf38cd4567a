"""What a C file and its header tell the caller: the comment, the macros and the declarations."""

import json
import re
import textwrap

from skrr.export.cgen.build import SUFFIXES, Units
from skrr.export.cgen.choice import Choice
from skrr.export.cgen.expression import INT
from skrr.export.cgen.extras import kinds_of
from skrr.export.cgen.trimmed import Trimmed, signature
from skrr.export.probes import N_PROBES
from skrr.export.request import Request, describe_column, holds_whole_numbers
from skrr.runtime.family import TRIM_SCALE

_WIDTH = 96
_LONGEST_NAME = 40  # of the part of a macro that the user's text gives


def comment(choice: Choice, name: str, trimmed: Trimmed | None) -> str:
    """Describe the inputs and outputs. Only here does the user's text appear as it is."""
    core, request = choice.core, choice.core.probes.request
    model, prefix = request.model, name.upper()
    gap = f"{prefix}_MISSING" if choice.kind == INT else "NAN"
    about = (
        f"A model with {model.n_terms} terms and {model.n_centers} centres, written by skrr. It "
        f"computes in {'fixed point' if core.kind == INT else core.kind}."
    )
    usage = f"Inputs. Pass {gap} for a missing value, and -1 for a category that is not listed. "
    if choice.kind == INT:
        usage += "No input can overflow. One far beyond the training range is held at an edge, "
        usage += "even where Python would continue the trend."
    else:
        usage += "Do not compile with -ffast-math, which ignores NAN."
    lines = [
        *textwrap.wrap(about, _WIDTH),
        "",
        *(f"    {own}" for own in _prototypes(choice, name, trimmed)),
    ]
    lines += ["", *textwrap.wrap(usage, _WIDTH)]
    if choice.kind == "float":
        lines += ["Offsets and scales apply to the float functions alone."] * _has_units(choice)
    for slot, (position, title) in enumerate(zip(request.columns, _titles(request), strict=True)):
        meaning, levels = describe_column(model, position)
        if choice.kind == INT and meaning == "number" and holds_whole_numbers(model, position):
            meaning = "whole number"
        lines.append(f"    x[{slot}]  {title}: {meaning}{_in_units(choice.inputs, slot)}")
        lines += [f"        {code} = {_quoted(level)}" for code, level in enumerate(levels)]
    lines += ["", f"Outputs, each with its largest gap from Python on {N_PROBES} made-up rows."]
    texts, gaps = _outputs(request), choice.gaps
    for place, at in enumerate(core.order):
        lines.append(
            f"    out[{place}]  {texts[at]}{_in_units(choice.outputs, at)}: {gaps[at]:.2g}"
        )
    if trimmed:
        scaled = f", times {prefix}_TRIM_SCALE" * (choice.kind == INT)
        text = (
            f"Trims: the {trimmed.n_trims} numbers that recalibrating finds for a unit{scaled}. "
            f"With them, out gets the predictions, within {trimmed.gaps.max():.2g} of Python."
        )
        lines += ["", *textwrap.wrap(text, _WIDTH)]
    return "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in lines) + " */\n"


def declarations(choice: Choice, name: str, identifier: int, trimmed: Trimmed | None) -> str:
    prefix, order = name.upper(), choice.core.order
    macros = {"MODEL_ID": f"{identifier:#010x}UL", "N_INPUTS": str(len(choice.inputs.scales))}
    macros["N_OUTPUTS"] = str(len(order))
    if trimmed:
        macros["N_TRIMS"] = str(trimmed.n_trims)
        macros |= {"TRIM_SCALE": str(TRIM_SCALE)} if choice.kind == INT else {}
    if choice.kind == INT:
        macros["MISSING"] = "(-2147483647L - 1)"
    if choice.kind == INT or _has_units(choice):
        outputs = Units(*(own[order] for own in choice.outputs))
        for side, units in (("INPUT", choice.inputs), ("OUTPUT", outputs)):
            for part, values in zip(("SCALE", "OFFSET"), units, strict=True):
                macros |= {f"{side}_{part}_{at}": _number(own) for at, own in enumerate(values)}
        if len(set(outputs.scales)) == 1:
            macros["OUTPUT_SCALE"] = _number(outputs.scales[0])
    lines = [f"#define {prefix}_{key} {value}" for key, value in macros.items()]
    lines += [
        "",
        "#ifdef __cplusplus",
        'extern "C" {',
        "#endif",
        *_prototypes(choice, name, trimmed),
    ]
    return "\n".join([*lines, "#ifdef __cplusplus", "}", "#endif", ""])


def named_places(request: Request, name: str) -> str:
    """Return a macro for each input's position, each category and each class."""
    model, macros = request.model, dict[str, int]()

    def define(stem: str, text: object, value: int) -> str:
        word = "_".join(re.findall("[A-Za-z0-9]+", str(text))).upper()[:_LONGEST_NAME].rstrip("_")
        macro = f"{stem}_{word or value}"
        while macro in macros:
            macro += f"_{value}"
        macros[macro] = value
        return macro

    labels = model.labels(request.columns)
    inputs = [define(f"{name.upper()}_X", label, slot) for slot, label in enumerate(labels)]
    for macro, position in zip(inputs, request.columns, strict=True):
        for code, level in enumerate(describe_column(model, position)[1]):
            define(macro, level, code)
    for place, label in enumerate([] if model.classes is None else model.classes):
        define(f"{name.upper()}_CLASS", label, place)
    return "".join(f"#define {macro} {value}\n" for macro, value in macros.items())


def _prototypes(choice: Choice, name: str, trimmed: Trimmed | None) -> list[str]:
    model, lines = choice.core.probes.request.model, []
    for kind in kinds_of(choice):
        lines.append(f"void {name}_predict{SUFFIXES[kind]}(const {kind} *x, {kind} *out);")
        if model.classes is not None:
            lines.append(f"int {name}_classify{SUFFIXES[kind]}(const {kind} *x);")
    if trimmed:
        lines.append(f"{signature(name, choice.kind)};")
    if model.ranges is not None:
        lines.append(f"int {name}_in_range{SUFFIXES[choice.kind]}(const {choice.kind} *x);")
    note = f"// with -D{name.upper()}_SELF_TEST: the number of wrong answers"
    return [*lines, f"int {name}_self_test(void); {note}"]


def _has_units(choice: Choice) -> bool:
    return any(
        (own.scales != 1).any() or own.offsets.any() for own in (choice.inputs, choice.outputs)
    )


def _in_units(units: Units, at: int) -> str:
    scale, offset = units.scales[at], units.offsets[at]
    return f", less {_number(offset)}" * bool(offset) + f", times {_number(scale)}" * bool(
        scale != 1
    )


def _number(value: float) -> str:
    """Whole numbers are integers, so that a caller's sums with them are exact on any processor."""
    text = str(int(value)) if value % 1 == 0 and abs(value) < 2**63 else repr(float(value))
    return f"({text})" if value < 0 else text


def _titles(request: Request) -> list[str]:
    labels, named = request.model.labels(request.columns), request.model.column_names is not None
    return [_quoted(label) if named else f"column {label}" for label in labels]


def _outputs(request: Request) -> list[str]:
    model = request.model
    if model.classes is not None:
        return [f"the probability of {_quoted(label)}" for label in model.classes]
    targets = [_quoted(target) for target in model.targets]
    sides = () if request.interval is None else ("lower", "upper")
    return targets + [
        f"the {side} bound of {own}, at coverage {request.interval}"
        for side in sides
        for own in targets
    ]


def _quoted(text: object) -> str:
    """Write text in ASCII, with nothing that could end a comment, open one, or form a trigraph."""
    return re.sub(
        r"(?<=/)\*|\*(?=/)|(?<=\?)\?", lambda m: f"\\u{ord(m[0]):04x}", json.dumps(str(text))
    )
