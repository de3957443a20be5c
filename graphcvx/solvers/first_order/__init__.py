"""Proximal gradient and primal-dual methods, for terms with a gradient or a prox."""
