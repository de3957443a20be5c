"""ADMM for template and commutator terms."""
