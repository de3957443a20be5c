"""Solvers, the router that picks one, and the certificate. They know nothing of labels."""
