"""Imports run one way, as docs/code-map.md says."""

import ast
from pathlib import Path

import skrr

LAYERS = [
    *("model", "rows", "solvers.linalg", "solvers.exponential", "solvers.seeding", "solvers.table"),
    *("solvers.deletion", "solvers.selection", "solvers.dense", "solvers.sparse"),
    *("solvers.results", "solvers", "files", "exports", "reports", "estimators", "cli"),
]


def height(module):
    layer = max((name for name in LAYERS if f"{module}.".startswith(f"{name}.")), key=len)
    return LAYERS.index(layer)


def test_no_module_imports_from_a_layer_above_it():
    root = Path(skrr.__file__).parent
    imports = [
        (".".join(path.relative_to(root).with_suffix("").parts), node.module.removeprefix("skrr."))
        for path in root.glob("*/**/*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("skrr.")
    ]
    assert len(imports) > 100
    assert [pair for pair in imports if height(pair[0]) < height(pair[1])] == []
