"""The methods that take several steps, as uses of the drivers in ``model``."""
