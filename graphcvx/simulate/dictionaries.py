"""Signals that are a few diffused sources."""

__all__: list[str] = []
