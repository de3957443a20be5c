"""Signals diffused on graphs and on their products."""

__all__: list[str] = []
