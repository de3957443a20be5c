"""Primal-dual interior-point methods on a working set of pairs."""
