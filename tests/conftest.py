import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import graphcvx as gc

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def weather():
    return gc.datasets.us_temperatures()


@pytest.fixture
def X():
    return np.random.default_rng(0).standard_normal((30, 12))


@pytest.fixture
def frame(X):
    import pandas as pd

    return pd.DataFrame(X, columns=list("abcdefghijkl"))


@pytest.fixture(scope="session")
def real_data():
    if "GRAPHCVX_DATA" not in os.environ:
        pytest.skip("GRAPHCVX_DATA does not name the folder of real data")
    return Path(os.environ["GRAPHCVX_DATA"])
