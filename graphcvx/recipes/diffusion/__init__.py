"""Other models of diffused signals, and product graphs."""

__all__: list[str] = []
