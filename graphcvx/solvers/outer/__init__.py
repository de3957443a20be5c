"""Loops around any solver: multipliers for the terms that it does not take, and a working set."""
