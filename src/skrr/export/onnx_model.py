"""A model's arithmetic as ONNX nodes, step for step as in `skrr.runtime`."""

from functools import reduce

import numpy as np

from skrr.export.graph import Value
from skrr.export.request import Request
from skrr.runtime.arrays import Floats
from skrr.runtime.encoding import Encoding
from skrr.runtime.intervals import IntervalModel
from skrr.runtime.kernels import MATERN_POLYNOMIALS, Kernel
from skrr.runtime.model import Model


def build(request: Request, X: Value) -> dict[str, Value]:
    """Return the outputs by name, given all the training table's columns in double."""
    model = request.model
    if model.n_centers:
        points = _encode(model.encoding, X).cast(np.float32 if request.single else np.float64)
        kernel = _kernel(model.kernel, points, model.centers)
        if request.single:
            sums = (kernel @ (model.weights / request.units)).cast(np.float64) * request.units
        else:  # onnxruntime would fold the units into the product, as a float
            sums = kernel @ model.weights
    else:
        sums = _zeros(X)
    outputs = (sums + model.intercept).clip(model.output_low, model.output_high)
    if model.classes is not None:
        if len(model.classes) == 2:
            outputs = _zeros(X).op("Concat", outputs, axis=1)
        probabilities = outputs.op("Softmax", axis=1)
        best = probabilities.op("ArgMax", gives=np.int64, axis=1, keepdims=0)
        labels = (
            X.graph.constant(model.classes, np.int64)
            if has_whole_labels(model)
            else X.graph.constant([str(each) for each in model.classes], object)
        )
        return {"label": labels.op("Gather", best), "probabilities": probabilities}
    if request.multipliers is None:
        return {"prediction": outputs}
    lower, upper = _bounds(model.require_intervals(), X, outputs, *request.multipliers)
    return {"prediction": outputs, "lower": lower, "upper": upper}


def has_whole_labels(model: Model) -> bool:
    """ONNX's labels are integers or text."""
    kind = model.classes.dtype.kind
    return kind in "iub" or (kind == "f" and not (model.classes % 1).any())


def _zeros(X: Value) -> Value:
    """Return a column of zeros with as many rows as X, whatever X holds."""
    return X.columns([0]).test("IsNaN").cast(np.float64) * 0


def _encode(encoding: Encoding, X: Value) -> Value:
    values = X.columns(encoding.source)
    gaps = values.test("IsNaN")
    values = X.graph.constant(0, np.float64).where(gaps, values)
    points = values.clip(encoding.low, encoding.high) - encoding.origin
    if (bent := encoding.warp != 0).any():
        points = (points * encoding.warp).log1p().where(X.graph.constant(bent, bool), points)
    points = points * encoding.scale
    if encoding.tabled:
        tables = [np.zeros(1) if table is None else table for table in encoding.tables]
        last = np.array([len(table) - 1 for table in tables])
        # A number is listed if it is whole and within the table. ONNX truncates when it casts.
        codes = values.clip(0, last).cast(np.int64)
        codes = codes.where(codes.cast(np.float64).test("Equal", values), last)
        starts = np.cumsum(last + 1) - last - 1
        entries = X.graph.constant(np.concatenate(tables), np.float64).op("Gather", codes + starts)
        points = entries.where(
            X.graph.constant([table is not None for table in encoding.tables], bool), points
        )
    return X.graph.constant(encoding.missing, np.float64).where(gaps, points)


def _distances(points: Value, centers: Floats, power: int) -> Value:
    differences = points.indexed("Unsqueeze", [1]) - centers
    terms = differences.op("Abs") if power == 1 else differences * differences
    return terms.indexed("ReduceSum", [2], keepdims=0)


def _kernel(kernel: Kernel, points: Value, centers: Floats) -> Value:
    form, parameters = kernel.form, kernel.parameters
    if form == "laplacian":
        return _distances(points, centers, 1).op("Neg").op("Exp")
    if form in ("polynomial", "sigmoid"):
        base = points @ centers.T + parameters[-1]
        return (
            base.op("Tanh")
            if form == "sigmoid"
            else reduce(Value.__mul__, [base] * int(parameters[0]))
        )
    # One matrix product is faster, but loses too many digits for a float or for a cusp.
    if points.dtype == np.float32 or parameters == (0.5,):
        squares = _distances(points, centers, 2)
    else:
        lengths = (points * points).indexed("ReduceSum", [1])
        squares = (points @ (-2 * centers.T) + lengths + (centers**2).sum(axis=1)).op("Abs")
    if form == "matern":
        r = (squares * (2 * parameters[0])).op("Sqrt")
        polynomial = reduce(
            lambda total, factor: total * r + factor, MATERN_POLYNOMIALS[parameters[0]], r * 0
        )
        return polynomial * r.op("Neg").op("Exp")
    if form == "thin_plate":
        return squares * squares.op("Max", 1e-30).op("Log") * 0.5
    return (squares + 1).op("Sqrt") if form == "multiquadric" else squares.op("Neg").op("Exp")


def _least(values: Value) -> Value:
    """Return each row's minimum. ReduceMin takes its axes in one way or another by the opset."""
    return values.op("GatherElements", values.op("ArgMin", gives=np.int64, axis=1), axis=1)


def _bounds(
    spread: IntervalModel, X: Value, predictions: Value, ends: Floats, far: Floats
) -> list[Value]:
    nearest = outside = log_noise = _zeros(X)
    if len(spread.space.source):
        distances = _distances(_encode(spread.space, X), spread.anchors, 2).op("Sqrt")
        nearest = _least(distances)
        outside = _least(distances - spread.radii).op("Max", 0)
    own, first = predictions.op("Concat", nearest, axis=1), len(spread.column_ramps.source)
    for ramps, values, weights in (
        (spread.column_ramps, X, spread.weights[:first]),
        (spread.own_ramps, own, spread.weights[first:]),
    ):
        if len(weights):
            log_noise = log_noise + _encode(ramps, values) @ weights
    # Squares are taken in units of the far error, so that they can neither overflow nor vanish.
    unit = np.where(far > 0, far, 1)
    noise, strange = log_noise.op("Exp"), (outside * outside).log1p() * (far / unit)
    usual = [noise * (end / unit) for end in ends.T]
    below, above = ((each * each + strange * strange).op("Sqrt") * unit for each in usual)
    return [predictions - below, predictions + above]
