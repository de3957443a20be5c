"""Distances between nodes, and the search for near pairs.

A ``Finder`` keeps the list of candidate pairs. It starts from each point's likely nearest
neighbours. A *scan* is an exact range search, which adds every pair that is *within reach*: nearer
than a limit that its two nodes set (``Reach``). Column generation uses it to prove that no other
pair violates the KKT conditions. An ``Index`` runs both searches. Identical points are *twins*, and
only the first of each group, its *leader*, is searched.
"""
