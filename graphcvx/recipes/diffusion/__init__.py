"""Graphs from diffused signals: non-stationary, bandlimited, or on a product of two graphs."""

from .bandlimited import bandlimited
from .deconvolution import network_deconvolution
from .nonstationary import nonstationary
from .polytope import diffusion_polytope
from .product import product_graph

__all__ = [
    "bandlimited",
    "diffusion_polytope",
    "network_deconvolution",
    "nonstationary",
    "product_graph",
]
