"""Ascent on the multipliers of the degrees, for programs strictly convex in every weight."""
