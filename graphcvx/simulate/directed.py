"""Directed graphs, and the processes that run on them."""

__all__: list[str] = []
