"""One sparse regression per node."""
