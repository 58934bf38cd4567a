"""skrr turns a table into the smallest kernel model that predicts it well."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skrr.estimators.classifier import SparseKernelClassifier
    from skrr.estimators.condensing import condense
    from skrr.estimators.deletion import backward_deletion
    from skrr.estimators.deletion_ridge import BackwardDeletionRidge
    from skrr.estimators.exporting import register_converters, to_onnx
    from skrr.estimators.selector import SeparabilitySelector
    from skrr.estimators.separability import separability
    from skrr.estimators.sparse_ridge import SparseKernelRidge
    from skrr.export.c import to_c, to_c_header
    from skrr.papers.deletion.path import DeletionPath
    from skrr.papers.separability.scatter import Separability
    from skrr.reports.accuracy import IntervalDisplay, LeftOutDisplay, PathDisplay
    from skrr.reports.drivers import EffectDisplay, ImportanceDisplay
    from skrr.reports.page import report
    from skrr.reports.sensitivity import SobolIndices, sobol_indices
    from skrr.runtime.model import Model
    from skrr.runtime.model_file import ModelFileError, load, save
    from skrr.runtime.recalibration import recalibrate
    from skrr.training.labels import AmbiguousTargetWarning
    from skrr.training.suggesting import suggest

__version__ = "0.1.0"
__all__ = [
    "AmbiguousTargetWarning",
    "BackwardDeletionRidge",
    "DeletionPath",
    "EffectDisplay",
    "ImportanceDisplay",
    "IntervalDisplay",
    "LeftOutDisplay",
    "Model",
    "ModelFileError",
    "PathDisplay",
    "Separability",
    "SeparabilitySelector",
    "SobolIndices",
    "SparseKernelClassifier",
    "SparseKernelRidge",
    "backward_deletion",
    "condense",
    "load",
    "recalibrate",
    "register_converters",
    "report",
    "save",
    "separability",
    "sobol_indices",
    "suggest",
    "to_c",
    "to_c_header",
    "to_onnx",
]

# Names are imported on first use, so that loading and predicting never pay for scikit-learn.
_HOMES = {
    "AmbiguousTargetWarning": "skrr.training.labels",
    "BackwardDeletionRidge": "skrr.estimators.deletion_ridge",
    "DeletionPath": "skrr.papers.deletion.path",
    "EffectDisplay": "skrr.reports.drivers",
    "ImportanceDisplay": "skrr.reports.drivers",
    "IntervalDisplay": "skrr.reports.accuracy",
    "LeftOutDisplay": "skrr.reports.accuracy",
    "Model": "skrr.runtime.model",
    "ModelFileError": "skrr.runtime.model_file",
    "PathDisplay": "skrr.reports.accuracy",
    "Separability": "skrr.papers.separability.scatter",
    "SeparabilitySelector": "skrr.estimators.selector",
    "SobolIndices": "skrr.reports.sensitivity",
    "SparseKernelClassifier": "skrr.estimators.classifier",
    "SparseKernelRidge": "skrr.estimators.sparse_ridge",
    "backward_deletion": "skrr.estimators.deletion",
    "condense": "skrr.estimators.condensing",
    "load": "skrr.runtime.model_file",
    "recalibrate": "skrr.runtime.recalibration",
    "register_converters": "skrr.estimators.exporting",
    "report": "skrr.reports.page",
    "save": "skrr.runtime.model_file",
    "separability": "skrr.estimators.separability",
    "sobol_indices": "skrr.reports.sensitivity",
    "suggest": "skrr.training.suggesting",
    "to_c": "skrr.export.c",
    "to_c_header": "skrr.export.c",
    "to_onnx": "skrr.estimators.exporting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'skrr' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
