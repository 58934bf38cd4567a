"""What the back ends for C share: a value is a list of columns, each one C expression."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from skrr.export.cgen.expression import Expression, constant, element
from skrr.export.cgen.program import Function, Program, loop
from skrr.export.probes import N_PROBES
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.ops import Ops


class Column(NamedTuple):
    """Stands for gain * raw + offset, so that a chain of constants costs nothing in the C."""

    raw: Expression
    gain: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Row:
    ops: "ColumnOps"
    columns: list[Column]
    __array_ufunc__ = None

    def __add__(self, other: Any) -> "Row":
        return self._pairs(other, self.ops.add, self.ops.shift)

    def __mul__(self, other: Any) -> "Row":
        return self._pairs(other, self.ops.multiply, self.ops.scale)

    def __sub__(self, other: Any) -> "Row":
        return self + other * -1.0

    def __matmul__(self, matrix: Floats) -> "Row":
        return Row(self.ops, self.ops.product(self.columns, matrix))

    def map(self, function: Callable[..., Column], *others: Any) -> "Row":
        """Call a function on each column, with its entry of each other row, array or number."""
        lists = [own.columns if isinstance(own, Row) else np.ravel(own) for own in (self, *others)]
        width = max(map(len, lists))
        columns = [function(*(own[at % len(own)] for own in lists)) for at in range(width)]
        return Row(self.ops, columns)

    def _pairs(self, other: Any, of_rows: Any, of_constants: Any) -> "Row":
        return self.map(of_rows if isinstance(other, Row) else of_constants, other)


class ColumnOps(Ops):
    kind: str

    def __init__(self) -> None:
        self.program = Program()
        self.function = Function(self.program)  # the one that is being written

    @abstractmethod
    def add(self, a: Column, b: Column) -> Column: ...

    @abstractmethod
    def multiply(self, a: Column, b: Column) -> Column: ...

    @abstractmethod
    def divide(self, a: Column, b: Column) -> Column:
        """Return a / b, where 0 <= a <= 1 <= b."""

    @abstractmethod
    def product(self, x: list[Column], matrix: Floats) -> list[Column]: ...

    @abstractmethod
    def in_units(self, x: Column, unit: float = 1.0) -> Expression:
        """Return x / unit."""

    @abstractmethod
    def comparable(self, x: list[Column]) -> list[Column]:
        """Return the same columns, with one positive gain and no offset."""

    def shift(self, x: Column, by: float) -> Column:
        return Column(x.raw, x.gain, x.offset + by)

    def scale(self, x: Column, by: float) -> Column:
        return Column(x.raw, x.gain * by, x.offset * by) if by else self.number(0.0)

    def number(self, value: float) -> Column:
        return Column(constant(0, self.kind), 0.0, value)

    def constant(self, values: Floats, like: Row) -> Row:
        return Row(self, [self.number(value) for value in values])

    def take(self, x: Row, columns: Indices) -> Row:
        return Row(self, [x.columns[at] for at in columns])

    def join(self, parts: Sequence[Row]) -> Row:
        return Row(self, [column for part in parts for column in part.columns])

    def put(self, x: Row, columns: Indices, part: Row) -> Row:
        new = dict(zip(columns.tolist(), part.columns, strict=True))
        return Row(self, [new.get(at, old) for at, old in enumerate(x.columns)])

    def least(self, x: Row) -> Row:
        columns, name = self.comparable(x.columns), self.function.array("least", self.kind, 1)
        raws = [column.raw for column in columns]
        self.function.assign({name: raws[:1]}, remember=False)
        self.function.each(
            [[raw] for raw in raws[1:]],
            lambda texts, *_: [
                f"const {self.kind} {(own := self.program.name('a'))} = {texts[0]};",
                f"{name}[0] = {own} < {name}[0] ? {own} : {name}[0];",
            ],
        )
        self.program.n_operations += len(raws)
        least = reduce(Expression.at_most, raws)
        found = element(name, 0, self.kind, least.values, least.low, least.high)
        return Row(self, [Column(found, columns[0].gain)])

    def softmax(self, x: Row) -> Row:
        odds = self.apply("exp", self.clip(x + self.least(x * -1.0), -np.inf, 0.0))
        odds = Row(self, self.comparable(odds.columns))
        self.function.store(odds=[column.raw for column in odds.columns])
        return odds.map(self.divide, odds @ np.ones((len(odds.columns), 1)))

    def sums(
        self,
        terms: list[Expression],
        weights: Any,
        product: str,
        totals: Any,
        bounds: Any = None,
    ) -> list[Expression]:
        """Write the loop that adds `product` of each weight {0} and term {1} to its output."""
        count = weights.shape[1]
        name = self.function.array("sums", self.kind, count)
        self.function.lines += loop(
            "t", count, [*["${P}_ROLLED(t);"] * (count > 1), f"{name}[t] = 0;"]
        )

        def accumulate(texts: list[str], members: list[int], index: str) -> list[str]:
            weight = self.program.table("weights", weights[members], self.kind).read(index, "t")
            term = self.program.name("term")
            added = product.replace("{0}", weight).replace("{1}", term)
            return [
                f"const {self.kind} {term} = {texts[0]};",
                *loop("t", count, [f"{name}[t] += {added};"]),
            ]

        self.function.each([[term] for term in terms], accumulate)
        self.program.n_operations += 2 * weights.size
        bounds = bounds or [()] * count
        return [element(name, t, self.kind, totals[:, t], *bounds[t]) for t in range(count)]

    def samples(self, expressions: Sequence[Expression]) -> Any:
        """Return the values on the probes, with a column for each expression."""
        return np.array([np.broadcast_to(own.values, N_PROBES) for own in expressions]).T

    def entries(self, codes: list[Expression], tables: list[Any], listed: str) -> list[Expression]:
        """Look codes up. `listed` tests that code {0} is whole, at least {1} and below {2}."""
        # Only what differs from the last entry is kept, which for an indicator is one number.
        differing = [np.flatnonzero(table != table[-1]) for table in tables]
        spans = [(int(own[0]), int(own[-1]) + 1) if len(own) else (0, 0) for own in differing]
        kept = [table[first:end] for table, (first, end) in zip(tables, spans, strict=True)]
        form, start, found = "", 0, []
        if any(map(len, kept)):
            stored = self.program.table("categories", np.concatenate(kept), self.kind)
            form = f"({listed} ? {stored.read('(int32_t){0} + {3}')} : {{4}})"
        for code, table, (first, end) in zip(codes, tables, spans, strict=True):
            inside = (code.values >= first) & (code.values < end) & (code.values % 1 == 0)
            values = table[np.where(inside, code.values, -1).astype(np.intp)]
            other, shift = code.like(table[-1]), constant(start - first, "int32_t")
            operands = code, code.like(first), code.like(end), shift, other
            entry = Expression(
                form, operands, self.kind, values, table.min().item(), table.max().item(), 3
            )
            found.append(entry if end else other)
            start += end - first
        return found
