"""Network deconvolution, on networks that hold every indirect path.

Feizi, Marbach, Médard and Kellis (2013), Network deconvolution as a general method to distinguish
direct dependencies in networks. Nature Biotechnology. The template form: Segarra, Marques, Mateos
and Ribeiro (2017), Network topology inference from spectral templates. IEEE TSIPN.

    closed form:  S = G inv(I + G),  which inverts  G = S + S^2 + ...
    templates:    the sparsest S with the eigenvectors of G

The closed form is exact for its own model. The templates need no model.
"""

import graphcvx as gc

truth = gc.simulate.erdos_renyi(20, 0.2, weights=(0.5, 1.5), connected=True, random_state=0)
models = {
    "all paths": lambda x: 0.9 * x / (x.max() - 0.9 * x),
    "paths of up to 3 steps, alike": [0, 1, 1, 1],
}
for name, model in models.items():
    G = gc.simulate.graph_filter(truth, filter=model)
    found = {
        "observed": G,
        "closed form": gc.recipes.network_deconvolution(graph=G).solve(),
        "templates": gc.recipes.network_deconvolution(graph=G, method="templates").solve(),
    }
    errors = {form: gc.metrics.relative_error(graph, truth) for form, graph in found.items()}
    print(f"{name}: relative error", ", ".join(f"{e:.3f} {form}" for form, e in errors.items()))
    assert errors["templates"] < 1e-4 and errors["observed"] > 0.3
    assert (errors["closed form"] < 1e-9) == (name == "all paths")
