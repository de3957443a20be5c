"""Linear algebra that knows nothing of problems: systems, factors, eigenvectors, acceleration."""
