"""How near the default strength of denoising comes to the best: python -m benchmarks.denoising.

Each cell is a mean over the data sets, three seeds and, where there is noise, noise of 0.2, 0.5 and
1.2 times the spread within a signal. Molene and Los Angeles need GRAPHCVX_DATA.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import graphcvx as gc

STRENGTHS = np.r_[0, np.geomspace(1e-3, 1e4, 71)][:, None]


def of_places(places):
    return gc.recipes.rbf_graph(np.asarray(places), k=6, nodes="rows").solve().adjacency


def sources(rng):
    """Yield a kind of data, a graph that was not learned from it, and clean signals."""
    weather = gc.datasets.us_temperatures()
    yield (
        "real",
        of_places(weather.coordinates[["latitude", "longitude"]]),
        weather.signals.dropna(),
    )
    if folder := os.environ.get("GRAPHCVX_DATA"):
        for table, places in (
            ("molene/temperature.csv", "molene/stations.csv"),
            ("los_loop/speed.csv.gz", "los_loop/sensors.csv"),
        ):
            graph = of_places(pd.read_csv(Path(folder, places))[["latitude", "longitude"]])
            yield "real", graph, pd.read_csv(Path(folder, table)).iloc[:, -graph.shape[0] :]
    plane = of_places(rng.random((200, 2)))
    diffused = gc.signal.apply_filter(plane, rng.normal(size=(300, 200)), gc.signal.heat(3.0))
    yield "diffused", plane, diffused
    for graph in (
        gc.simulate.random_geometric(100, 0.24, random_state=rng),
        gc.simulate.erdos_renyi(20, 0.2, random_state=rng),
    ):
        yield "`smooth_signals`", graph, gc.simulate.smooth_signals(graph, 300, random_state=rng)
    yield "pure noise", plane, np.zeros((300, 200))


def size(values):
    return np.sqrt(np.mean(np.square(values)))


def least_error(W, noisy, clean):
    frequencies, modes = np.linalg.eigh(np.diag(W.sum(axis=1)) - W.toarray())
    gains = 1 / (1 + STRENGTHS * frequencies.clip(0) / frequencies.mean())
    x, f = noisy @ modes, clean @ modes
    errors = gains**2 @ (x * x).mean(axis=0) - 2 * gains @ (x * f).mean(axis=0)
    return np.sqrt(max(errors.min() / len(modes) + np.mean(f * f), 0))


def answers(graph, noisy):
    yield "`denoise`, given graph", graph, gc.signal.denoise(graph, noisy)
    if len(noisy) > 1:
        learned = gc.recipes.log_degree(noisy, k=6).solve().adjacency
        yield "`denoise`, learned graph", learned, gc.signal.denoise(learned, noisy)
        result = gc.recipes.sigrep(noisy).solve()
        yield "`sigrep`", result.adjacency, result.variables["signals"]


def trials(rng):
    for kind, graph, table in sources(rng):
        for m in (1, 30, 300):
            clean = rng.permutation(np.asarray(table, float))[:m]
            clean = clean / (size(clean - clean.mean(axis=1, keepdims=True)) or 1)
            for noise in (0.2, 0.5, 1.2) + (0,) * bool(clean.any()):
                noisy = clean + noise * rng.normal(size=clean.shape)
                for call, W, found in answers(graph, noisy):
                    error, row = size(found - clean), {"data": kind, "call": call, "signals": m}
                    if noise:
                        best = least_error(W, noisy, clean)
                        yield row | {"noise left": error / noise, "at best": best / noise}
                    else:
                        yield row | {"change without noise": error}


if __name__ == "__main__":
    rows = [row for seed in (71, 72, 73) for row in trials(np.random.default_rng(seed))]
    print(pd.DataFrame(rows).groupby(["data", "call", "signals"]).mean().round(2).to_string())
