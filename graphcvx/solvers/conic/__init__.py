"""The route through CVXPY to Clarabel and SCS, for any convex program."""
