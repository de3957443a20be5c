"""Graphs that share the eigenvectors of stationary signals."""

from .spectral import spectral_templates

__all__ = ["spectral_templates"]
