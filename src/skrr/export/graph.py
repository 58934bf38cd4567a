"""Write ONNX nodes as arithmetic."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skrr.export.request import power_of_two

_TYPES = {"float32": 1, "int64": 7, "float64": 11}  # as ONNX numbers them


@dataclass
class Graph:
    prefix: str
    nodes: list[tuple[str, list[str], str, dict[str, Any]]] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)

    def constant(self, values: Any, dtype: Any) -> "Value":
        name = f"{self.prefix}constant_{len(self.constants)}"
        self.constants[name] = np.asarray(values, dtype=dtype)
        return Value(self, name, self.constants[name].dtype)


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Operands that are not tensors become constants of its type."""

    graph: Graph
    name: str
    dtype: Any

    def op(self, kind: str, *operands: Any, gives: Any = None, **attributes: Any) -> "Value":
        if self.dtype == np.float32 and any(map(_is_double, operands)):
            return self.cast(np.float64).op(kind, *operands, gives=gives, **attributes)
        inputs = [self.name] + [self._tensor(operand).name for operand in operands]
        name = f"{self.graph.prefix}{kind.lower()}_{len(self.graph.nodes)}"
        self.graph.nodes.append((kind, inputs, name, attributes))
        return Value(self.graph, name, np.dtype(gives or self.dtype))

    def named(self, name: str) -> None:
        self.graph.nodes.append(("Identity", [self.name], name, {}))

    def cast(self, dtype: Any) -> "Value":
        wanted = np.dtype(dtype)
        return (
            self if wanted == self.dtype else self.op("Cast", gives=wanted, to=_TYPES[wanted.name])
        )

    def indexed(self, kind: str, indices: Any, **attributes: Any) -> "Value":
        """Apply an operator whose second input is a list of axes, places or lengths."""
        return self.op(kind, self.graph.constant(indices, np.int64), **attributes)

    def columns(self, places: Any) -> "Value":
        return self.indexed("Gather", places, axis=1)

    def where(self, condition: "Value", otherwise: Any) -> "Value":
        return condition.op("Where", self, self._tensor(otherwise), gives=self.dtype)

    def test(self, kind: str, *operands: Any) -> "Value":
        return self.op(kind, *operands, gives=bool)

    def clip(self, low: Any, high: Any) -> "Value":
        return self.op("Max", low).op("Min", high)

    def log1p(self) -> "Value":
        """ONNX lacks it. Dividing by what was really added to 1 cancels that sum's rounding."""
        whole = self + 1
        return self.where(whole.test("Equal", 1), whole.op("Log") * self.op("Div", whole - 1))

    def __add__(self, other: Any) -> "Value":
        # onnxruntime removes an Add or Sub of a double that a float would round to 0.
        return self.op("Sum" if self.dtype.kind == "f" else "Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", other) if isinstance(other, Value) else self + -other

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", other)

    def __matmul__(self, other: Any) -> "Value":
        if self.dtype != np.float32:  # onnxruntime would fold units into the product, as a float
            return self.op("MatMul", other)
        units = power_of_two(np.abs(other).max(axis=0))  # so that a float can hold any matrix
        return self.op("MatMul", other / units).cast(np.float64) * units

    def _tensor(self, operand: Any) -> "Value":
        if not isinstance(operand, Value):
            return self.graph.constant(operand, self.dtype)
        return (
            operand.cast(np.float64)
            if _is_double(self) and operand.dtype == np.float32
            else operand
        )


def _is_double(operand: Any) -> bool:
    return isinstance(operand, Value) and operand.dtype == np.float64
