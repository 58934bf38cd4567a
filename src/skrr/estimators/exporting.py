"""ONNX for estimators and whole pipelines. A loaded model's export needs no scikit-learn."""

from importlib import import_module
from typing import Any

from skrr.export import onnx_file
from skrr.export.converters import convert_model, convert_selector, double_converters, shapes
from skrr.export.onnx_file import OPSET, PRECISIONS, optional
from skrr.export.request import check_request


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
    if hasattr(model, "steps"):
        return _pipeline(model, precision, interval)
    return onnx_file.to_onnx(model, precision=precision, interval=interval)


def register_converters() -> None:
    """Teach skl2onnx skrr's estimators and its selector.

    Their options are `precision` and, for a regressor, `interval`, which makes its output the
    predictions, then the lower bounds, then the upper ones.
    """
    from skrr.estimators.classifier import SparseKernelClassifier
    from skrr.estimators.deletion_ridge import BackwardDeletionRidge
    from skrr.estimators.selector import SeparabilitySelector
    from skrr.estimators.sparse_ridge import SparseKernelRidge

    register = optional("skl2onnx").update_registered_converter
    precision = {"precision": ["double", "float"]}
    for kind in (SparseKernelRidge, BackwardDeletionRidge):
        register(
            kind,
            f"Skrr{kind.__name__}",
            shapes,
            convert_model,
            options={**precision, "interval": None},
        )
    labels = {
        "zipmap": [True, False, "columns"],
        "nocl": [True, False],
        "output_class_labels": [True, False],
    }
    register(
        SparseKernelClassifier, "SkrrClassifier", shapes, convert_model, options=precision | labels
    )
    register(SeparabilitySelector, "SkrrSelector", shapes, convert_selector)


def _pipeline(pipeline: Any, precision: str, interval: float | None) -> Any:
    register_converters()
    last, options = pipeline[-1], dict[str, Any]()
    if hasattr(last, "model_"):
        check_request(last, precision, interval, PRECISIONS)
        options = {"precision": precision} | ({"interval": interval} if interval else {})
    elif interval is not None:
        raise ValueError("intervals need a pipeline that ends in a SparseKernelRidge")
    if hasattr(last, "classes_"):
        options["zipmap"] = False
    doubles = import_module("skl2onnx.common.data_types").DoubleTensorType
    steps = double_converters()
    exported = optional("skl2onnx").convert_sklearn(
        pipeline,
        initial_types=[("X", doubles([None, pipeline.n_features_in_]))],
        options={id(last): options} if options else None,
        target_opset={"": OPSET, "ai.onnx.ml": 3},
        custom_conversion_functions=steps,
        custom_shape_calculators=dict.fromkeys(steps, shapes),
    )
    # A step that skl2onnx writes in floats alone would give a file that no runtime loads.
    optional("onnx").checker.check_model(exported, full_check=True)
    return exported
