"""First steps that estimate eigenvectors, for the template problems to turn into graphs."""
