"""Several separable problems whose edges are coupled."""
