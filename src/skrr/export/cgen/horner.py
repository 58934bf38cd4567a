"""Horner's rule for a sparse polynomial in many variables, as tables that short loops run.

The polynomial is a sum of blocks. A block is a polynomial in the two commonest variables, times
some of the others. It has a row for each power of the outer variable, and a row is a polynomial in
the inner one. So a sensor's polynomial is one block, and runs as it would if written by hand.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skrr.export.cgen.expression import INDEX
from skrr.export.cgen.program import Program, indented, loop, read
from skrr.runtime.arrays import Floats, Indices

_Factors = tuple[int, ...]


@dataclass(frozen=True)
class Scheme:
    inner: int
    outer: int
    blocks: dict[_Factors, list[int]]  # the other factors of each, and the degrees of its rows
    terms: list[_Factors]  # in the order in which they are read: highest powers first
    coefficients: Floats  # (outputs, terms)

    @property
    def n_products(self) -> int:
        return sum(len(others) + sum(rows) + len(rows) - 1 for others, rows in self.blocks.items())

    def run(self, coefficients: Any, times: Callable[[Any, int], Any]) -> Any:
        """Do as the C does, where `times(v, at)` multiplies v by a variable."""
        total, remaining = 0, iter(coefficients)
        for others, degrees in self.blocks.items():
            v: Any = None
            for degree in degrees:
                row = next(remaining)
                for _ in range(degree):
                    row = times(row, self.inner) + next(remaining)
                v = row if v is None else times(v, self.outer) + row
            for at in others:
                v = times(v, at)
            total = total + v
        return total

    def write(self, program: Program, block: str, factor: str, value: str, out: str) -> list[str]:
        """Return statements that set `out`, given those for a block and for one more factor.

        In them, ROWS is the block's count of rows, DEGREE reads the next row's degree, and `at` is
        the factor. `value` is what the block comes to.
        """
        alone = list(self.blocks) == [()]
        shapes = [[len(rows), *rows, len(others), *others] for others, rows in self.blocks.items()]
        numbers = np.array(self.blocks[()]) if alone else np.concatenate(shapes)
        table = program.table("shape", numbers, INDEX)
        following = f"(int){read(table.stored, '*shape++')}"
        rows = str(len(numbers)) if alone else following
        lines = block.replace("ROWS", rows).replace("DEGREE", following).splitlines()
        start = f"const {table.stored} *shape = {table.name};"
        if alone:
            return [start, *lines, f"{out} = {value};"]
        factors = [f"const int at = {following};", *factor.splitlines()]
        lines += [f"for (int n = {following}; n > 0; n--) {{", *indented(factors), "}"]
        return [start, f"{out} = 0;", *loop("b", len(shapes), [*lines, f"{out} += {value};"])]


def make_scheme(factors: Indices, coefficients: Floats) -> Scheme:
    """Arrange a polynomial that is given as for `Ops.polynomial`."""
    uses = np.bincount(factors.ravel(), minlength=2)[1:]
    inner, outer = np.resize(np.argsort(-uses, kind="stable"), 2).tolist()
    cells: dict[_Factors, dict[tuple[int, int], Any]] = defaultdict(lambda: defaultdict(float))
    for column, own in zip((factors.T - 1).tolist(), coefficients, strict=True):
        others = tuple(at for at in column if at not in (-1, inner, outer))
        cells[others][column.count(outer) * (outer != inner), column.count(inner)] += own
    blocks, terms, values = dict[_Factors, list[int]](), [], []
    for others, block in cells.items():
        rows = range(max(block)[0], -1, -1)
        blocks[others] = [max((j for i, j in block if i == row), default=0) for row in rows]
        for row, degree in zip(rows, blocks[others], strict=True):
            for power in range(degree, -1, -1):
                terms.append(others + (outer,) * row + (inner,) * power)
                values.append(block.get((row, power), np.zeros(coefficients.shape[1])))
    return Scheme(inner, outer, blocks, terms, np.transpose(values))
