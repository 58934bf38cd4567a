"""Imports run one way, as docs/code-map.md says."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import skrr

MAP = (Path(__file__).parents[1] / "docs" / "code-map.md").read_text(encoding="utf-8")
# From the bottom up. Files directly in a folder count as above its subfolders, unless listed.
LAYERS = [
    name.removesuffix(".py").strip("/").replace("/", ".")
    for row in reversed(re.findall(r"(?m)^\| (`.*?) \|", MAP))
    for name in re.findall(r"`(.*?)`", row)
]


def height(module):
    layer = max((name for name in LAYERS if f"{module}.".startswith(f"{name}.")), key=len)
    return LAYERS.index(layer)


def imported(source, package):
    """Yield what each import of skrr names. A name from the top counts as its own module."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        for name in names:
            if name == "skrr":  # which offers everything
                yield "estimators"
            elif name.startswith("skrr.") and name != "skrr.__version__":
                yield skrr._HOMES.get(name.removeprefix("skrr."), name).removeprefix("skrr.")


@pytest.mark.parametrize(
    "statement",
    [
        "import skrr",
        "import skrr.estimators.base as base",
        "from skrr import SparseKernelRidge",
        "from skrr import estimators",
        "from skrr.estimators.base import KernelEstimator",
        "from ..estimators import base",
    ],
)
def test_every_form_of_import_is_seen(statement):
    assert list(map(height, imported(statement, "skrr.export"))) == [height("estimators")]


def test_no_module_imports_from_a_layer_above_it():
    root, imports = Path(skrr.__file__).parent, []
    for path in root.glob("*/**/*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        names = imported(path.read_text(encoding="utf-8"), ".".join(["skrr", *parts[:-1]]))
        imports += [(".".join(parts), name) for name in names]
    assert len(imports) > 100
    assert [pair for pair in imports if height(pair[0]) < height(pair[1])] == []


def test_the_map_fits_on_a_screen_and_names_only_what_is_there():
    root = Path(skrr.__file__).parent
    places = [root / layer.replace(".", "/") for layer in LAYERS]
    assert [own for own in places if not (own.is_dir() or own.with_suffix(".py").is_file())] == []
    assert len(MAP.splitlines()) <= 45
