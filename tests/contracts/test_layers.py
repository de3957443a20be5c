"""Imports point one way: a module imports only from its own layer and earlier ones."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.glob("graphcvx/**/*.py"))
    if path.parent.name != "graphcvx" or "__" not in path.name
}
LAYERS = [
    *["errors", "arrays", "runtime", "linalg", "algebra", "neighbors", "data", "expressions"],
    *[
        "solvers",
        "heuristics",
        "atoms",
        "model",
        "tuning",
        "extend",
        "metrics",
        "recovery",
        "datasets",
    ],
    *["simulate", "signal", "procedures", "recipes", "select", "estimators", "display", "cli"],
]
# An atom's value() lowers it as a problem would, through an import that waits until it is called.
LATE = ("graphcvx.atoms.base", "graphcvx.model.evaluation")


@cache
def imported(module):
    """Return the package's modules that ``module`` imports when it runs, late or not."""
    path, found = MODULES[module], set()
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    tree = ast.parse(path.read_text("utf-8"))
    tree.body = [x for x in tree.body if not ast.unparse(x).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = resolve_name("." * node.level + (node.module or ""), package)
            inner = (f"{source}.{name.name}" for name in node.names)
            found |= {name if name in MODULES else source for name in inner}
    return {name for name in found & set(MODULES) if (module, name) != LATE}


def layer(module):
    return module.split(".")[1]


@pytest.mark.parametrize("module", MODULES)
def test_imports_point_one_way(module):
    layers = set(map(layer, imported(module)))
    assert all(LAYERS.index(other) <= LAYERS.index(layer(module)) for other in layers)
    assert layer(module) != "recipes" or "solvers" not in layers


def test_no_imports_form_a_circle():
    order = TopologicalSorter({module: imported(module) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)
