"""Putting a graph to work on signals and labels."""

from .bank import FilterBank, apply_filter, filter_bank
from .basis import FourierBasis, fourier
from .designs import tight_wavelets, wavelets
from .kernels import heat, mexican_hat, spline
from .labels import propagate_labels
from .localization import heat_localization_bound, localization_bound, translate
from .pictures import plot
from .regression import RidgeFit, ridge
from .tikhonov import choose_gamma, denoise, fill_gaps, smoothness
from .transduction import Transduction, transduce

__all__ = [
    "FilterBank",
    "FourierBasis",
    "RidgeFit",
    "Transduction",
    "apply_filter",
    "choose_gamma",
    "denoise",
    "fill_gaps",
    "filter_bank",
    "fourier",
    "heat",
    "heat_localization_bound",
    "localization_bound",
    "mexican_hat",
    "plot",
    "propagate_labels",
    "ridge",
    "smoothness",
    "spline",
    "tight_wavelets",
    "transduce",
    "translate",
    "wavelets",
]
