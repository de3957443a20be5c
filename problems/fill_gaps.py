"""A graph learned together with the missing values, on a year of US temperatures.

The model joins the denoising of Dong et al. (2016) to the log-degree graph of Kalofolias (2016).

    minimise  ||O * (X - Y)||_F^2 + alpha tr(Y L Y') + alpha (||w||^2 - sum_i log d_i) / (2 theta)

O marks the observed entries. A fifth of them are hidden, and then compared with their filling.
"""

import numpy as np

import graphcvx as gc

X = gc.datasets.us_temperatures().signals
hidden = np.random.default_rng(0).random(X.shape) < 0.2
graph = gc.recipes.fill_gaps(X.mask(hidden), k=6, n_rounds=5, standardize=True).solve()

fillings = {
    "from the graph": graph.variables["signals"],
    "from the days before and after": X.mask(hidden).interpolate(limit_direction="both"),
}
errors = [np.sqrt(np.nanmean((Y - X).to_numpy()[hidden] ** 2)) for Y in fillings.values()]
for name, error in zip(fillings, errors, strict=True):
    print(f"Filled {name}: RMSE {error:.2f} degrees")
assert errors[0] < 0.75 * errors[1]
