"""Graph dictionary learning: graphs over which each signal has spread from a few nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..algebra.dictionaries import PolynomialKernels
from ..atoms.objectives import GradientStep, SquaredFrobenius
from ..atoms.sets import LaplacianSet
from ..data.kernels import read_polynomials, read_taus
from ..data.numbers import count, number
from ..data.signals import Signals, read_signals
from ..errors import InputError
from ..heuristics.background import background_of
from ..model.problem import Problem
from ..model.procedure import Procedure
from ..procedures.dictionaries import DictionaryLearning
from .settings import if_set, prepared, recipe

# The default alpha, as a share of the signals' root mean square r, so that it has their unit.
_ALPHA = 0.05
# The default beta, as a share of alpha r m, which is the scale of the penalty on m signals' codes.
_BETA = 0.015
# (1 - x / 4)**4 and (1 - x / 2)**4, which are near exp(-x) and exp(-2.5 x).
_LOW_PASS = PolynomialKernels(
    np.array([np.polynomial.polynomial.polypow([1, -a], 4) for a in (0.25, 0.5)])
)


@recipe
def heat_diffusion(
    X: Any,
    taus: Sequence[float] = (0.5, 2.0),
    *,
    alpha: float | None = None,
    beta: float | None = None,
    n_atoms: int | None = None,
    learn_taus: bool = False,
    n_edges: int | None = None,
    prune: float = 0.3,
    n_rounds: int = 300,
    center: bool | None = None,
    standardize: bool = False,
    nodes: str = "columns",
) -> Procedure:
    r"""Learn the graph over which each signal is heat that has spread from a few nodes.

    .. math:: \min_{L, H} \; \|X - \sum_s H_s e^{-\tau_s L}\|_F^2 + \alpha \|H\|_1
        + \beta \|L\|_F^2 , \quad \operatorname{tr} L = n

    The answer is a local optimum. ``variables`` holds the "codes" H, of shape (samples, taus,
    nodes), which show the sources; the "signals" that they explain, "background" included; and
    the "taus".

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column, without gaps.
    taus : list of float
        How long the heat has spread, on a graph whose mean degree is 1. Rough values will do.
    alpha : float
        Penalty on the sources. The default is 0.05 r, where r is the root mean square of the
        signals, less their background, about their own means.
    beta : float
        Weight of the squared Laplacian, which keeps hubs from taking all the weight.
        The default is 0.015 alpha r times the number of samples.
    n_atoms : int
        The most sources in a signal, in place of their penalty alpha.
    learn_taus : bool
        Adjust the taus too. Use it with n_atoms: a penalty favours short times, so under alpha
        they shrink whatever the truth.
    n_edges : int
        Keep at most this many of the strongest edges, in place of prune, and refit them.
    prune : float
        Drop the edges under this share of the usual weight at both their ends, and refit the
        others. With 0, the answer is the formula's.
    n_rounds : int
        The most rounds, before pruning and again after. They end sooner if the objective settles.
    center : bool
        Set a background aside first: each node's median, then each signal's. By default, each is
        set aside if it is more than sparse sources would explain.
    standardize : bool
        Give every node mean 0 and variance 1 first. The signals come back in the data's units.
    nodes : str
        Whether the nodes are the "columns" or the "rows".

    References
    ----------
    Thanou, Dong, Kressner and Frossard (2017), Learning heat diffusion graphs.
    """
    raw, signals = _read(X, nodes, standardize)
    kernels, (n, m) = read_taus(taus), raw.values.shape
    X = signals.dense().T
    rms = float(np.sqrt((X - background_of(X, kernels, center)[0]).var(axis=1).mean()))
    if alpha is not None and n_atoms is not None:
        raise InputError("Pass either alpha, or n_atoms: each of them makes the sources few.")
    alpha = _ALPHA * rms if alpha is None else number(alpha, "alpha", above=0)
    beta = _BETA * alpha * rms * m if beta is None else number(beta, "beta", least=0)
    coding = {"alpha": alpha} if n_atoms is None else {"n_atoms": _checked(n_atoms, n)}
    objective = GradientStep(signals) + beta * SquaredFrobenius(of="laplacian")
    problem = Problem(objective, [LaplacianSet(trace=n)]).reporting(
        taus=tuple(kernels.taus.tolist()),
        **coding,
        beta=beta,
        **if_set(learn_taus=learn_taus, standardize=standardize),
    )
    return DictionaryLearning(
        problem, raw, [kernels], coding, n_edges, prune, n_rounds, center, learn_taus
    )


@recipe
def polynomial_dictionary(
    X: Any,
    kernels: Any = None,
    *,
    n_atoms: int | None = None,
    n_edges: int | None = None,
    prune: float = 0.3,
    n_rounds: int = 300,
    center: bool | None = None,
    standardize: bool = False,
    nodes: str = "columns",
) -> Procedure:
    r"""Learn the graph on which each signal is a few known filters, each centred on a node.

    .. math:: \min_{W, H} \; \|X - \sum_s H_s g_s(L_n)\|_F^2 , \quad \|H_{r \cdot}\|_0 \le T

    The normalised Laplacian :math:`L_n` ignores the scale of W, which is fixed at a mean degree
    of 1. The answer is a local optimum. ``variables`` holds the "codes" H, of shape (samples,
    kernels, nodes), and the "signals" that they explain, "background" included.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column, without gaps.
    kernels : table
        One row of coefficients for each polynomial g, from the constant up. The default is the
        authors' example: exp(-2x) and 1 - exp(-x), to degree 15; or two low-pass kernels, if
        those fit better.
    n_atoms : int
        The most atoms T in a signal. The default is 6, or a third of the nodes if that is less.
    n_edges : int
        Keep at most this many of the strongest edges, in place of prune, and refit them.
    prune : float
        Drop the edges under this share of the usual weight at both their ends, and refit the
        others. With 0, the answer is the formula's.
    n_rounds : int
        The most rounds, before pruning and again after. They end sooner if the objective settles.
    center : bool
        Set a background aside first: each node's median, then each signal's. By default, each is
        set aside if it is more than sparse sources would explain.
    standardize : bool
        Give every node mean 0 and variance 1 first. The signals come back in the data's units.
    nodes : str
        Whether the nodes are the "columns" or the "rows".

    References
    ----------
    Petric Maretic, Thanou and Frossard (2017), Graph learning under sparsity priors.
    """
    raw, signals = _read(X, nodes, standardize)
    polynomials, n = read_polynomials(kernels), len(raw)
    usual = min(6, (n + 1) // 3)
    coding = {"n_atoms": usual if n_atoms is None else _checked(n_atoms, n)}
    given = {} if kernels is None else {"kernels": polynomials.coefficients.copy()}
    problem = Problem(GradientStep(signals), [LaplacianSet(trace=n)]).reporting(
        **given, **coding, **if_set(standardize=standardize)
    )
    options = [polynomials, *[_LOW_PASS] * (kernels is None)]
    return DictionaryLearning(problem, raw, options, coding, n_edges, prune, n_rounds, center)


def _checked(n_atoms: int, n: int) -> int:
    if count(n_atoms, "n_atoms", 1) >= n:
        raise InputError(
            f"{n_atoms} atoms fit any signal on any graph of {n} nodes. Lower n_atoms."
        )
    return int(n_atoms)


def _read(X: Any, nodes: str, standardize: bool) -> tuple[Signals, Signals]:
    raw = read_signals(X, nodes)
    raw.refuse_gaps("Sparse coding")
    signals = prepared(raw, nodes, standardize)
    if not np.ptp(signals.dense(), axis=0).any():
        raise InputError("All nodes of X have the same values, which shows no sources. Check X.")
    return raw, signals
