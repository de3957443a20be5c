"""Every recipe with data alone at three sizes, beside CVXPY and with a constraint added.

Run it as ``python -m benchmarks.wide [RECIPE...]``.
"""

import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import graphcvx as gc

from .harness import peak_megabytes

SIZES, LIMIT = (10, 50, 500), 20


def example(name, n):
    """Return the arguments of a recipe: 10 n samples from its own model, on about 4 neighbours."""
    simulate, m, seed = gc.simulate, max(10 * n, 200), {"random_state": 2051}
    graph = simulate.erdos_renyi(n, 3 / n, **seed) + simulate.path(n) > 0
    arcs = simulate.random_digraph(n, 2 / n, acyclic=True, **seed)
    X = simulate.gmrf_signals(graph, m, **seed)
    match name:
        case "ising":
            X = np.sign(X)
        case "neighbor_graph":
            X = X.T
        case "daitch":
            X = X[:10]
        case "fill_gaps":
            X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
        case "joint_templates":
            X = np.split(X, 2)
        case "product_graph":
            physical = graph[: n // 2, : n // 2]
            X = simulate.product_signals(simulate.path(2), physical, m, **seed)
        case "bandlimited":
            X = simulate.bandlimited_signals(graph, m, 0.01, bandwidth=n // 2, **seed)
        case "heat_diffusion":
            X = simulate.heat_signals(graph, m, **seed)
        case "polynomial_dictionary":
            X = simulate.polynomial_signals(graph, m, **seed)
        case "causal_graph_process":
            X = simulate.causal_process_signals(arcs, m, **seed)
        case "kernel_sem":
            X = simulate.kernel_sem_signals(arcs, m, **seed)
        case "sem":
            return simulate.sem_signals(arcs, m, 0.3, **seed)
        case "switched_sem":
            return simulate.switched_sem_signals([arcs, arcs.T], 4, m // 2, 0.3, **seed)[:2]
    return (X,)


def timed(call):
    """Return the answer and the least time of the repeats that fit in half a second."""
    times = []
    while sum(times) < 0.5:
        started = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - started)
    return answer, min(times)


def shown(result, seconds):
    return f"{seconds:.2g} s" if result.converged else f"over {LIMIT} s"


def against_cvxpy(problem):
    """Compare at the settings that were chosen, if that leaves one convex program."""
    try:
        problem.to_cvxpy()
    except gc.UnsupportedError:
        return ""
    theirs = timed(lambda: problem.to_cvxpy().solve())[1]
    return f"{theirs / timed(problem.solve)[1]:.2g}"


def slowdown(problem, result, seconds):
    """Return the worst factor that a mask, a cap on the weights or one on the degrees costs."""
    graph, factors = result.graphs[-1], []
    edges = graph.edges().query("source != target")
    weights = graph.adjacency if graph.precision is None else graph.precision
    weights = abs(weights - np.diag(weights.diagonal()))
    for constraint in (
        gc.ForbiddenEdges(edges[::10]),
        gc.EdgeBounds(upper=0.8 * weights.max()),
        gc.DegreeBounds(upper=0.9 * weights.sum(axis=1).max()),
    ):
        try:
            extended = problem.subject_to(constraint)
            factors.append(timed(lambda p=extended: p.solve(time_limit=LIMIT))[1] / seconds)
        except (gc.UnsupportedError, gc.InfeasibleError):
            continue
    return f"{max(factors):.2g}" if factors else ""


def row(name):
    warnings.simplefilter("ignore")
    recipe, times, ratios, factor = getattr(gc.recipes, name), [], [], ""
    recipe(*example(name, SIZES[0])).solve()  # loads the kernels
    for n in SIZES:
        data = example(name, n)
        result, seconds = timed(lambda data=data: recipe(*data).solve(time_limit=LIMIT))
        times.append(shown(result, seconds))
        if n == SIZES[0]:
            ratios.append(against_cvxpy(recipe(*data, **result.params)))
        if n == SIZES[1]:
            factor = slowdown(recipe(*data), result, seconds)
    megabytes = peak_megabytes()
    return f"| `{name}` | {' | '.join([*times, f'{megabytes:,.0f}', *ratios, factor])} |"


if __name__ == "__main__":
    sizes = " | ".join(f"{n} nodes" for n in SIZES)
    print(f"| Recipe | {sizes} | MB | Against CVXPY, 10 nodes | With a constraint, 50 nodes |")
    print("|---" + "|--:" * 6 + "|")
    for name in sys.argv[1:] or sorted(gc.recipes.__all__):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                print(pool.submit(row, name).result(), flush=True)
            except gc.GraphCVXError as error:
                print(f"| `{name}` | {type(error).__name__}: {error} |", flush=True)
