"""The conventions, as properties of every recipe on seeded data."""

import copy
import pickle

import numpy as np
import pytest

import graphcvx as gc

from ..any_recipe import DATA, NAMES, RECIPES, arguments, build, edge_set, parameters, usual

pytestmark = pytest.mark.parametrize("name", RECIPES)
REGRESSIONS = ["causal_graph_process", "ising", "kernel_sem", "neighborhood_lasso", "sem"]
REGRESSIONS += ["switched_sem"]
# Their own constraints fix the total weight, or bound it from below.
OF_FIXED_SIZE = ["bandlimited", "daitch", "edge_selection", "graph_regression", "heat_diffusion"]
OF_FIXED_SIZE += ["joint_templates", "l2_degree", "polynomial_dictionary", "product_graph"]
OF_FIXED_SIZE += ["sigrep", "spectral_templates"]


def drawn(seed):
    """Return signals on a random graph, and the generator."""
    rng = np.random.default_rng(seed)
    graph = gc.simulate.erdos_renyi(8, 0.35, weights=(0.5, 1.5), connected=True, random_state=rng)
    return DATA + gc.simulate.gmrf_signals(graph, len(DATA), ridge=0.3, random_state=rng), rng


def weights(graph):
    """Return W, as the constraints see it."""
    shift = graph.variables.get("shift")
    W = graph.adjacency.toarray() if graph.precision is None or shift is None else -shift
    return W - np.diag(W.diagonal())


def test_data_alone_gives_a_certified_graph_that_pickles(name):
    result = usual(name)
    assert result.converged
    assert result.gap <= 1e-6
    assert result.n_edges > 0
    assert edge_set(pickle.loads(pickle.dumps(result))) == edge_set(result)
    assert pickle.loads(pickle.dumps(build(name, DATA))).explain()


def test_params_reproduce_the_graph(name):
    assert edge_set(build(name, DATA, **usual(name).params).solve()) == edge_set(usual(name))


@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_the_nodes_and_the_unit_keep_the_edges(name, seed):
    X, rng = drawn(seed)
    expected = edge_set(build(name, X).solve())
    assert edge_set(build(name, X[rng.permutation(NAMES)]).solve()) == expected
    assert edge_set(build(name, 10 ** rng.uniform(-8, 8) * X).solve()) == expected


@pytest.mark.parametrize("kind", ["mask", "edges", "degrees", "total"])
def test_the_graph_satisfies_an_added_constraint(name, kind):
    X, rng = drawn([len(name), len(kind)])
    W = weights(build(name, X).solve().graphs[-1])
    share, forbidden = rng.uniform(0.5, 0.9), np.abs(W) >= np.quantile(np.abs(W), 0.95)
    measure, constraint = {
        "mask": (lambda W: np.abs(W[forbidden]).max(), lambda _: gc.ForbiddenEdges(forbidden)),
        "edges": (np.max, lambda cap: gc.EdgeBounds(upper=cap)),
        "degrees": (lambda W: W.sum(axis=1).max(), lambda cap: gc.DegreeBounds(upper=cap)),
        "total": (np.sum, gc.TotalWeight),
    }[kind]
    cap = share * measure(W) * (kind != "mask")
    try:
        result = build(name, X).subject_to(constraint(cap)).solve()
    except gc.UnsupportedError:
        assert name in REGRESSIONS and kind != "mask"
    except gc.InfeasibleError:
        assert name in OF_FIXED_SIZE and kind != "mask"
    else:
        found = measure(weights(result.graphs[-1]))
        assert found == pytest.approx(cap, 1e-4) or (kind != "total" and found < cap)


@pytest.mark.parametrize(
    "limits", [{"max_iter": 1}, {"max_iter": 5, "tol": 1e-9}, {"time_limit": 1e-6}]
)
def test_a_limit_never_fakes_convergence(name, limits, recwarn):
    result = build(name, DATA).solve(**limits)
    assert result.gap <= limits.get("tol", 1e-6) or not result.converged
    assert result.converged or recwarn.pop(gc.ConvergenceWarning)


@pytest.mark.parametrize("as_frame", [True, False])
def test_inputs_are_neither_modified_nor_shared(name, as_frame):
    X = (
        DATA.copy()
        if as_frame
        else (np.sign(DATA) if name == "ising" else DATA).to_numpy(copy=True)
    )
    data, options = given = arguments(name, X)
    before = pickle.dumps(copy.deepcopy(given))
    getattr(gc.recipes, name)(data, **options).solve()
    assert pickle.dumps(copy.deepcopy(given)) == before


JUNK = [None, "junk", -1, 0, 2.5, np.nan, np.inf, 10**9, True, [], [1, 2], {}, np.ones((3, 3))]


@pytest.mark.filterwarnings("ignore::graphcvx.ConvergenceWarning")
def test_junk_in_any_argument_raises_only_our_own_errors(name):
    data, needed = arguments(name, DATA[:60])
    first, *others = parameters(name)
    foreign = []
    for parameter in [first, *others]:
        for value in JUNK:
            try:
                problem = getattr(gc.recipes, name)(**{first: data, **needed, parameter: value})
                problem.solve(max_iter=1, time_limit=1e-3)
            except gc.GraphCVXError:
                pass
            except Exception as error:
                foreign.append(f"{parameter}={value!r}: {error!r}")
    assert not foreign, "\n".join(foreign)


def test_a_word_is_not_taken_for_a_flag(name):
    for flag in {"standardize", "center", "published", "causal"} & set(parameters(name)):
        with pytest.raises(gc.InputError, match=f"{flag} must be True or False"):
            build(name, DATA, **{flag: "False"})
