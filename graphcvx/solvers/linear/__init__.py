"""Linear systems on the nodes of a graph."""
