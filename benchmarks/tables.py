"""Tables on which the default rules are judged: some have a known graph, and some have none."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial import Delaunay

import graphcvx as gc


def league(folder):
    """Return each source's tables, as pairs of a DataFrame and its undirected graph."""

    def read(name, **options):
        return pd.read_csv(Path(folder) / name, **options)

    def listed(table, name):
        ends = read(name, dtype=str)
        return table, _joined(table, *(table.columns.get_indexer(ends[end]) for end in _ENDS))

    def nearby(table, name):
        corners = Delaunay(read(name)[["longitude", "latitude"]]).simplices
        return table, _joined(table, corners.ravel(), np.roll(corners, 1, axis=1).ravel())

    def with_edges(stem):
        return listed(read(f"{stem}.csv"), f"{stem}_edges.csv")

    subjects = read("netsim/sim3.csv.gz", index_col="subject")
    return {
        "sim3": [listed(subjects.loc[k], "netsim/sim3_edges.csv") for k in range(10)],
        "sim4": [with_edges("netsim/sim4")],
        "netsim_small": [with_edges(f"netsim_small/sim{k}") for k in range(1, 28, 2)],
        "sachs": [listed(read("sachs/cytometry.csv"), "sachs/edges.csv")],
        "dream4": [with_edges(f"dream4/net{k}") for k in (1, 2, 3)],
        "molene": [nearby(read("molene/temperature.csv", index_col=0), "molene/stations.csv")],
        "us_states": [nearby(read("us_states/temperature.csv.gz"), "us_states/states.csv")],
        "los_loop": [listed(read("los_loop/speed.csv.gz"), "los_loop/edges.csv")],
    }


_ENDS = ("source", "target")


def _joined(table, sources, targets):
    graph = np.zeros((table.shape[1],) * 2)
    graph[sources, targets] = graph[targets, sources] = 1
    return graph


def remembered(X, coefficient):
    """Pass each column through an AR(1) filter. There is one coefficient, or one a column."""
    coefficients = np.broadcast_to(coefficient, X.shape[1])
    return np.column_stack(
        [lfilter([1], [1, -a], x) for a, x in zip(coefficients, X.T, strict=True)]
    )


def _with_gaps(X, is_gap):
    return np.where(is_gap, np.nan, X)


def _volatile(X, rng):
    """Scale the rows by a common volatility that comes in spells, as that of prices does."""
    return X * np.exp(0.3 * remembered(rng.standard_normal((len(X), 1)), 0.9))


def _wild_rows(X, rng, count):
    X = X.copy()
    X[rng.choice(len(X), count, replace=False)] *= 30
    return X


def _waves(X, rng):
    times, n = np.arange(len(X))[:, None], X.shape[1]
    return X / 2 + np.sin(2 * np.pi * times / rng.uniform(10, 100, n) + rng.uniform(0, 7, n))


def _seasons(X, rng):
    return X + 1.5 * np.sin(
        2 * np.pi * np.arange(len(X))[:, None] / 12 + rng.uniform(0, 7, X.shape[1])
    )


def _trends(X, rng):
    return X + 3 * np.linspace(0, 1, len(X))[:, None] * rng.standard_normal(X.shape[1])


def _level_shifts(X, rng):
    return X + 2 * (np.arange(len(X))[:, None] > rng.integers(len(X), size=X.shape[1]))


def _every_third(X):
    return _with_gaps(X, (np.arange(len(X))[:, None] % 3 > 0) & (np.arange(X.shape[1]) == 0))


