"""Checks shared by the tests of procedures that alternate."""

import numpy as np


def laplacian(W):
    return np.diag(W.sum(axis=1)) - W


def never_rises(result):
    values = np.array([step["objective"] for step in result.history if "objective" in step])
    return len(values) > 2 and np.all(np.diff(values) <= 1e-9 * np.abs(values[1:]))
