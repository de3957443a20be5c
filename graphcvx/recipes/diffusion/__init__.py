"""Graphs from diffused signals: non-stationary, bandlimited, or on a product of two graphs."""
