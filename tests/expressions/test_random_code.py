"""Random CVXPY code gives the optimum of the same model in plain CVXPY, on a dedicated solver."""

import cvxpy as cp
import numpy as np
import pytest

import graphcvx as gc
from graphcvx.expressions import reader

from .. import plain
from . import random_code

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
KINDS = ["log_degree", "no squares", "precision", "laplacian"]


@pytest.fixture
def verdicts(monkeypatch):
    """Record whether the user's code agreed with its reading. If not, it is solved as written."""
    found, agrees = [], reader.Reader.agrees

    def recorded(*arguments):
        found.append(agrees(*arguments))
        return found[-1]

    monkeypatch.setattr(reader.Reader, "agrees", recorded)
    return found


def drawn(seed, kind):
    """Return a problem with random code, and its optimum by plain CVXPY."""
    problem, g, cost, constraints, inside = random_code.base(kind, 5 + seed % 4, seed)
    if seed % 2:
        code = random_code.objective(seed)
        return problem + gc.Custom(code), plain.solved(cost + code(g), constraints)
    code = random_code.constraint(seed, inside)
    return problem.subject_to(gc.Custom(code)), plain.solved(cost, [*constraints, code(g)])


# At seed 67, CVXPY itself cannot evaluate the norm of a sparse product.
@pytest.mark.parametrize("seed", [seed for seed in range(240) if seed != 67])
def test_the_fast_route_agrees_with_plain_cvxpy(seed, verdicts):
    problem, optimum = drawn(seed, KINDS[seed // 2 % 4])
    assert problem.solve().objective == pytest.approx(optimum, rel=2e-4, abs=2e-4)
    assert all(verdicts)


def test_nearly_all_random_code_is_read():
    def is_read(seed):
        problem = random_code.base("log_degree", 6, seed)[0]
        return "needs the conic" not in (problem + gc.Custom(random_code.objective(seed))).explain()

    assert np.mean([is_read(seed) for seed in range(200)]) > 0.95


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_the_check_keeps_a_large_graph_sparse_and_still_agrees(seed, verdicts, monkeypatch):
    monkeypatch.setattr(reader, "_MOST_DENSE_NODES", 0)
    problem, optimum = drawn(seed, "log_degree")
    assert problem.solve().objective == pytest.approx(optimum, rel=2e-4, abs=2e-4)
    assert all(verdicts)


@pytest.mark.parametrize("is_constraint", [False, True])
def test_a_misreading_is_caught_at_the_answer(is_constraint, monkeypatch):
    from graphcvx.expressions import entrywise

    link_of = entrywise.link_of
    monkeypatch.setattr(entrywise, "link_of", lambda node: link_of(cp.huber(node.args[0], 1e-3)))
    problem, g, cost, constraints, _ = random_code.base("log_degree", 6, 1)

    def code(g):
        total = cp.sum(cp.huber(g.adjacency, 0.5))
        return total <= 0.05 if is_constraint else total

    result = (problem.subject_to if is_constraint else problem.__add__)(gc.Custom(code)).solve()
    theirs = (cost, [*constraints, code(g)]) if is_constraint else (cost + code(g), constraints)
    assert result.solver == "clarabel"
    assert result.objective == pytest.approx(plain.solved(*theirs), rel=1e-5)
