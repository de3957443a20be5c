"""What explain(), the summary, the certificate and to_cvxpy() say is what was done."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc

from ..any_recipe import DATA, RECIPES, build, usual

R = gc.recipes


def route(problem, solver="auto"):
    lines = problem.explain(solver).splitlines()
    return " ".join(line for line in lines if line.startswith(("Solver:", "  if it stalls")))


@pytest.mark.parametrize("name", RECIPES)
def test_explain_names_the_solver_that_runs(name):
    for solver in usual(name).solver.split(" and "):
        assert solver in route(build(name, DATA))


@pytest.mark.parametrize("name", RECIPES)
def test_an_unknown_solver_or_start_is_refused(name):
    problem = build(name, DATA)
    for call in (problem.solve, problem.explain):
        with pytest.raises(gc.InputError, match="solver"):
            call(solver="junk")
    with pytest.raises(gc.InputError, match="warm_start"):
        problem.solve(warm_start="junk")


def test_explain_leaves_out_a_solver_that_the_router_skips():
    assert "primal_dual" not in route(R.log_degree(DATA))
    assert "primal_dual" in route(R.log_degree(np.random.default_rng(0).random((5, 300))))


def test_a_forced_solver_takes_the_place_of_a_closed_form():
    problem = R.correlation(DATA)
    assert route(problem).startswith("Solver: closed_form")
    assert route(problem, "projection").startswith("Solver: projection")
    result = problem.solve("projection")
    assert result.solver == "projection"
    assert_allclose(result.adjacency.toarray(), problem.solve().adjacency.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    "name", ["correlation", "diffusion_polytope", "heat_diffusion", "sigrep", "edge_selection"]
)
def test_the_exported_step_of_a_procedure_has_the_answer_as_its_optimum(name):
    procedure = build(name, DATA)
    procedure = procedure.subject_to(gc.EdgeBounds(upper=1)) if name == "correlation" else procedure
    plain, W = procedure.problem.to_cvxpy(), procedure.solve().adjacency.toarray()
    plain.solve("CLARABEL")
    found, wanted = plain.var_dict["weights"].value, W[np.triu_indices(len(W), 1)]
    assert wanted.any()
    assert_allclose(found[np.abs(found) > 1e-3], wanted[np.abs(wanted) > 1e-3], atol=1e-3)


def test_an_answer_that_no_single_step_gives_is_not_exported():
    with pytest.raises(gc.UnsupportedError, match="No single convex step"):
        R.time_varying(DATA, 80, causal=True).problem.to_cvxpy()


@pytest.mark.parametrize(
    ("problem", "certificate"),
    [
        (lambda: R.log_degree(DATA), "a duality gap"),
        (lambda: R.neighborhood_lasso(DATA), "a KKT residual"),
        (lambda: R.correlation(DATA), "a closed form"),
        (lambda: R.edge_selection(DATA), "a closed form"),
        (lambda: R.edge_selection(DATA, method="relaxation"), "the convex relaxation"),
        (lambda: R.time_varying(DATA, 80, causal=True), "the last convex step of a procedure"),
        (lambda: R.sigrep(DATA), "the last convex step of a local search"),
        (lambda: R.heat_diffusion(DATA, n_rounds=1), "the last convex step of a local search"),
        (lambda: R.diffusion_polytope(DATA), "the last convex step of a local search"),
        (lambda: R.spectral_templates(DATA), "the last convex step of a local search"),
        (lambda: R.spectral_templates(DATA, 5.0), "a duality gap"),
        (lambda: R.network_deconvolution(DATA), "a closed form"),
        (lambda: build("product_graph", DATA), "the last convex step of a local search"),
        (lambda: build("switched_sem", DATA), "the last convex step of a local search, by a KKT"),
        (lambda: gc.Reweighted(R.graphical_lasso(DATA, 0.1)), "the last convex step of a local"),
        (lambda: R.causal_graph_process(DATA, 2, commutator=1), "the last convex step of a local"),
    ],
)
def test_the_certificate_and_the_summary_say_what_the_gap_measures(problem, certificate):
    result, is_local = problem().solve(), "local" in certificate
    assert all(graph.certificate.startswith(certificate) for graph in [result, *result.graphs])
    assert ("local search" in result.summary()) == is_local
    assert ("solved by" in result.summary()) != is_local
    assert ("local search" in problem().explain()) == is_local
    assert result.absolute().certificate.startswith("none")


def stacked(result):
    return np.concatenate([graph.adjacency.toarray().ravel() for graph in result.graphs])


@pytest.mark.parametrize("term", [gc.SquaredFrobenius(), gc.L1Sparsity()], ids=repr)
@pytest.mark.parametrize("name", RECIPES)
def test_adding_a_zero_term_changes_nothing(name, term):
    result = (build(name, DATA) + 0 * term).solve()
    assert result.solver == usual(name).solver
    assert_allclose(stacked(result), stacked(usual(name)), atol=1e-9)


def test_a_zero_term_leaves_the_copies_of_points_merged():
    X = np.repeat(DATA.to_numpy()[:3], [2, 1, 1, 1, 1, 1, 1, 3], axis=1)
    plain = R.daitch(X)
    assert_allclose(stacked((plain + 0 * gc.L1Sparsity()).solve()), stacked(plain.solve()))


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "kernel_sem"])
def test_every_listed_edge_obeys_a_mask_and_a_bound(name):
    """Under a precision, the bound is on its entries, and ``edges()`` has partial correlations."""
    last = usual(name).graphs[-1]
    listed = last.without_loops().edges()
    ends = listed.loc[listed.weight.abs().idxmax(), ["source", "target"]].tolist()
    mask = 0 * last.to_frame()
    mask.loc[ends[0], ends[1]] = mask.loc[ends[1], ends[0]] = 1
    cap = 1.0 if name == "edge_selection" else 0.9 * last.edges().weight.max()
    bounds = [] if last.precision is not None else [gc.EdgeBounds(upper=cap)]
    edges = (
        build(name, DATA).subject_to(gc.ForbiddenEdges(mask), *bounds).solve().graphs[-1].edges()
    )
    assert set(ends) not in map(set, zip(edges.source, edges.target, strict=True))
    assert not bounds or edges.weight.max() <= cap * (1 + 1e-5)


@pytest.mark.parametrize("name", RECIPES)
def test_to_cvxpy_gives_the_same_answer_or_refuses(name):
    problem, result = build(name, DATA), usual(name)
    if is_procedure := hasattr(problem, "problem"):
        with pytest.raises(gc.UnsupportedError, match="not one convex program"):
            problem.to_cvxpy()
    try:
        plain = (problem.problem if is_procedure else problem).to_cvxpy()
    except gc.UnsupportedError:
        assert is_procedure
        return
    value = plain.solve("CLARABEL")
    if not is_procedure:
        assert value == pytest.approx(result.objective, rel=1e-4, abs=1e-6)
    elif len(result.graphs) == 1:
        found, W = plain.var_dict["weights"].value, result.adjacency.toarray()
        wanted = W[np.triu_indices(len(W), 1)]
        assert_allclose(
            np.sort(found[abs(found) > 1e-2]), np.sort(wanted[abs(wanted) > 1e-2]), atol=5e-3
        )
