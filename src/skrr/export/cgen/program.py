"""A C file's constant tables and functions. Columns that are computed alike share one loop."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skrr.export.cgen.expression import (
    DTYPES,
    IDENTITIES,
    INDEX,
    INT,
    Expression,
    element,
    literal,
)

_WIDTH = 100
_UNROLLED = 4  # gcc unrolls loops this short, even when it is asked for small code
_HINTS = """\
/* Keep the compiler from unrolling a loop or calling memset, and from inlining a function. */
#ifdef __GNUC__
#define ${P}_ROLLED(j) __asm__("" : "+r"(j))
#define ${P}_APART __attribute__((noinline))
#else
#define ${P}_ROLLED(j) (void)0
#define ${P}_APART
#endif
"""
# Each type that a table may hold: its bytes, and how AVR reads it from flash.
_STORED = {
    "uint8_t": (1, "(int32_t)pgm_read_byte(&(a))"),
    "int8_t": (1, "(int32_t)(int8_t)pgm_read_byte(&(a))"),
    "int16_t": (2, "(int32_t)(int16_t)pgm_read_word(&(a))"),
    INT: (4, "(int32_t)pgm_read_dword(&(a))"),
    "float": (4, "pgm_read_float(&(a))"),
    "double": (8, "__extension__({ double d_; memcpy_P(&d_, &(a), sizeof d_); d_; })"),
}


class Program:
    """Definitions, in the order of their use. $p and $P stand for the prefix and its capitals."""

    def __init__(self) -> None:
        self.definitions: dict[str, int] = {}  # each with the bytes of its constants
        self.n_operations = 0
        self._names: Counter[str] = Counter()

    def name(self, stem: str) -> str:
        self._names[stem] += 1
        return stem + (str(self._names[stem]) if self._names[stem] > 1 else "")

    @property
    def n_bytes(self) -> int:
        return sum(self.definitions[text] for text in self.used())

    def used(self) -> list[str]:
        """Return the definitions, less those that the formula made and then had no use for."""
        kept, called = [], set[str]()
        for text in reversed(self.definitions):
            names = re.findall(r"\$\{p\}_\w+\b(?<!_row)", text)
            if not re.search("^static", text, re.MULTILINE) or names[0] in called:
                kept.append(text)
                called.update(names)
        return kept[::-1]

    def define(self, text: str, n_bytes: int = 0) -> None:
        self.definitions.setdefault(text, n_bytes)

    def function(self, signature: str, lines: list[str], n_bytes: int = 0) -> None:
        self.define("\n".join([signature, "{", *indented(lines), "}\n"]), n_bytes)

    def table(self, stem: str, values: Any, kind: str, stored: str | None = None) -> "Table":
        """Define an array of one or two axes. By default, of the narrowest type that will do."""
        table = Table(f"${{p}}_{self.name(stem)}", stored or stored_as(values, kind))
        shape = "".join(f"[{length}]" for length in values.shape)
        rows = [[literal(value, kind) for value in row] for row in np.atleast_2d(values)]
        text = _array(f"{table.stored} {table.name}{shape}", rows, values.ndim == 2)
        self.define(text, values.size * _STORED[table.stored][0])
        return table

    def records(self, stem: str, fields: dict[str, tuple[Any, str]]) -> dict[str, "Table"]:
        """Define an array of structures, given each field's values and type."""
        name = f"${{p}}_{self.name(stem)}"
        tables = {key: Table(name, stored_as(*own), f".{key}") for key, own in fields.items()}
        order = sorted(tables, key=lambda key: -_STORED[tables[key].stored][0])  # for no padding
        sizes = [_STORED[tables[key].stored][0] for key in order]
        cells = [[literal(value, fields[key][1]) for value in fields[key][0]] for key in order]
        members = " ".join(f"{tables[key].stored} {key};" for key in order)
        rows = [list(row) for row in zip(*cells, strict=True)]
        text = _array(f"struct {name}_row {{ {members} }} {name}[{len(rows)}]", rows, nested=True)
        self.define(text, len(rows) * (sum(sizes) + -sum(sizes) % sizes[0]))
        return tables


def _array(declaration: str, rows: list[list[str]], nested: bool) -> str:
    texts = [f"{{{', '.join(row)}}}," if nested else ", ".join(row) for row in rows]
    texts = [" ".join(texts)] if len(rows[0]) == 1 else texts
    body = "\n".join(_wrapped(text, "    ", "     "[: 4 + nested]) for text in texts)
    return f"static const {declaration} ${{P}}_FLASH = {{\n{body}\n}};\n"


