"""Every selection tool and estimator at three sizes, beside its fastest peer.

Run it as ``python -m benchmarks.wide_select [WORD...]``. Each case returns our call, and then the
peers'. A loop is of our own solves, which beat any other package's, and fills the same table.
"""

import multiprocessing
import signal
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn import covariance
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsTransformer

import graphcvx as gc
from graphcvx.estimators import GraphicalLasso, GraphLearner, NeighborGraph
from graphcvx.recipes import graphical_lasso

from .graphical import sparse_model
from .harness import peak_megabytes

SEED, NODES, POINTS = 3111, (10, 50, 500), (100, 2_000, 40_000)
ALPHAS = np.geomspace(0.5, 0.08, 20).tolist()
CASES = {}


def case(title, *peers, sizes=NODES):
    return lambda calls: CASES.setdefault(title, (calls, peers, sizes))


def model(n):
    """Return 4 n standardized samples (at least 200), and their graph of about 4 neighbours."""
    truth = gc.simulate.erdos_renyi(n, 4 / n, random_state=SEED)
    X = sparse_model(truth, max(4 * n, 200), SEED)
    return np.ascontiguousarray(X / X.std(axis=0)), truth


def points(n, seed=SEED):
    return np.random.default_rng(seed).standard_normal((n, 16))


def table(fits, **columns):
    rows = [(fit.n_edges, fit.objective, fit.gap, fit.converged) for fit in fits]
    return pd.DataFrame(rows, columns=["n_edges", "objective", "gap", "converged"]).assign(
        **columns
    )


@case("`path`, 20 penalties", "a loop")
def _(n):
    X, _ = model(n)
    return (
        lambda: gc.select.path(graphical_lasso, X, "alpha", ALPHAS),
        lambda: table([graphical_lasso(X, alpha).solve() for alpha in ALPHAS]),
    )


@case("`edge_count`", "bisection")
def _(n):
    X, _ = model(n)

    def bisection(target):
        low, high, fits = 0.01, 1.0, []
        while len(fits) < 40 and not (fits and fits[-1].n_edges == target):
            alpha = np.sqrt(low * high)
            fits.append(graphical_lasso(X, alpha, standardize=True).solve())
            low, high = (alpha, high) if fits[-1].n_edges > target else (low, alpha)
        return table(fits)

    targets = n, 3 * n // 2, 2 * n
    return (
        lambda: [gc.select.edge_count(graphical_lasso, X, target) for target in targets],
        lambda: [*map(bisection, targets)],
    )


@case("`extended_bic`, 20 penalties", "a loop")
def _(n):
    X, _ = model(n)

    def loop():
        C, m = np.cov(X.T, bias=True), len(X)
        fits = [graphical_lasso(X, alpha).solve() for alpha in ALPHAS]
        misfits = (np.vdot(C, f.precision) - np.linalg.slogdet(f.precision)[1] for f in fits)
        prices = (fit.n_edges * np.log(m * n**2) for fit in fits)
        return table(fits, bic=[m * x + price for x, price in zip(misfits, prices, strict=True)])

    return lambda: gc.select.extended_bic(graphical_lasso, X, "alpha", ALPHAS), loop


@case("`cross_validate`, 10 penalties, 5 folds", "a loop", "GraphicalLassoCV")
def _(n):
    (X, _), alphas = model(n), ALPHAS[::2]

    def loop():
        folds = [(X[train], X[test]) for train, test in KFold().split(X)]
        scores = [sum(graphical_lasso(a, x).solve().score(b) for a, b in folds) for x in alphas]
        return table([graphical_lasso(X, alpha).solve() for alpha in alphas], score=scores)

    return (
        lambda: gc.select.cross_validate(graphical_lasso, X, "alpha", alphas),
        loop,
        lambda: covariance.GraphicalLassoCV(alphas=alphas).fit(X),
    )


@case("`cross_validate`, `log_degree`, 5 values of k", "GridSearchCV")
def _(n):
    (X, _), degrees = model(n), [2, 3, 4, 6, 8]
    return (
        lambda: gc.select.cross_validate("log_degree", X, "k", degrees),
        lambda: GridSearchCV(GraphLearner(), {"k": degrees}).fit(X),
    )


def resampled(n, n_resamples, **settings):
    X, _ = model(n)

    def loop():
        orders = (np.random.default_rng(seed).permutation(len(X)) for seed in range(n_resamples))
        fits = (graphical_lasso(X[order[::2]], **settings).solve() for order in orders)
        return sum((fit.adjacency != 0) / n_resamples for fit in fits)

    return lambda: gc.select.stability(
        graphical_lasso, X, None, None, n_resamples, **settings
    ), loop


case("`stability`, 100 halves, penalty given", "a loop")(lambda n: resampled(n, 100, alpha=0.15))
case("`stability`, 30 halves, defaults", "a loop")(lambda n: resampled(n, 30))


