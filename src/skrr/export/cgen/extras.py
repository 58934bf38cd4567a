"""The functions beside the formula: the other interface, the range check and the self-test."""

import numpy as np

from skrr.export.cgen.build import SUFFIXES
from skrr.export.cgen.choice import Choice
from skrr.export.cgen.expression import INDEX, INT, literal, rounded
from skrr.export.cgen.program import Function, Program, loop

_SELF_TESTS = 4


def kinds_of(choice: Choice) -> list[str]:
    """Return the types for which the file has functions."""
    return ["float", "double"] if choice.kind == "float" else [choice.kind]


def write_extras(choice: Choice) -> list[str]:
    program = Program()
    if choice.kind == "float":
        _convert(program, choice)
    if choice.core.probes.request.model.ranges is not None:
        _in_range(program, choice)
    program.define("#ifdef ${P}_SELF_TEST")
    _self_test(program, choice)
    return [*program.definitions, "#endif\n"]


def _convert(program: Program, choice: Choice) -> None:
    """Write the double functions in terms of the float ones, or the other way round."""
    core = choice.core
    inner, outer = core.kind, "double" if core.kind == "float" else "float"

    def copy(
        to: str, given: str, kind: str, scales: list[float], offsets: list[float]
    ) -> list[str]:
        if set(scales) <= {1} and not any(offsets):
            return loop("j", len(scales), [f"{to}[j] = ({kind}){given}[j];"])
        form = "(float)(({} - {}) * {})" if kind == "float" else "(double){0} / {2} + {1}"
        return [
            f"{to}[{at}] = {form.format(f'{given}[{at}]', *(literal(v, 'double') for v in own))};"
            for at, own in enumerate(zip(offsets, scales, strict=True))
        ]

    count, call = len(choice.inputs.scales), f"{SUFFIXES[inner]}(inputs"
    start = [f"{inner} inputs[{count or 1}]{'' if count else ' = {0}'};"]
    start += copy("inputs", "x", inner, *(own.tolist() for own in choice.inputs))
    predict = Function(program)
    predict.lines += [*start, f"{inner} outputs[{len(core.order)}];"]
    predict.lines += [f"${{p}}_predict{call}, outputs);"]
    predict.lines += copy(
        "out", "outputs", outer, *(own[core.order].tolist() for own in choice.outputs)
    )
    predict.finish(f"void ${{p}}_predict{SUFFIXES[outer]}(const {outer} *x, {outer} *out)")
    if core.probes.request.model.classes is not None:
        classify = Function(program)
        classify.lines += [*start, f"return ${{p}}_classify{call});"]
        classify.finish(f"int ${{p}}_classify{SUFFIXES[outer]}(const {outer} *x)")


def _in_range(program: Program, choice: Choice) -> None:
    """The ends are rounded as inputs are, so that every training row is in range."""
    request, kind, function = choice.core.probes.request, choice.kind, Function(program)
    used, ranges = request.model.needed().tolist(), request.model.require_ranges()
    if used:
        slots = np.searchsorted(request.columns, used)
        ends = np.zeros((2, len(request.columns)))
        ends[:, slots] = np.transpose([ranges[position] for position in used])
        low, high = choice.inputs.encode(ends, kind)[:, slots]
        gaps = np.isin(used, request.model.schema.gaps).astype(np.int64)
        fields = {"low": (low, kind), "high": (high, kind), "slot": (slots, INDEX)}
        tables = program.records("ranges", fields | {"gaps": (gaps, INDEX)})
        own = {key: table.read("j") for key, table in tables.items()}
        is_gap = "v == ${P}_MISSING" if kind == INT else "v != v"
        check = [
            f"const {kind} v = x[{own['slot']}];",
            f"if ({is_gap} ? !{own['gaps']} : v < {own['low']} || v > {own['high']})",
            "    return 0;",
        ]
        function.lines += loop("j", len(used), check)
    function.lines.append("return 1;")
    function.finish(f"int ${{p}}_in_range{SUFFIXES[kind]}(const {kind} *x)")


def _self_test(program: Program, choice: Choice) -> None:
    """Compare with Python's answers, on a few probes with no gaps: C has no constant for NaN."""
    core, kind = choice.core, choice.core.kind
    rows = core.inputs.encode(core.probes.rows, kind)
    complete = np.flatnonzero(~np.isnan(core.probes.rows).any(axis=1))
    chosen = complete[:: max(1, len(complete) // _SELF_TESTS)][:_SELF_TESTS]
    answers = core.outputs.encode(core.probes.expected[chosen], kind)[:, core.order]
    slack = np.maximum(core.probes.allowed(), core.gaps) * core.outputs.scales + (kind == INT)
    inputs = program.table("test_inputs", np.c_[rows[chosen], answers[:, 0] * 0], kind)
    low, high = (
        program.table(f"test_{name}", rounded(answers + side * slack[core.order], kind), kind)
        for name, side in (("low", -1), ("high", 1))
    )
    width, count = rows.shape[1] + 1, len(core.order)
    test = [
        f"{kind} x[{width}], out[{count}];",
        *loop("j", width, [f"x[j] = {inputs.read('i', 'j')};"]),
        f"${{p}}_predict{SUFFIXES[kind]}(x, out);",
        f"for (int t = 0; t < {count}; t++)",
        f"    failures += !(out[t] >= {low.read('i', 't')} && out[t] <= {high.read('i', 't')});",
    ]
    function = Function(program)
    function.lines += ["int failures = 0;", *loop("i", len(chosen), test), "return failures;"]
    function.finish("int ${p}_self_test(void)")
