"""Graphs on which the data is smooth."""

__all__: list[str] = []
