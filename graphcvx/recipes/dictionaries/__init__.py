"""Graphs whose filters make a dictionary in which the signals are sparse."""