class Table:
    def __init__(self, name: str, stored: str, member: str = "") -> None:
        self.name, self.stored, self._member = name, stored, member

    def read(self, *places: str) -> str:
        return read(self.stored, self.name + "".join(f"[{at}]" for at in places) + self._member)


def read(stored: str, place: str) -> str:
    return f"${{P}}_{stored.removesuffix('_t').upper()}({place})"


def stored_as(values: Any, kind: str) -> str:
    if kind not in (INT, INDEX):
        return kind
    if 0 <= np.min(values) <= np.max(values) < 256:
        return "uint8_t"
    bits = int(np.maximum(values, ~np.asarray(values)).max()).bit_length()
    return "int8_t" if bits < 8 else "int16_t" if bits < 16 else INT


def macros(code: str) -> str:
    """Define the macros that this code uses. AVR would copy plain tables into its RAM."""
    used = {read(stored, "a"): own for stored, (_, own) in _STORED.items()}
    used = {macro: own for macro, own in used.items() if macro[:-2] in code}
    lines = ["#ifdef __AVR__", "#include <avr/pgmspace.h>", "#define ${P}_FLASH PROGMEM"]
    lines += [f"#define {macro} ({own})" for macro, own in used.items()]
    lines += ["#else", "#define ${P}_FLASH", *(f"#define {macro} (a)" for macro in used), "#endif"]
    return ("\n".join(lines) + "\n") * bool(used) + _HINTS * bool(re.search("_ROLLED|_APART", code))


# An expression's form, type and operands, which are places in a list of such steps.
_Step = tuple[str, str, tuple[int, ...]]
# Given the text of each expression, the rows that share a loop, and the loop's index: statements.
_Body = Callable[[list[str], list[int], str], list[str]]


