"""What must hold for every recipe: the conventions, and a clear outcome on hard input."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import graphcvx as gc

pytestmark = pytest.mark.parametrize("name", gc.recipes.__all__)
NAMES = list("abcdefgh")


def _model():
    graph = gc.simulate.erdos_renyi(8, 0.35, weights=(0.5, 1.5), connected=True, random_state=5)
    W, rng = graph.toarray(), np.random.default_rng(11)
    inputs = rng.standard_normal((240, 8))
    X = (inputs + 0.2 * rng.standard_normal((240, 8))) @ np.linalg.inv(np.eye(8) - 0.25 * W)
    X[1:] += 0.6 * np.roll(X[:-1], 1, axis=1) * (np.arange(8) % 4 == 0)
    return pd.DataFrame(X, columns=NAMES), pd.DataFrame(inputs, columns=NAMES)


DATA, INPUTS = _model()
# What a recipe needs beside the data, and what keeps the slow ones quick.
SETTINGS = {
    "heat_diffusion": {"n_rounds": 10},
    "polynomial_dictionary": {"n_rounds": 10},
    "switched_sem": {"batch_size": 80},
    "time_varying": {"window": 80},
}


def build(name, X, **options):
    """Give ``name`` the table X, in the form that it takes."""
    options = {**SETTINGS.get(name, {}), **options}
    if name in ("sem", "switched_sem"):
        inputs = INPUTS[: np.shape(X)[0]]
        options["inputs"] = inputs if isinstance(X, pd.DataFrame) else inputs.to_numpy()
    if name == "ising" and isinstance(X, pd.DataFrame) and all(X.dtypes == "float64"):
        X = X.mask(np.isfinite(X), np.sign(X - X.median()))
    if name == "neighbor_graph":
        X = X.T
    if name == "product_graph" and isinstance(X, pd.DataFrame):  # layers of the same nodes
        X = pd.concat({lag: X.shift(k).bfill() for k, lag in enumerate("xyzw")}, axis=1)
    elif name == "product_graph":
        options["n_layers"] = 2
    if name == "joint_templates":
        X = [X, X[::2]]
    return getattr(gc.recipes, name)(X, **options)


@cache
def usual(name):
    return build(name, DATA).solve()


def edge_set(result):
    edges = result.edges()
    ends = zip(edges.source, edges.target, strict=True)
    pairs = map(tuple if result.directed else frozenset, ends)
    return set(zip(edges.get("graph", 0 * edges.weight), pairs, strict=True))


def test_data_alone_gives_a_certified_graph_that_pickles(name):
    before, result = DATA.copy(), usual(name)
    assert result.converged
    assert result.gap <= 1e-6
    assert result.n_edges > 0
    assert edge_set(pickle.loads(pickle.dumps(result))) == edge_set(result)
    assert pickle.loads(pickle.dumps(build(name, DATA))).explain()
    assert DATA.equals(before)


def test_params_reproduce_the_graph(name):
    assert edge_set(build(name, DATA, **usual(name).params).solve()) == edge_set(usual(name))


def test_relabelling_the_nodes_relabels_the_graph(name):
    assert edge_set(build(name, DATA[list("fchadgbe")]).solve()) == edge_set(usual(name))


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_change_of_unit_keeps_the_edges(name, unit):
    assert edge_set(build(name, unit * DATA).solve()) == edge_set(usual(name))


def test_an_added_constraint_holds(name):
    strongest = usual(name).edges().query("source != target").sort_values("weight").iloc[-1]
    pair = (strongest.source, strongest.target)
    result = build(name, DATA).subject_to(gc.ForbiddenEdges([pair])).solve()
    assert not {pair, frozenset(pair)} & {ends for _, ends in edge_set(result)}


def test_containers_do_not_matter(name):
    values = np.sign(DATA.to_numpy()) if name == "ising" else np.round(20 * DATA.to_numpy())
    values.flags.writeable = False
    expected = edge_set(build(name, values).solve())
    for X in (np.asfortranarray(values, np.float32), sparse.csr_array(values.astype("int16"))):
        assert edge_set(build(name, X).solve()) == expected


def test_an_iteration_limit_never_fakes_convergence(name, recwarn):
    result = build(name, DATA).solve(max_iter=1)
    assert result.gap <= 1e-6 or not result.converged
    assert result.converged or recwarn.pop(gc.ConvergenceWarning)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (DATA.assign(c=np.inf), "infinity.*'c'"),
        (DATA.assign(c="high"), "text"),
        (DATA.assign(c=np.nan), "gaps.*'c'"),
        (DATA.set_axis(list("abcdefga"), axis=1), "duplicate labels:.*'a'"),
        (DATA[:0], "no (rows|columns)|only 0|empty"),
        (DATA[["a"]], "at least 2"),
    ],
    ids=["infinity", "text", "only gaps", "repeated name", "no rows", "one node"],
)
def test_unusable_data_is_refused_with_the_cause(name, X, message):
    with pytest.raises(gc.InputError, match=message):
        build(name, X).solve()


HARD = {
    "constant column": DATA.assign(c=1.0),
    "identical columns": DATA.assign(c=DATA.b),
    "gaps": DATA.mask(np.random.default_rng(0).random(DATA.shape) < 0.05),
    "few rows": DATA[:5],
    "mixed units": DATA * np.logspace(-3, 3, 8),
    "offset": DATA + 1e6,
    "outlier": DATA.assign(c=1e6 * DATA.c),
    "one driver": DATA.add(3 * INPUTS.a[::-1].to_numpy(), axis=0),
}


@pytest.mark.parametrize("case", HARD)
def test_hard_data_is_solved_or_refused_with_a_cause(name, case):
    try:
        result = build(name, HARD[case]).solve()
    except (gc.InputError, gc.UnboundedError):
        assert case in ("constant column", "identical columns", "gaps", "few rows")
    else:
        assert result.converged
        assert np.isfinite(result.edges().weight).all()
