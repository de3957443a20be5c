"""The alternating direction method of multipliers, for three kinds of program."""
