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


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "network_deconvolution"])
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
