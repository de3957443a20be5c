"""Daitch's loss, with terms on single edges and on the degrees."""
