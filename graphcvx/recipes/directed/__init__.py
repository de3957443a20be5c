"""Directed graphs: ``adjacency[i, j]`` is the effect of node i on node j."""
