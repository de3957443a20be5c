"""What a notebook's user waits for: the slider, and pictures of a large graph."""

import os
from itertools import cycle
from pathlib import Path

import numpy as np

import graphcvx as gc

from .harness import Job


class Slider(Job):
    """Each move solves for a new k, draws, and encodes the picture that the browser is sent."""

    title = "Moving the slider on the 144 stations (target: 0.2 s)"

    def prepare(self):
        weather = gc.datasets.us_temperatures()
        recipe, values = gc.recipes.log_degree, range(2, 21)
        widget = gc.display.slider(recipe, weather.signals, "k", values, weather.coordinates)
        self.handle, self.moves = widget.children[0], cycle([3, 12, 5, 20, 7, 2, 16])

    def ours(self):
        self.handle.value = next(self.moves)


class LargePicture(Job):
    """From the solved graph to a PNG, with the layout included."""

    def __init__(self, plot):
        self.plot, self.title = plot, f"`{plot}` of MNIST's graph, 60,000 nodes"

    def prepare(self):
        with np.load(Path(os.environ["GRAPHCVX_DATA"]) / "mnist" / "mnist.npz") as mnist:
            self.graph, self.digits = gc.recipes.neighbor_graph(mnist["X"]).solve(), mnist["y"]

    def ours(self):
        from matplotlib.figure import Figure

        from graphcvx.display.panels import png

        figure = Figure(figsize=(8, 7), layout="constrained")
        by_digit = {"color" if self.plot == "plot" else "order": self.digits}
        getattr(self.graph, self.plot)(ax=figure, **by_digit)
        png(figure)


JOBS = [Slider()]
if "GRAPHCVX_DATA" in os.environ:
    JOBS += [LargePicture("plot"), LargePicture("plot_adjacency")]
