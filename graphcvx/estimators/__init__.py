"""Estimators for scikit-learn's pipelines, searches and metrics."""

from .covariance import GraphicalLasso
from .learner import GraphLearner
from .neighbors import NeighborGraph

__all__ = ["GraphLearner", "GraphicalLasso", "NeighborGraph"]
