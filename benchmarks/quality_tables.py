"""The default rules on real tables and on tables with no graph, beside qgraph, huge and sklearn.

    GRAPHCVX_DATA=FOLDER python -m benchmarks.quality_tables [--no-peers]

prints Markdown tables. The R packages come from ``make benchmarks/.venv/installed``.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import graphcvx as gc

from .tables import DISTORTIONS, behind, league, rolled, strong_pairs, unrelated

RSCRIPT = Path(sys.prefix) / "r-quality/bin/Rscript"
SEEDS = range(7100, 7105)
UNDIRECTED = (
    "graphical_lasso",
    "latent_graphical_lasso",
    "m_matrix",
    "neighborhood_lasso",
    "laplacian_mle",
    "network_deconvolution",
)
IN_R = """
a <- commandArgs(TRUE); X <- as.matrix(read.csv(a[1])); set.seed(1)
W <- if (a[2] == "qgraph") qgraph::EBICglasso(cor(X), nrow(X), checkPD = FALSE) else
  huge::huge.select(huge::huge(X, method = "glasso"), "stars")$refit
write.csv(as.matrix(W), a[1], row.names = FALSE)
"""


def ours(name, X, **settings):
    return getattr(gc.recipes, name)(X, **settings).solve().without_loops().adjacency


def in_r(package, X):
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).to_csv(path := f"{folder}/table.csv", index=False)
        Path(script := f"{folder}/run.R").write_text(IN_R)
        subprocess.run([RSCRIPT, script, path, package], check=True, capture_output=True)
        return pd.read_csv(path).to_numpy()


def cross_validated(X):
    from sklearn.covariance import GraphicalLassoCV

    with warnings.catch_warnings(action="ignore"):
        precision = GraphicalLassoCV().fit(np.asarray(X / X.std(axis=0))).precision_
    return precision - np.diag(np.diag(precision))


def peers():
    if "--no-peers" in sys.argv:
        return {}
    in_both = {"qgraph": partial(in_r, "qgraph"), "huge": partial(in_r, "huge")}
    return (in_both if RSCRIPT.exists() else {}) | {"scikit-learn": cross_validated}


def mean_of(measure, method, cases):
    """Return the mean over the cases, or NaN if the method refuses one or fails."""
    try:
        return np.mean([measure(method(X), truth) for X, truth in cases])
    except (gc.InputError, subprocess.CalledProcessError, ValueError, FloatingPointError):
        return np.nan


def percent_of_pairs(graph, truth):
    n = graph.shape[0]
    return 100 * (graph != 0).sum() / n / (n - 1)


def print_table(title, heads, rows, digits):
    print(f"**{title}**\n\n| | {' | '.join(heads)} |\n|---|{'--:|' * len(heads)}")
    for name, values in rows:
        cells = ("-" if np.isnan(value) else f"{value:.{digits}f}" for value in values)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print()


def on_the_league(folder):
    sources = league(folder)
    methods = {f"`{name}`": partial(ours, name) for name in UNDIRECTED} | peers()

    def scores(method):
        each = [mean_of(gc.metrics.f_score, method, cases) for cases in sources.values()]
        return [*each, np.mean(each)]

    rows = ((name, scores(method)) for name, method in methods.items())
    print_table("Edge F-score on tables with a known graph", [*sources, "Mean"], rows, 2)


def on_unrelated_columns(folder):
    tables = {kind: [unrelated(kind, seed) for seed in SEEDS] for kind in DISTORTIONS}
    if folder:
        brain = pd.read_csv(Path(folder) / "hcp/timeseries.csv.gz")
        tables["fMRI, each column rolled"] = [rolled(brain, seed)[:, :88] for seed in SEEDS]
    names = [*UNDIRECTED[:4], "covariance_selection", "lake_tenenbaum"]
    undirected = [partial(ours, name) for name in (*names, "correlation", "partial_correlation")]
    undirected += [partial(ours, "laplacian_mle", kind="diagonally_dominant")]
    undirected += [lambda X: ours("ising", np.sign(X - np.median(X, axis=0)) > 0)]
    others = {
        "`causal_graph_process`": partial(ours, "causal_graph_process"),
        "`sem`": lambda X: ours("sem", X[:, ::2], inputs=X[:, 1::2]),
        "`kernel_sem`": lambda X: ours("kernel_sem", X[:, :20], lags=1),
    }

    def shares(cases):
        mean = partial(mean_of, percent_of_pairs, cases=[(X, None) for X in cases])
        first = partial(mean_of, percent_of_pairs, cases=[(cases[0], None)])
        each = [*map(mean, undirected)]
        return [
            each[0],
            np.nanmax(each),
            *map(mean, others.values()),
            *map(first, peers().values()),
        ]

    heads = ["`graphical_lasso`", "Worst undirected recipe", *others, *peers()]
    rows = ((kind, shares(cases)) for kind, cases in tables.items())
    print_table("Percent of pairs joined among unrelated columns", heads, rows, 1)


def on_hidden_graphs():
    kinds = ["none", "AR(1) at 0.8", "random walks", "exp(1.5 x)", "t rows, 3 degrees"]
    kinds += ["five rows times 30", "30% gaps"]
    tables = {kind: [behind(kind, seed) for seed in SEEDS] for kind in kinds}
    tables |= {f"50 strong pairs, {m} rows": [strong_pairs(m, s) for s in SEEDS] for m in (15, 20)}
    methods = {f"`{name}`": partial(ours, name) for name in UNDIRECTED[:4]}

    def scores(cases):
        own = [mean_of(gc.metrics.f_score, method, cases) for method in methods.values()]
        return own + [mean_of(gc.metrics.f_score, peer, cases[:1]) for peer in peers().values()]

    rows = ((kind, scores(cases)) for kind, cases in tables.items())
    print_table("Edge F-score of a graph behind a distortion", [*methods, *peers()], rows, 2)


if __name__ == "__main__":
    if data := os.environ.get("GRAPHCVX_DATA"):
        on_the_league(data)
    else:
        print("GRAPHCVX_DATA is not set, so the real tables are skipped.\n")
    on_hidden_graphs()
    on_unrelated_columns(data)
