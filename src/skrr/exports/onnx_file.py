"""`to_onnx`, and the converters by which skl2onnx exports whole pipelines."""

import json
from importlib import import_module
from typing import Any

import numpy as np

from skrr import __version__
from skrr.exports.graph import Graph, Value
from skrr.exports.onnx_model import build, has_whole_labels
from skrr.exports.request import check_request, describe_column
from skrr.model.record import Model

_OPSET, _IR_VERSION = 17, 8


def to_onnx(model: Any, *, precision: str = "double", interval: float | None = None) -> Any:
    """Return an `onnx.ModelProto` whose input `X` holds the training table's columns, as doubles.

    Parameters
    ----------
    model : a fitted skrr estimator, a skrr.Model, or a scikit-learn pipeline of numeric columns
    precision : "double" or "float"
        The type in which the kernel is computed. Inputs and outputs are double either way.
    interval : float, optional
        A coverage, such as 0.9, which adds the outputs `lower` and `upper`.
    """
    onnx = _optional("onnx")
    if hasattr(model, "steps"):
        return _pipeline(model, precision, interval)
    request = check_request(model, precision, interval)
    record, graph, helper = request.model, Graph(""), onnx.helper
    width = len(record.intercept if record.classes is None else record.classes)
    outputs = []
    for name, value in build(request, Value(graph, "X", np.dtype(np.float64))).items():
        value.named(name)
        shape = ["rows"] if name == "label" else ["rows", width]
        outputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)
        )
    body = helper.make_graph(
        [
            helper.make_node(kind, inputs, [name], **more)
            for kind, inputs, name, more in graph.nodes
        ],
        "skrr",
        [helper.make_tensor_value_info("X", onnx.TensorProto.DOUBLE, ["rows", record.n_columns])],
        outputs,
        [onnx.numpy_helper.from_array(values, name) for name, values in graph.constants.items()],
    )
    exported = helper.make_model(
        body,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="skrr",
        producer_version=__version__,
    )
    helper.set_model_props(exported, _metadata(record, interval is not None))
    return exported


def register_converters() -> None:
    """Teach skl2onnx skrr's estimators and its selector.

    Their options are `precision` and, for a regressor, `interval`, which makes its output the
    predictions, then the lower bounds, then the upper ones.
    """
    import skrr

    register = _optional("skl2onnx").update_registered_converter
    precision = {"precision": ["double", "float"]}
    for kind in (skrr.SparseKernelRidge, skrr.BackwardDeletionRidge):
        register(
            kind, f"Skrr{kind.__name__}", _shapes, _convert, options={**precision, "interval": None}
        )
    labels = {
        "zipmap": [True, False, "columns"],
        "nocl": [True, False],
        "output_class_labels": [True, False],
    }
    register(
        skrr.SparseKernelClassifier, "SkrrClassifier", _shapes, _convert, options=precision | labels
    )
    register(skrr.SeparabilitySelector, "SkrrSelector", _shapes, _convert)


def _optional(module: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this export needs {error.name}, which skrr's extra [onnx] installs"
        ) from error


def _metadata(model: Model, intervals: bool) -> dict[str, str]:
    needed, columns = set(model.needed(intervals).tolist()), []
    for position, name in enumerate(model.column_names or range(model.n_columns)):
        meaning, levels = describe_column(model, position) if position in needed else ("unused", ())
        columns.append(
            {"name": name, "holds": meaning} | ({"categories": levels} if levels else {})
        )
    outputs = model.targets if model.classes is None else [str(label) for label in model.classes]
    return {"columns": json.dumps(columns), "outputs": json.dumps(outputs)}


def _pipeline(pipeline: Any, precision: str, interval: float | None) -> Any:
    register_converters()
    last, options = pipeline[-1], dict[str, Any]()
    if hasattr(last, "model_"):
        check_request(last, precision, interval)
        options = {"precision": precision} | ({"interval": interval} if interval else {})
    elif interval is not None:
        raise ValueError("intervals need a pipeline that ends in a SparseKernelRidge")
    if hasattr(last, "classes_"):
        options["zipmap"] = False
    doubles = import_module("skl2onnx.common.data_types").DoubleTensorType
    return _optional("skl2onnx").convert_sklearn(
        pipeline,
        initial_types=[("X", doubles([None, pipeline.n_features_in_]))],
        options={id(last): options} if options else None,
        target_opset={"": _OPSET, "ai.onnx.ml": 3},
    )


def _shapes(operator: Any) -> None:
    fitted, given = operator.raw_operator, operator.inputs[0]
    rows, last = given.get_first_dimension(), operator.outputs[-1]
    width = None if hasattr(fitted, "model_") else int(fitted.n_features_)
    if hasattr(fitted, "classes_"):
        types, width = import_module("skl2onnx.common.data_types"), len(fitted.classes_)
        label = types.Int64TensorType if has_whole_labels(fitted.model_) else types.StringTensorType
        operator.outputs[0].type = label([rows])
    last.type = type(given.type)([rows, width])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    onnx, fitted, given = _optional("onnx"), operator.raw_operator, operator.inputs[0]
    graph = Graph(scope.get_unique_variable_name("skrr") + "_")
    dtype = onnx.helper.tensor_dtype_to_np_dtype(given.type.to_onnx_type().tensor_type.elem_type)
    X = Value(graph, given.full_name, np.dtype(dtype))
    if hasattr(fitted, "model_"):
        if dtype.kind != "f" or container.target_opset not in range(13, 100):
            raise ValueError(
                "skrr's converter needs an input of floats or doubles, and opset 13 or later"
            )
        options = container.get_options(fitted, {"precision": "double"})
        request = check_request(fitted, options["precision"], options.get("interval"))
        *labels, values = found = list(build(request, X.cast(np.float64)).values())
        if request.multipliers is not None:
            labels, values = [], found[0].op("Concat", *found[1:], axis=1)
        outputs = [*labels, values.cast(dtype)]
    else:
        outputs = [X.columns(fitted.get_support(indices=True))]
    for value, output in zip(outputs, operator.outputs, strict=True):
        value.named(output.full_name)
    for name, values in graph.constants.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
        container.add_initializer(name, kind, values.shape, values.ravel().tolist())
    for kind, inputs, name, attributes in graph.nodes:
        container.add_node(kind, inputs, [name], name=f"{name}_node", op_version=13, **attributes)
