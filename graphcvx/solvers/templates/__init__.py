"""Template and commutator terms."""
