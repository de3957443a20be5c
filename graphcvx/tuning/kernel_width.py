"""Chooses the width of a Gaussian kernel."""

from __future__ import annotations

from dataclasses import dataclass

from ..heuristics.nearest_pairs import NearestPairs
from ..model.search import ChosenOnce, Trials


@dataclass(frozen=True)
class MeanRadius(ChosenOnce):
    """The mean distance to the k-th neighbour, among the pairs that the masks allow."""

    neighbours: NearestPairs

    def __str__(self) -> str:
        return "the mean distance to the k-th neighbour"

    def first_guess(self, trials: Trials) -> float:
        graph = trials.search.lowering.graphs[trials.graphs[0]]
        return float(self.neighbours.among(graph.nodes, graph.candidates).radii.mean())
