"""A model as a whole ONNX file."""

import json
from importlib import import_module
from typing import Any

import numpy as np

from skrr import __version__
from skrr.export.graph import Graph, Value
from skrr.export.onnx_model import build
from skrr.export.request import check_request, describe_column
from skrr.runtime.model import Model

OPSET, _IR_VERSION = 17, 8


def to_onnx(model: Any, *, precision: str = "double", interval: float | None = None) -> Any:
    """Return one model as an `onnx.ModelProto`. `skrr.to_onnx` takes pipelines too."""
    onnx = optional("onnx")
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
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="skrr",
        producer_version=__version__,
    )
    helper.set_model_props(exported, _metadata(record, interval is not None))
    return exported


def optional(module: str) -> Any:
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