#: Ways to distort a table of independent Gaussian rows. None joins two unrelated columns.
DISTORTIONS = {
    "none": lambda X, rng: X,
    "AR(1) at 0.8": lambda X, rng: remembered(X, 0.8),
    "AR(1) at 0.4": lambda X, rng: remembered(X, 0.4),
    "AR(1) at -0.7": lambda X, rng: remembered(X, -0.7),
    "AR(1) from 0 to 0.98": lambda X, rng: remembered(X, np.linspace(0, 0.98, X.shape[1])),
    "a few AR(1) at 0.97": lambda X, rng: remembered(X, 0.97 * (np.arange(X.shape[1]) % 5 == 0)),
    "random walks": lambda X, rng: X.cumsum(axis=0),
    "twice summed": lambda X, rng: X.cumsum(axis=0).cumsum(axis=0),
    "moving averages of 10": lambda X, rng: lfilter(np.ones(10), [1], X, axis=0),
    "each row 4 times": lambda X, rng: np.repeat(X[: len(X) // 4], 4, axis=0),
    "stacked twice": lambda X, rng: np.tile(X[: len(X) // 2], (2, 1)),
    "slow waves": _waves,
    "seasons": _seasons,
    "trends": _trends,
    "level shifts": _level_shifts,
    "AR at lag 24": lambda X, rng: lfilter([1], np.r_[1, np.zeros(23), -0.8], X, axis=0),
    "subjects in 4 waves": lambda X, rng: (
        np.resize(X[: len(X) // 4], X.shape) + rng.permutation(X) / 2
    ),
    "random walks under noise": lambda X, rng: X + rng.permutation(X).cumsum(axis=0) / 5,
    "t rows, 3 degrees": lambda X, rng: X / np.sqrt(rng.chisquare(3, (len(X), 1)) / 3),
    "Cauchy cells": lambda X, rng: X / np.abs(rng.standard_normal(X.shape)),
    "spells of volatility": _volatile,
    "one row times 30": lambda X, rng: _wild_rows(X, rng, 1),
    "five rows times 30": lambda X, rng: _wild_rows(X, rng, 5),
    "a row of -999": lambda X, rng: np.r_[X[:9], np.full((1, X.shape[1]), -999), X[10:]],
    "exp(1.5 x)": lambda X, rng: np.exp(1.5 * X),
    "prices": lambda X, rng: np.exp(0.05 * X.cumsum(axis=0)),
    "skewed, AR(1) at 0.8": lambda X, rng: np.exp(remembered(X, 0.8)),
    "AR(1) at 0.8 of t rows": lambda X, rng: remembered(X / rng.standard_t(3, (len(X), 1)), 0.8),
    "sparse counts": lambda X, rng: rng.poisson(np.exp(X - 2.5)).astype(float),
    "rare events": lambda X, rng: (X > 2.0).astype(float),
    "30% gaps": lambda X, rng: _with_gaps(X, rng.random(X.shape) < 0.3),
    "a fifth of columns 95% gaps": lambda X, rng: _with_gaps(
        X, (np.arange(len(X))[:, None] >= len(X) // 20) & (np.arange(X.shape[1]) % 5 == 0)
    ),
    "AR(1) at 0.8, one quarterly, with gaps": lambda X, rng: _every_third(remembered(X, 0.8)),
    "random walks, one quarterly, with gaps": lambda X, rng: _every_third(X.cumsum(axis=0)),
    "AR(1) at 0.8, 50% gaps": lambda X, rng: _with_gaps(
        remembered(X, 0.8), rng.random(X.shape) < 0.5
    ),
    "AR(1) at 0.8, 20% gaps": lambda X, rng: _with_gaps(
        remembered(X, 0.8), rng.random(X.shape) < 0.2
    ),
}


def unrelated(kind, seed, shape=(400, 40)):
    """Return a table of unrelated columns, distorted in one of the ways."""
    rng = np.random.default_rng(seed)
    return DISTORTIONS[kind](rng.standard_normal(shape), rng)


def behind(kind, seed, n_rows=1000, n_nodes=40):
    """Return a distorted sample of a sparse Gaussian graph, and that graph."""
    rng = np.random.default_rng(seed)
    graph = gc.simulate.erdos_renyi(n_nodes, 3 / n_nodes, weights=(0.5, 1), random_state=rng)
    X = gc.simulate.gmrf_signals(graph, n_rows, ridge=0.5, random_state=rng)
    return DISTORTIONS[kind](X / X.std(axis=0), rng), graph


def rolled(table, seed):
    """Shift each column by its own offset, which keeps its memory and breaks its links."""
    rng, values = np.random.default_rng(seed), np.asarray(table)
    return np.column_stack([np.roll(x, rng.integers(len(x))) for x in values.T])


def strong_pairs(n_rows, seed, n_pairs=50):
    """Return pairs of columns that correlate at 0.995, and the graph that joins them."""
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((n_rows, n_pairs))
    graph = np.eye(2 * n_pairs, k=n_pairs) + np.eye(2 * n_pairs, k=-n_pairs)
    return np.c_[Z, Z + 0.1 * rng.standard_normal(Z.shape)], graph
