"""Distances between nodes, and the search for near pairs."""
