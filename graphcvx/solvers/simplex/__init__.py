"""The dual simplex method, for linear programs over a diffusion polytope."""