@case("`compare`, 4 recipes", "a loop")
def _(n):
    (X, truth), names = model(n), ["correlation", "graphical_lasso", "log_degree", "m_matrix"]

    def loop():
        graphs = [getattr(gc.recipes, name)(X).solve() for name in names]
        overlaps = [gc.metrics.f_score(*pair) for pair in combinations(graphs, 2)]
        return overlaps, pd.DataFrame([gc.metrics.scores(graph, truth) for graph in graphs])

    return lambda: gc.compare(names, X, truth), loop


def fitting(X, *estimators):
    return [partial(estimator.fit, X) for estimator in estimators]


def using(method, X, new, *estimators):
    return [partial(getattr(estimator.fit(X), method), new) for estimator in estimators]


@case("`GraphicalLasso.fit`", "GraphicalLasso")
def _(n):
    return fitting(model(n)[0], GraphicalLasso(0.1), covariance.GraphicalLasso(0.1))


@case("`GraphicalLasso(None).fit`", "GraphicalLassoCV")
def _(n):
    return fitting(model(n)[0], GraphicalLasso(None), covariance.GraphicalLassoCV())


@case("`GraphicalLasso.score`", "GraphicalLasso")
def _(n):  # the peer inherits its score from EmpiricalCovariance, which is quicker to fit
    X, _ = model(n)
    return using("score", X, X[::2], GraphicalLasso(0.1), covariance.EmpiricalCovariance())


@case("`GraphLearner.fit`, `graphical_lasso`", "GraphicalLasso")
def _(n):
    ours = GraphLearner("graphical_lasso", alpha=0.1)
    return fitting(model(n)[0], ours, covariance.GraphicalLasso(0.1))


@case("`GraphLearner.score`, `log_degree`", "lstsq per node")
def _(n):
    X, _ = model(n)
    ours, new = GraphLearner(k=4).fit(X), X[::2]

    def regressions():
        mean, total = X.mean(axis=0), 0.0
        before, after = (X - mean).T.copy(), (new - mean).T.copy()
        for j, near in enumerate(ours.graph_.adjacency.toarray() != 0):
            slopes, squares, *_ = np.linalg.lstsq(before[near].T, before[j])
            errors, variance = after[j] - slopes @ after[near], squares[0] / len(X)
            total -= (np.mean(errors**2) / variance + np.log(2 * np.pi * variance)) / 2
        return total

    return lambda: ours.score(new), regressions


@case("`NeighborGraph.fit_transform`", "KNeighborsTransformer", sizes=POINTS)
def _(n):
    X, pair = points(n), (NeighborGraph(10), KNeighborsTransformer(n_neighbors=10))
    return [partial(each.fit_transform, X) for each in pair]


@case("`NeighborGraph.transform`", "KNeighborsTransformer", sizes=POINTS)
def _(n):
    pair = NeighborGraph(10), KNeighborsTransformer(n_neighbors=10)
    return using("transform", points(n), points(n // 4, SEED + 1), *pair)


class OutOfTime(BaseException):
    """Passes through the peers' own handling of errors."""


def timed(call, limit=0.0):
    """Return the least time of the repeats that fit in 0.3 s, or None if one passes ``limit``."""

    def interrupt(*_):
        raise OutOfTime

    times = []
    signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, limit)
        while sum(times) < 0.3:
            started = time.perf_counter()
            call()
            times.append(time.perf_counter() - started)
        signal.setitimer(signal.ITIMER_REAL, 0)
    except OutOfTime:
        pass
    return min(times, default=None)


def row(title):
    warnings.simplefilter("ignore")
    make, names, sizes = CASES[title]
    calls = [make(n) for n in sizes]
    for ours, *_ in calls[:2]:
        ours()  # loads the kernels
    times = [timed(ours) for ours, *_ in calls]
    megabytes, ratios, fastest = peak_megabytes(), [], []
    for seconds, (_, *peers) in zip(times, calls, strict=True):
        limit = max(3 * seconds, 1.5)
        theirs = [timed(peer, limit) or limit for peer in peers]
        ratios.append(
            f"{'over ' * (min(theirs) == limit)}{float(f'{min(theirs) / seconds:.2g}'):g}"
        )
        fastest.append(names[np.argmin(theirs)])
    title += f" ({', '.join(f'{n:,}' for n in sizes)} points)" * (sizes != NODES)
    cells = [title, *(f"{t:.2g} s" for t in times), *ratios, ", then ".join(dict.fromkeys(fastest))]
    return f"| {' | '.join(cells)} | {megabytes:,.0f} |"


if __name__ == "__main__":
    columns = [*(f"{n} nodes" for n in NODES), *(f"Ratio, {n}" for n in NODES)]
    print(f"| Call | {' | '.join(columns)} | Peer | MB |\n|---{'|--:' * 6}|---|--:|")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "numba", "pandas"])
    for title in (t for t in CASES if any(word in t for word in sys.argv[1:] or [""])):
        with ProcessPoolExecutor(1, context) as pool:
            print(pool.submit(row, title).result(), flush=True)
