"""The alternating direction method of multipliers (ADMM): one loop, and three solvers on it."""
