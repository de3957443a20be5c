"""Reads a user's CVXPY code back into terms, so that the dedicated solvers can take it.

The code gets a symbol for each view of the graph. Its tree is then walked from the top: sums and
multiples split into terms, the outer atom is the function, and the affine part below it is the
view. Epsilon (Wytock, Wang and Kolter, 2015) compiles in this way.

These modules import CVXPY, which is slow, so they are imported only when there is code to read.
"""