class Function:
    """The statements of one function."""

    def __init__(self, program: Program) -> None:
        self.program, self.lines = program, list[str]()
        self._n_bytes = 0  # of the constants among its statements
        self._stored: dict[Expression, Expression] = {}

    def finish(self, signature: str) -> None:
        unused = [] if re.search(r"\bx\b", "".join(self.lines)) else ["(void)x;"]
        self.program.function(signature, [*unused, *self.lines], self._n_bytes)

    def array(self, stem: str, kind: str, length: int) -> str:
        name = self.program.name(stem)
        self.lines.append(f"{kind} {name}[{length}];")
        return name

    def store(self, **arrays: Sequence[Expression]) -> list[str]:
        """Compute arrays of one length side by side, and return their names."""
        if len(arrays) == 1 and (name := self._holder(*arrays.values())):
            return [name]
        names = [self.array(stem, own[0].kind, len(own)) for stem, own in arrays.items()]
        self.assign(dict(zip(names, arrays.values(), strict=True)))
        return names

    def assign(self, arrays: dict[str, Sequence[Expression]], remember: bool = True) -> None:
        """Fill arrays. If `remember`, later statements read them and compute nothing again."""
        columns = list(zip(*arrays.values(), strict=True))
        # The place is one more constant, so that it too may come from a table.
        rows = [(element("", at, INDEX, 0), *own) for at, own in enumerate(columns)]
        self.each(
            rows,
            lambda texts, *_: [
                f"{name}{texts[0]} = {text};" for name, text in zip(arrays, texts[1:], strict=True)
            ],
        )
        for name, expressions in arrays.items() if remember else ():
            for at, own in enumerate(expressions):
                self._stored[own] = element(name, at, own.kind, own.values, own.low, own.high)

    def each(self, rows: Sequence[Sequence[Expression]], body: _Body) -> None:
        """Run statements on each row of expressions, with one loop for the rows of each form."""
        groups = defaultdict(list)
        for place, row in enumerate(rows):
            steps, roots, nodes = self._flatten(row)
            groups[steps, roots].append((place, nodes))
            self.program.n_operations += sum(node.cost for node in nodes)
        for (steps, roots), group in groups.items():
            members = [place for place, _ in group]
            lines, texts = self._write(
                steps, roots, self._constants(steps, [own for _, own in group])
            )
            lines += body(texts, members, "j" if len(members) > 1 else "0")
            # Two columns of integers are smaller unrolled, with their constants in the code.
            fewest = 3 if steps[-1][1] == INT else 2
            if fewest <= len(members) <= _UNROLLED and len(lines) > 1:
                lines.insert(0, "${P}_ROLLED(j);")
            self.lines += loop("j", len(members), lines) if len(members) > 1 else lines

    def _holder(self, expressions: Sequence[Expression]) -> str | None:
        """Return the array that already starts with these expressions, if there is one."""
        found = [self._stored.get(own, own) for own in expressions]
        name = re.fullmatch(r"(\w+)\[\{0\}\]", found[0].form)
        held = name and all(
            own.form == found[0].form and own.operands[0].values == at
            for at, own in enumerate(found)
        )
        return name[1] if name and held else None

    def _flatten(
        self, row: Sequence[Expression]
    ) -> tuple[tuple[_Step, ...], tuple[int, ...], list[Expression]]:
        steps, nodes, places = list[_Step](), list[Expression](), dict[Expression, int]()

        def visit(node: Expression) -> int:
            node = self._stored.get(node, node)
            if node not in places:
                steps.append((node.form, node.kind, tuple(map(visit, node.operands))))
                places[node] = len(nodes)
                nodes.append(node)
            return places[node]

        roots = tuple(map(visit, row))
        return tuple(steps), roots, nodes

    def _constants(self, steps: Sequence[_Step], nodes: list[list[Expression]]) -> dict[int, str]:
        """Write each constant of a loop: as itself, by the loop's index, or from a table."""
        texts, keys, fields = {}, {}, dict[str, tuple[Any, str]]()
        for at, kind in ((at, kind) for at, (form, kind, _) in enumerate(steps) if not form):
            values = np.array([own[at].values for own in nodes])
            if (values == values[0]).all():
                texts[at] = literal(values[0], kind)
                self._n_bytes += _literal_bytes(values[0], kind)
            elif kind == INDEX and (np.diff(values) == 1).all():
                texts[at] = f"(j + {values[0]})" if values[0] else "j"
            else:
                same = (key for key, (v, k) in fields.items() if k == kind and (v == values).all())
                keys[at] = next(same, f"c{len(fields)}")
                fields[keys[at]] = values, kind
        tables = self.program.records("columns", fields) if fields else {}
        return texts | {at: tables[key].read("j") for at, key in keys.items()}

    def _write(
        self, steps: Sequence[_Step], roots: Sequence[int], texts: dict[int, str]
    ) -> tuple[list[str], list[str]]:
        """Return statements that name what is used twice, and the text of each root."""
        uses, lines = Counter(roots), []
        for form, _, operands in steps:
            for number, at in enumerate(operands):
                uses[at] += form.count(f"{{{number}}}")
        for at, (form, kind, operands) in enumerate(steps):
            if form:
                own = [texts[each] for each in operands]
                idle = form in IDENTITIES and own[1:] == [
                    literal(v, kind) for v in IDENTITIES[form]
                ]
                texts[at] = own[0] if idle else _filled(form, own)
            if uses[at] > 1 and not re.fullmatch(r"[-+.\w]+", texts[at]):
                name = self.program.name("a")
                lines.append(f"const {kind} {name} = {_bare(texts[at])};")
                texts[at] = name
        return lines, [_bare(texts[at]) for at in roots]


def loop(index: str, count: int, lines: list[str]) -> list[str]:
    head = f"for (int {index} = 0; {index} < {count}; {index}++)"
    return [head, *indented(lines)] if len(lines) == 1 else [f"{head} {{", *indented(lines), "}"]


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _filled(form: str, operands: list[str]) -> str:
    text = re.sub(r"\{(\d)\}", lambda found: operands[int(found[1])], form)
    return text.replace("+ -", "- ").replace("- -", "+ ")


def _bare(text: str) -> str:
    """Drop parentheses that enclose the whole."""
    depths = np.cumsum([(letter == "(") - (letter == ")") for letter in text])
    return text[1:-1] if text[0] == "(" and depths[:-1].all() else text


def _literal_bytes(value: Any, kind: str) -> int:
    """Small whole numbers are part of an instruction."""
    return 0 if value % 1 == 0 and abs(value) < 256 else 8 if DTYPES[kind] is np.float64 else 4


def _wrapped(text: str, first: str, later: str) -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )
