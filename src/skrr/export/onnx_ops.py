"""The formula's operations as ONNX nodes."""

from collections.abc import Sequence

import numpy as np

from skrr.export.graph import Value
from skrr.export.request import Request
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.model import Model
from skrr.runtime.ops import Centers, Ops


def build(request: Request, X: Value, single: bool) -> dict[str, Value]:
    """Return the outputs by name, given all the training table's columns in double."""
    model, ops = request.model, OnnxOps(X, single)
    outputs = request.outputs(X.columns(request.source), ops)
    if model.classes is None:
        return outputs
    best = outputs["probabilities"].op("ArgMax", gives=np.int64, axis=1, keepdims=0)
    labels = (
        X.graph.constant(model.classes, np.int64)
        if has_whole_labels(model)
        else X.graph.constant([str(each) for each in model.classes], object)
    )
    return {"label": labels.op("Gather", best)} | outputs


def has_whole_labels(model: Model) -> bool:
    """ONNX's labels are integers or text."""
    kind = model.classes.dtype.kind
    return kind in "iub" or (kind == "f" and not (model.classes % 1).any())


class OnnxOps(Ops):
    """Values are double. If `single`, distances are float until they meet a matrix or a double."""

    def __init__(self, X: Value, single: bool) -> None:
        self._table, self._single = X, single

    def constant(self, values: Floats, like: Value) -> Value:
        return self._table.columns([0]).test("IsNaN").cast(np.float64) * 0 + values

    def take(self, x: Value, columns: Indices) -> Value:
        return x.columns(columns)

    def join(self, parts: Sequence[Value]) -> Value:
        first, *others = (part.cast(np.float64) for part in parts)
        return first.op("Concat", *others, axis=1)

    def put(self, x: Value, columns: Indices, part: Value) -> Value:
        places = part.graph.constant(columns, np.int64).op(
            "Expand", part.op("Shape", gives=np.int64)
        )
        return x.op("ScatterElements", places, part, axis=1)

    def clip(self, x: Value, low: Floats | float, high: Floats | float) -> Value:
        return x.clip(low, high)

    def apply(self, function: str, x: Value) -> Value:
        return x.log1p() if function == "log1p" else x.op(function.title())

    def least(self, x: Value) -> Value:
        # ReduceMin takes its axes in one way or another, by the opset.
        return x.op("GatherElements", x.op("ArgMin", gives=np.int64, axis=1), axis=1)

    def softmax(self, x: Value) -> Value:
        return x.op("Softmax", axis=1)

    def fill_gaps(self, x: Value, inputs: Value, fills: Floats) -> Value:
        return x.graph.constant(fills, x.dtype).where(inputs.test("IsNaN"), x)

    def look_up(self, codes: Value, tables: Sequence[Floats]) -> Value:
        last = np.array([len(table) - 1 for table in tables])
        whole = _whole_part(codes, last)
        places = whole.where(whole.cast(np.float64).test("Equal", codes), last)
        entries = codes.graph.constant(np.concatenate(tables), np.float64)
        return entries.op("Gather", places + (np.cumsum(last + 1) - last - 1))

    def interpolate(self, x: Value, curves: Floats) -> Value:
        knots = _whole_part(x, curves.shape[1] - 2)
        places = knots + np.arange(0, curves.size, curves.shape[1])
        heights = x.graph.constant(curves.ravel(), np.float64)
        left, right = heights.op("Gather", places), heights.op("Gather", places + 1)
        return left + (x - knots.cast(np.float64)) * (right - left)

    def distances(self, x: Value, centers: Floats, power: int = 2, exact: bool = False) -> Value:
        return self._distances(x, Centers(centers), power, exact)

    def gaussians(self, x: Value, centers: Centers) -> Value:
        return self._distances(x, centers, 2, False).op("Neg").op("Exp")

    def _distances(self, x: Value, centers: Centers, power: int, exact: bool) -> Value:
        # One matrix product is faster, but loses too many digits for a float or for a cusp.
        if power == 2 and not exact and not self._single:
            squares = x * x
            if centers.precisions is None:
                squares = squares.indexed("ReduceSum", [1])
            exponents = centers.exponents
            return (self.join([x, squares]) @ exponents[:-1] + exponents[-1]).op("Abs")
        points = x.cast(np.float32) if self._single else x
        differences = points.indexed("Unsqueeze", [1]) - centers.positions
        terms = differences.op("Abs") if power == 1 else differences * differences
        terms = terms if centers.precisions is None else terms * centers.precisions
        return terms.indexed("ReduceSum", [2], keepdims=0)


def _whole_part(x: Value, most: Indices | int) -> Value:
    """Truncate, within 0 and `most`. A gap, which has no defined cast, gives 0."""
    return x.where(x.test("Greater", 0), 0).op("Min", most).cast(np.int64)
