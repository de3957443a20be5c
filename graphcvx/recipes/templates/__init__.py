"""Graphs that share the eigenvectors of stationary signals."""

from .commuting import joint_templates, log_spect
from .spectral import spectral_templates

__all__ = ["joint_templates", "log_spect", "spectral_templates"]
