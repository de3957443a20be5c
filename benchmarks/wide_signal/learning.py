"""Smoothing, regression and labels."""

from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import laplacian

from graphcvx import signal as sg

from ..filtering import distance, pygsp_graph
from .table import DENSE, Match, case


@case("`smoothness`")
def smoothness(d):
    peers = {
        "SciPy": lambda: d.x @ (laplacian(d.W) @ d.x),
        "PyGSP": lambda: pygsp_graph(d.W).dirichlet_energy(d.x),
    }
    return Match(lambda: sg.smoothness(d.W, d.x), peers)


@case("`denoise`")
def denoise(d):
    peers = d.solvers(lambda: (sparse.eye_array(d.n) + laplacian(d.W).tocsr(), d.x[:, None]))
    return Match(lambda: sg.denoise(d.W, d.x, 1)[:, None], peers, slack=1e-9)


@case("`choose_gamma`", DENSE)
def choose_gamma(d):
    y = d.smooth[:, 0] + 0.5 * d.x

    def by_eigenvectors():
        values, U = linalg.eigh((L := laplacian(d.W)).toarray(), driver="evd")
        gammas = np.geomspace(0.03, 100, 22) / L.diagonal().mean()
        removed = 1 - 1 / (1 + np.outer(gammas, values))
        return gammas[np.argmin(removed**2 @ (y @ U) ** 2 / removed.sum(axis=1) ** 2)]

    def error(gamma):
        return distance(sg.denoise(d.W, y, gamma), d.smooth[:, 0])

    return Match(lambda: sg.choose_gamma(d.W, y), {"SciPy eigh": by_eigenvectors}, error, 0.01)


def harmonic(d, is_known, values):
    def system():
        rows = laplacian(d.W).tocsr()[~is_known]
        return rows[:, ~is_known], -(rows[:, is_known] @ values[is_known])

    return d.solvers(system)


@case("`fill_gaps`")
def fill_gaps(d):
    from pygsp.learning import regression_tikhonov

    is_known = np.arange(d.n) % 2 == 0
    x, peers = np.where(is_known, d.x, np.nan), harmonic(d, is_known, d.x[:, None])
    if d.is_factorable:
        peers["PyGSP"] = lambda: regression_tikhonov(pygsp_graph(d.W), x, is_known)[1::2, None]
    return Match(lambda: sg.fill_gaps(d.W, x)[1::2, None], peers, slack=1e-9)


def propagation(method, d):
    Y, eye = 1.0 * (d.labels[:, None] == range(4)), sparse.eye_array(d.n)
    known, gamma = sparse.diags_array(1.0 * d.is_known), 1 / d.L.diagonal().mean()
    peers = {
        "harmonic": harmonic(d, d.is_known, Y),
        "soft": d.solvers(lambda: (known + gamma * laplacian(d.W).tocsr(), Y)),
        "spreading": d.solvers(lambda: (eye + 99 * laplacian(d.W, normed=True).tocsr(), Y)),
    }
    compared = ~d.is_known if method == "harmonic" else slice(None)
    return Match(
        lambda: sg.propagate_labels(d.W, d.labels, -1, True, method=method)[1][compared],
        peers[method],
    )


for name in ("harmonic", "soft", "spreading"):
    case(f"`propagate_labels`, {name}")(partial(propagation, name))


@case("`ridge`")
def ridge(d):
    F, is_known = d.rng.standard_normal((d.n, 20)), np.arange(d.n) % 2 == 0
    y = np.where(is_known, d.x, np.nan)

    def normal_equations():
        known = F[is_known] - F[is_known].mean(axis=0)
        matrix = known.T @ known + np.eye(20) + F.T @ (laplacian(d.W) @ F)
        b = linalg.solve(matrix, known.T @ y[is_known], assume_a="pos")
        return (f := F @ b) + np.mean((y - f)[is_known])

    return Match(lambda: sg.ridge(d.W, F, y).fitted, {"SciPy": normal_equations})


@case("`RidgeFit.predict`")
def predict(d):
    from sklearn.linear_model import Ridge

    F = d.rng.standard_normal((d.n, 20))
    ours, theirs = sg.ridge(d.W, F, d.x, gamma=0), Ridge().fit(F, d.x)
    return Match(lambda: ours.predict(F), {"scikit-learn": lambda: theirs.predict(F)})


@case("`transduce`", DENSE)
def transduce(d):
    import cvxpy as cp

    labels = np.where(d.is_known, d.classes % 2, -1)

    def by_cvxpy():
        atoms = d.banks[1].filter(np.eye(d.n, d.is_known.sum())).transpose(2, 1, 0)
        b = cp.Variable((6, d.n))
        misfit = 2 * labels[d.is_known] - 1 - sum(A @ b[j] for j, A in enumerate(atoms))
        penalty = 0.3 * cp.sum(cp.norm(b[1:], axis=0)) + 0.1 * cp.sum_squares(b[0])
        cp.Problem(cp.Minimize(cp.sum_squares(misfit) + penalty)).solve()
        return d.banks[1].filter(b.value.T)

    return Match(
        lambda: sg.transduce(d.banks[0], labels, alpha=0.3, ridge=0.1).scores[:, 1],
        {"PyGSP and CVXPY": by_cvxpy},
        slack=1e-3,
    )
