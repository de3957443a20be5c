"""Each kind of input that breaks other tools, through every selection tool and estimator."""

import multiprocessing
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import graphcvx as gc
from graphcvx import select
from graphcvx.estimators import GraphicalLasso, GraphLearner, NeighborGraph

from ..any_recipe import DATA, NAMES, NOISE, edge_set


def fitted(estimator, X):
    assert np.isfinite(estimator.fit(X).score(X))
    return estimator.graph_


def transformed(X):
    """Take the columns as points, as the other rows of the table do."""
    points = X.T if hasattr(X, "T") else X
    step = NeighborGraph(3).fit(points)
    assert (step.transform(points[-2:]) != step.graph_.adjacency[-2:]).nnz == 0
    return step.graph_


def scored(choice):
    assert np.isfinite(choice[choice.criterion]).all()
    return choice.graph


TOOLS = {
    "path": lambda recipe, X: select.path(recipe, X, n_values=3).results[1],
    "edge_count": lambda recipe, X: select.edge_count(recipe, X, 9).graph,
    "extended_bic": lambda recipe, X: scored(select.extended_bic(recipe, X, n_values=3)),
    "cross_validate": lambda recipe, X: scored(select.cross_validate(recipe, X, cv=2, n_values=3)),
    "stability": lambda recipe, X: select.stability(recipe, X, n_resamples=2, threshold=1).graph,
    "compare": lambda recipe, X: gc.compare([recipe], X).results[recipe],
    "GraphLearner": lambda recipe, X: fitted(GraphLearner(recipe), X),
}
LIKELIHOODS = {name: partial(tool, "graphical_lasso") for name, tool in TOOLS.items()}
LIKELIHOODS["GraphicalLasso"] = lambda X: fitted(GraphicalLasso(None), X)
DISTANCES = {
    "edge_count of distances": partial(TOOLS["edge_count"], "log_degree"),
    "folds of distances": lambda X: scored(select.cross_validate("log_degree", X, "k", [4], cv=2)),
    "learner of distances": lambda X: fitted(GraphLearner(k=4), X),
}
CALLS = LIKELIHOODS | DISTANCES | {"NeighborGraph": transformed}
OF_COLUMNS = [name for name in CALLS if name != "NeighborGraph"]
GAPS = DATA.mask((np.arange(240) % 9 == 0)[:, None] & (DATA.columns == "c"))
WHOLE = np.round(10 * DATA.to_numpy()) + 128
RARE = (np.arange(240) == 7) * 1.0


def rows(table):
    """List the cases of {label: (the names of calls, *arguments)}."""
    return [
        pytest.param(name, *arguments, id=f"{label}-{name}")
        for label, (names, *arguments) in table.items()
        for name in names
    ]


@cache
def usual(name, which):
    return edge_set(CALLS[name]({"data": DATA, "gaps": GAPS, "whole": WHOLE}[which]))


SAME = {
    "tiny": (CALLS, 1e-25 * DATA, "data"),
    "huge": (CALLS, 1e20 * DATA, "data"),
    "offset": (CALLS, DATA + 1e6, "data"),
    "mixed units": (LIKELIHOODS, DATA * np.logspace(-3, 3, 8), "data"),
    "nullable": (CALLS, GAPS.astype("Float64"), "gaps"),
    "uint8": (CALLS, WHOLE.astype("uint8"), "whole"),
    "Fortran float32": (CALLS, np.asfortranarray(WHOLE, np.float32), "whole"),
    "read-only": (CALLS, np.broadcast_to(WHOLE, WHOLE.shape), "whole"),
    "sparse": (CALLS, sparse.csr_array(WHOLE.astype("int16")), "whole"),
}


@pytest.mark.parametrize(("name", "X", "which"), rows(SAME))
def test_the_edges_are_the_same(name, X, which):
    assert edge_set(CALLS[name](X)) == usual(name, which)


SOLVED = {
    "one driver": (CALLS, np.sqrt(0.1) * NOISE[:200, :12] + np.sqrt(0.9) * NOISE[:200, 20:21]),
    "few samples": (CALLS, NOISE[:10, :14]),
    "bool": (CALLS, DATA > 0),
    "identical columns": (CALLS, DATA.assign(c=DATA.b)),
    "constant column": (DISTANCES, DATA.assign(c=1.0)),
    "constant in a part": (["cross_validate", "stability"], DATA.assign(c=RARE)),
    "far column": (CALLS, DATA.assign(c=1e6 * DATA.c)),
    "tied distances": (DISTANCES, np.tile(np.indices((4, 3)).reshape(2, -1), (6, 1))),
}


