"""Baselines and graphical models."""
