"""One number in C: its text, what it comes to on each probe row, and its bounds."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

INT, INDEX = "int32_t", "int"
LARGEST = 2**31 - 1
# Integers are followed in 64 bits, and their bounds show that they stay within 32.
DTYPES: dict[str, Any] = {"double": np.float64, "float": np.float32, INT: np.int64, INDEX: np.int64}
LINE = "(int32_t)((uint32_t){0} * (uint32_t){1} + (uint32_t){2})"
# Operations that do nothing when these constants follow their first operand.
IDENTITIES = {"({0} + {1})": [0], "({0} - {1})": [0], "({0} * {1})": [1], LINE: [1, 0]}


@dataclass(frozen=True, eq=False)
class Expression:
    """In `form`, {0} stands for the first operand and $p for the prefix. A constant has none.

    An integer's bounds hold in the C. A float's are those of exact arithmetic.
    """

    form: str
    operands: tuple["Expression", ...]
    kind: str
    values: Any
    low: Any = -np.inf
    high: Any = np.inf
    cost: int = 1  # arithmetic operations and comparisons

    def __post_init__(self) -> None:
        if self.kind == INT and not (self.low >= -LARGEST - 1 and self.high <= LARGEST):
            raise OverflowError("a number would not fit in 32 bits")

    @property
    def size(self) -> Any:
        return max(abs(self.low), abs(self.high))

    def like(self, value: Any) -> "Expression":
        return value if isinstance(value, Expression) else constant(value, self.kind)

    def __add__(self, other: Any) -> "Expression":
        return self._binary("+", operator.add, other)

    def __sub__(self, other: Any) -> "Expression":
        return self._binary("-", operator.sub, other)

    def __mul__(self, other: Any) -> "Expression":
        return self._binary("*", operator.mul, other)

    def __truediv__(self, other: Any) -> "Expression":
        """Integers must not be negative, since C and NumPy round those differently."""
        return self._binary("/", operator.floordiv if self.kind == INT else operator.truediv, other)

    def __rshift__(self, other: Any) -> "Expression":
        return self._binary(">>", operator.rshift, other)

    def __and__(self, mask: int) -> "Expression":
        return Expression("({0} & {1})", (self, self.like(mask)), INT, self.values & mask, 0, mask)

    def at_least(self, bound: Any) -> "Expression":
        return self._binary("<", np.maximum, bound, "({0} < {1} ? {1} : {0})")

    def at_most(self, bound: Any) -> "Expression":
        return self._binary(">", np.minimum, bound, "({0} > {1} ? {1} : {0})")

    def _binary(
        self, sign: str, function: Callable[..., Any], other: Any, form: str | None = None
    ) -> "Expression":
        other = self.like(other)
        # Each of these functions is at its extremes in a corner.
        ends = [function(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        ends = [int(end) for end in ends] if self.kind == INT else ends
        ends = ends if sign != "/" or other.low > 0 else [np.nan]
        ends = [-np.inf, np.inf] if any(end != end for end in ends) else ends
        form, values = form or f"({{0}} {sign} {{1}})", function(self.values, other.values)
        return Expression(form, (self, other), self.kind, values, min(ends), max(ends))


def constant(value: Any, kind: str) -> Expression:
    if kind in (INT, INDEX):
        value = round(float(value))
        return Expression("", (), kind, np.int64(value), value, value, cost=0)
    return Expression("", (), kind, rounded(value, kind)[()], value, value, cost=0)


def rounded(values: Any, kind: str) -> Any:
    """Return the numbers of a C type that are nearest to these."""
    if kind in (INT, INDEX):
        return np.rint(values).astype(np.int64)
    limits = np.finfo(DTYPES[kind])
    # A constant that would round to 0 or to infinity is an error under -Werror.
    values = np.where(np.abs(values) < limits.tiny, 0.0, values)
    return np.clip(values, -float(limits.max), float(limits.max)).astype(DTYPES[kind])


def element(
    array: str, place: int, kind: str, values: Any, low: Any = -np.inf, high: Any = np.inf
) -> Expression:
    return Expression(f"{array}[{{0}}]", (constant(place, INDEX),), kind, values, low, high, 0)


def literal(value: Any, kind: str) -> str:
    return f"{np.float32(value)!s}f" if kind == "float" else str(DTYPES[kind](value))
