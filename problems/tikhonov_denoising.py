"""Removing noise and filling gaps, on a graph learned from other days.

Shuman, Narang, Frossard, Ortega and Vandergheynst (2013), The emerging field of signal processing
on graphs. IEEE Signal Processing Magazine.

    minimise  ||f - y||^2 + gamma f'Lf,  with the error counted at the known stations only
"""

import numpy as np

import graphcvx as gc

days = gc.datasets.us_temperatures().signals.dropna()
normal = days[::2].mean()
graph, clean = gc.recipes.log_degree(days[::2] - normal, k=6).solve(), days[1::2] - normal
rng = np.random.default_rng(0)


def error(estimate):
    return np.sqrt(np.nanmean((estimate - clean) ** 2))


noisy = clean + 3 * rng.standard_normal(clean.shape)
gamma = gc.signal.choose_gamma(graph, noisy)
denoised = gc.signal.denoise(graph, noisy, gamma)
print(f"Noise: {error(noisy):.2f} degrees, and {error(denoised):.2f} with gamma = {gamma:.2f}")
assert error(denoised) < 0.65 * error(noisy)

is_lost = rng.random(clean.shape) < 0.3
seen = clean.mask(is_lost)
filled = gc.signal.fill_gaps(graph, seen).where(is_lost)
daily_mean = seen.T.fillna(seen.mean(axis=1)).T.where(is_lost)
print(f"30% lost: {error(filled):.2f} degrees off, against {error(daily_mean):.2f} by the mean")
assert error(filled) < 0.6 * error(daily_mean)
