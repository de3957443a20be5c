"""Graphs on which the data is smooth."""
