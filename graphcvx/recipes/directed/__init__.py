"""Directed graphs: ``adjacency[i, j]`` is the effect of node i on node j."""

from .kernels import kernel_sem
from .process import causal_graph_process
from .structural import sem
from .switched import switched_sem

__all__ = ["causal_graph_process", "kernel_sem", "sem", "switched_sem"]
