"""The vocabulary of problems: objectives, sets, constraints and couplings."""
