"""Imports point one way: a module imports only from its own layer and earlier ones."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "graphcvx"
LAYERS = [
    "errors",
    "runtime",
    "threads",
    "workers",
    "reuse",
    "algebra",
    "neighbors",
    "data",
    "solvers",
    "atoms",
    "model",
    "tuning",
    "extend",
    "metrics",
    "recovery",
    "datasets",
    "simulate",
    "signal",
    "recipes",
    "select",
    "estimators",
    "display",
    "cli",
]
# A method may draw, or evaluate an atom, through an import that waits until it is called.
LATE = {("atoms", "model"), *((layer, "display") for layer in LAYERS)}


def imported_layers(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    tree = ast.parse(path.read_text("utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            inside = resolve_name("." * node.level + (node.module or ""), package).split(".")[1:]
            for layer in inside[:1] or [name.name for name in node.names if name.name in LAYERS]:
                yield layer, node not in tree.body


@pytest.mark.parametrize(
    "path",
    [
        path
        for path in sorted(PACKAGE.rglob("*.py"))
        if path.parent != PACKAGE or "__" not in path.name
    ],
    ids=lambda path: str(path.relative_to(PACKAGE)),
)
def test_imports_point_one_way(path):
    own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    for layer, is_late in imported_layers(path):
        assert LAYERS.index(layer) <= LAYERS.index(own) or (is_late and (own, layer) in LATE)
