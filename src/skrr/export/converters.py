"""What skl2onnx calls to convert the steps of a pipeline."""

from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np

from skrr.export.graph import Graph, Value
from skrr.export.onnx_file import PRECISIONS, measure, optional
from skrr.export.onnx_ops import build, has_whole_labels
from skrr.export.request import check_request

_Converter = Callable[[Any, Any, Any], None]


def shapes(operator: Any) -> None:
    fitted, given = operator.raw_operator, operator.inputs[0]
    rows, last = given.get_first_dimension(), operator.outputs[-1]
    width = None if hasattr(fitted, "model_") else len(fitted.get_feature_names_out())
    if hasattr(fitted, "classes_"):
        types, width = import_module("skl2onnx.common.data_types"), len(fitted.classes_)
        label = types.Int64TensorType if has_whole_labels(fitted.model_) else types.StringTensorType
        operator.outputs[0].type = label([rows])
    last.type = type(given.type)([rows, width])


def double_converters() -> dict[type, _Converter]:
    """Return converters for the steps that skl2onnx writes in floats, whatever their input."""
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import KBinsDiscretizer, PolynomialFeatures

    return {SimpleImputer: _impute, KBinsDiscretizer: _bin, PolynomialFeatures: _multiply}


def _converter(outputs_of: Callable[[Any, Value, Any], list[Value]]) -> _Converter:
    """Make a converter of a function of the fitted step, its input and skl2onnx's container."""

    def convert(scope: Any, operator: Any, container: Any) -> None:
        helper, given = optional("onnx").helper, operator.inputs[0]
        graph = Graph(scope.get_unique_variable_name("skrr") + "_")
        dtype = helper.tensor_dtype_to_np_dtype(given.type.to_onnx_type().tensor_type.elem_type)
        X = Value(graph, given.full_name, np.dtype(dtype))
        outputs = outputs_of(operator.raw_operator, X, container)
        for value, output in zip(outputs, operator.outputs, strict=True):
            value.named(output.full_name)
        for name, values in graph.constants.items():
            kind = helper.np_dtype_to_tensor_dtype(values.dtype)
            container.add_initializer(name, kind, values.shape, values.ravel().tolist())
        for kind, inputs, name, more in graph.nodes:
            container.add_node(kind, inputs, [name], name=f"{name}_node", op_version=13, **more)

    return convert


@_converter
def convert_model(fitted: Any, X: Value, container: Any) -> list[Value]:
    if X.dtype.kind != "f" or container.target_opset not in range(13, 100):
        raise ValueError(
            "skrr's converter needs an input of floats or doubles, and opset 13 or later"
        )
    options = container.get_options(fitted, {"precision": "double"})
    request = check_request(fitted, options["precision"], options.get("interval"), PRECISIONS)
    single = options["precision"] == "float" and measure(request, single=True)[0]
    *labels, values = found = list(build(request, X.cast(np.float64), single).values())
    if request.interval is not None:
        labels, values = [], found[0].op("Concat", *found[1:], axis=1)
    return [*labels, values.cast(X.dtype)]


@_converter
def convert_selector(fitted: Any, X: Value, container: Any) -> list[Value]:
    return [X.columns(fitted.get_support(indices=True))]


@_converter
def _impute(fitted: Any, X: Value, container: Any) -> list[Value]:
    marker, fills = fitted.missing_values, fitted.statistics_.astype(np.float64)
    gaps = X.test("IsNaN") if np.isnan(marker) else X.test("Equal", marker)
    # A column that was empty in training has no statistic, and is dropped.
    kept = np.flatnonzero(~np.isnan(fills) | fitted.keep_empty_features)
    filled = X.graph.constant(fills, X.dtype).where(gaps, X).columns(kept)
    if fitted.add_indicator and len(flagged := fitted.indicator_.features_):
        filled = filled.op("Concat", gaps.cast(X.dtype).columns(flagged), axis=1)
    return [filled]


@_converter
def _bin(fitted: Any, X: Value, container: Any) -> list[Value]:
    edges = [np.r_[-np.inf, own[1:-1], np.inf] for own in fitted.bin_edges_]
    source = np.repeat(np.arange(len(edges)), fitted.n_bins_)
    values = X.columns(source)
    below_top, below_foot = (
        values.test("Less", np.concatenate([own[ends] for own in edges])).cast(X.dtype)
        for ends in (slice(1, None), slice(-1))
    )
    inside = below_top - below_foot
    if fitted.encode != "ordinal":
        return [inside]
    numbers = np.concatenate([np.arange(count) for count in fitted.n_bins_])
    return [inside.op("MatMul", np.eye(len(edges))[source] * numbers[:, None])]


@_converter
def _multiply(fitted: Any, X: Value, container: Any) -> list[Value]:
    powers = fitted.powers_
    return [
        reduce(Value.__mul__, (X.columns([at]).op("Pow", own) for at, own in enumerate(powers.T)))
    ]
