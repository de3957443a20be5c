"""Wavelets on the graph of US weather stations: finding a faulty sensor, and removing noise.

Hammond, Vandergheynst and Gribonval (2011), Wavelets on graphs via spectral graph theory. Applied
and Computational Harmonic Analysis.

    coefficients:  h(L) x  and  g(t_j L) x  for each scale t_j
"""

import numpy as np

import graphcvx as gc

days = gc.datasets.us_temperatures().signals.dropna()
normal = days[::2].mean()
graph, clean = gc.recipes.log_degree(days[::2] - normal, k=6).solve(), days[1::2] - normal
bank, rng = gc.signal.wavelets(graph), np.random.default_rng(0)

coefficients = bank.analyze(clean)
energy = (coefficients**2).sum(axis=1).groupby("band").sum()
print("Frame bounds: {:.2f} and {:.2f}".format(*bank.frame_bounds()))
print("Energy by band, coarse to fine:", *(f"{share:.1%}" for share in energy / energy.sum()))
assert np.allclose(bank.inverse(coefficients), clean)

# Each day, one station reads 12 degrees too high.
faulty = rng.integers(len(graph.nodes), size=len(clean))
readings = clean + 12 * np.eye(len(graph.nodes))[faulty]
finest = bank.analyze(readings).loc[len(bank) - 1]
found, hottest = (np.mean(x.to_numpy().argmax(axis=1) == faulty) for x in (finest, readings))
print(f"Faulty station found on {found:.0%} of days; it looks the hottest on {hottest:.0%}")
assert found > 0.9 > hottest

noisy = clean + 3 * rng.standard_normal(clean.shape)
for name, frame in (("standard", bank), ("tight", gc.signal.tight_wavelets(graph))):
    left = np.std((frame.denoise(noisy) - clean).to_numpy())
    print(f"Noise of 3 degrees, after shrinking the {name} wavelets: {left:.2f}")
    assert left < 2
