"""A model as a whole ONNX file."""

import json
import warnings
from importlib import import_module
from typing import Any

import numpy as np

from skrr import __version__
from skrr.export.graph import Graph, Value
from skrr.export.onnx_ops import build
from skrr.export.probes import N_PROBES, make_probes
from skrr.export.request import IN_DOUBLE, Request, check_request, describe_column
from skrr.runtime.arrays import Floats
from skrr.runtime.model import Model

OPSET, _IR_VERSION = 17, 8
PRECISIONS = ("double", "float")
_BLOCK = 2**22  # numbers: a graph may hold rows x centres x coordinates at once


def to_onnx(model: Any, *, precision: str = "double", interval: float | None = None) -> Any:
    """Return one model as an `onnx.ModelProto`. `skrr.to_onnx` takes pipelines too."""
    request = check_request(model, precision, interval, PRECISIONS)
    single, gaps = measure(request, precision == "float")
    exported = _write(request, single)
    metadata = _metadata(request.model, interval is not None)
    stated = json.dumps([float(f"{gap:.2g}") for gap in gaps])
    optional("onnx").helper.set_model_props(exported, metadata | {"largest_gaps": stated})
    return exported


def measure(request: Request, single: bool) -> tuple[bool, Floats]:
    """Return whether the kernel is to be in float, and then each output's gap from Python."""
    probes = make_probes(request)
    evaluator = optional("onnx.reference").ReferenceEvaluator(_write(request, single))
    names, found = [name for name in evaluator.output_names if name != "label"], []
    width = max(request.model.n_centers * len(request.source), request.model.n_columns)
    for rows in np.array_split(probes.rows, min(N_PROBES, 1 + N_PROBES * width // _BLOCK)):
        X = np.zeros((len(rows), request.model.n_columns))
        X[:, request.columns] = rows
        with np.errstate(all="ignore"):
            found.append(np.hstack(evaluator.run(names, {"X": X})))
    gaps = probes.gaps(np.vstack(found))
    if single and not probes.accepts(gaps, single):
        warnings.warn(IN_DOUBLE, stacklevel=4)
        return measure(request, single=False)
    return single, gaps


def _write(request: Request, single: bool) -> Any:
    onnx = optional("onnx")
    record, graph, helper = request.model, Graph(""), onnx.helper
    width = len(record.targets if record.classes is None else record.classes)
    outputs = []
    for name, value in build(request, Value(graph, "X", np.dtype(np.float64)), single).items():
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
    return helper.make_model(
        body,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="skrr",
        producer_version=__version__,
    )


def optional(module: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this export needs {error.name}, which skrr's extra [onnx] installs"
        ) from error
    except ImportError as error:
        raise ImportError(
            f"{module} does not work with the versions here ({error}); skrr's extra [onnx] "
            "installs a set that does"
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