@pytest.mark.parametrize(("name", "X"), rows(SOLVED))
def test_it_is_solved(name, X):
    graph = CALLS[name](X)
    assert graph.converged
    assert np.isfinite(graph.adjacency.data).all()
    assert not graph.adjacency.diagonal().any()


REFUSED = {
    "constant column": (LIKELIHOODS, DATA.assign(c=1.0), "'c'.*constant|constant.*'c'"),
    "covariance": (OF_COLUMNS, DATA.cov(), "covariance="),
    "infinity": (CALLS, DATA.assign(c=np.inf), "infinity"),
    "only gaps": (OF_COLUMNS, DATA.assign(c=np.nan), "gaps.*'c'"),
    "text": (OF_COLUMNS, DATA.assign(c="high"), "'c'.*text|text.*'c'"),
    "dates": (OF_COLUMNS, DATA.assign(c=pd.date_range("2020", periods=240)), "dates"),
    "repeated name": (OF_COLUMNS, DATA.set_axis([*"abcdefga"], axis=1), "'a'"),
    "no rows": (CALLS, DATA[:0], "no (rows|columns)"),
    "one node": (CALLS, DATA[["a"]], "at least 2|minimum of 2"),
    "ragged": (CALLS, [[1.0, 2.0, 3.0], [4.0, 5.0]], "ragged"),
}


@pytest.mark.parametrize(("name", "X", "cause"), rows(REFUSED))
def test_the_error_names_the_cause(name, X, cause):
    with pytest.raises(gc.InputError, match=cause):
        CALLS[name](X)


@pytest.mark.parametrize("name", TOOLS)
def test_a_mask_is_aligned_by_label_and_blamed_for_an_isolated_node(name):
    def masked(mask):
        def recipe(X, k=3):
            return gc.recipes.log_degree(X, k).subject_to(gc.AllowedEdges(mask))

        if name == "compare":
            return gc.compare([recipe], DATA).results["recipe"]
        return TOOLS[name](recipe, DATA)

    mask = pd.DataFrame(np.abs(np.arange(8) - np.arange(8)[:, None]) != 1, NAMES, NAMES)
    assert edge_set(masked(mask)) == edge_set(masked(mask.iloc[::-1, [5, 2, 7, 0, 3, 6, 1, 4]]))
    mask.loc["c"] = mask["c"] = False
    with pytest.raises(gc.InfeasibleError, match="'c'"):
        masked(mask)


@pytest.mark.parametrize(
    "call",
    [
        lambda C: GraphicalLasso(covariance="precomputed").fit(C),
        lambda C: select.path("graphical_lasso", None, n_values=2, covariance=C),
        lambda C: select.edge_count("graphical_lasso", None, 7, covariance=C),
        lambda C: select.extended_bic("m_matrix", None, n_values=2, covariance=C, n_samples=240),
        lambda C: gc.compare(["graphical_lasso"], covariance=C, n_samples=240),
    ],
)
def test_a_flawed_covariance_is_refused_unless_by_round_off(call):
    C = DATA.cov()
    call(C + 1e-14 * np.eye(8, k=7))
    for flaw, cause in ((np.eye(8, k=7), "symmetric"), (-0.6 * C.a.a * np.eye(8), "eigenvalue -")):
        with pytest.raises(gc.InputError, match=cause):
            call(C + flaw)


@pytest.mark.parametrize("name", ["causal_graph_process", "sem"])
def test_directed_models_are_scored_around_gaps(name):
    settings = {"inputs": DATA + NOISE[:240, :8]} if name == "sem" else {}
    for tool in (select.extended_bic, select.cross_validate):
        assert np.isfinite(scored(tool(name, GAPS, values=[0.3, 0.01], **settings)).gap)


def _edges_of(name):
    return edge_set(CALLS[name](DATA))


@pytest.mark.parametrize("name", [*LIKELIHOODS, "NeighborGraph"])
def test_two_threads_and_a_fork(name):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(_edges_of, [name] * 2)) == [usual(name, "data")] * 2
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(_edges_of, [name]).get(60) == usual(name, "data")


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_too_many_nodes_are_refused(name):
    with pytest.raises(gc.TooLargeError):
        CALLS[name](np.random.default_rng(0).standard_normal((12, 200_000)))


def test_two_nodes_leave_nothing_to_choose():
    with pytest.raises(gc.InputError, match=re.escape("Every value of k gives 1 edge.")):
        select.path("log_degree", DATA[["a", "b"]])
