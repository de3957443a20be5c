"""GL-SigRep (Dong et al., 2016) and gap filling: a graph and its clean signals, in turn."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...atoms.base import Deferred
from ...atoms.objectives import Smoothness, SquaredFrobenius
from ...atoms.sets import LaplacianSet
from ...data.numbers import choice, mean_degree, number
from ...data.signals import read_signals
from ...model.problem import Problem
from ...model.procedure import Procedure
from ...procedures.denoising import Denoising
from ...tuning.smoothness import BetaForContrast, BetaForDegree
from ..settings import at_most_one, if_set, prepared, recipe
from .degree_models import log_degree

# The default alpha of Dong et al. (2016). A graph that is learned from strongly smoothed signals
# reinforces its own errors.
_DEFAULT_ALPHA = 0.01


@recipe
def sigrep(
    X: Any,
    alpha: float | None = None,
    beta: float | None = None,
    *,
    k: float | None = None,
    gamma: float | None = None,
    gaps: str = "pairwise",
    n_rounds: int = 50,
    standardize: bool = False,
    nodes: str = "columns",
) -> Procedure:
    r"""Learn a graph and denoise the signals on it, in turn (GL-SigRep).

    .. math:: \min_{Y, L} \; \|X - Y\|_F^2 + \alpha \operatorname{tr}(Y L Y^T) + \beta \|L\|_F^2 ,
        \quad \operatorname{tr} L = n

    The answer is a local optimum, in which nodes may be isolated. ``variables["signals"]`` is
    :math:`X (I + \gamma L)^{-1}`, laid out like X and with any gaps filled.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column.
    alpha : float
        Strength of the denoising in the rounds. The default is the authors' 0.01, since a graph
        that is learned from strongly smoothed signals reinforces its own errors.
    beta : float
        Weight of the squared Laplacian. A larger beta / alpha is denser. The default is sparser
        the more the nearest neighbours stand out, down to log(n) - 1 neighbours per node.
    k : float
        Mean number of neighbours in the first round, in place of beta.
    gamma : float
        Strength of the denoising of the signals that are returned; it does not affect the graph.
        The default is alpha if that is given, and otherwise suits the noise found in the data.
    gaps : str
        "pairwise" learns the graph from observed entries alone. "joint" lets the filled values
        count too, as the formula does; they tend to confirm the graph that filled them.
    n_rounds : int
        The most rounds. They end sooner if the objective settles.
    standardize : bool
        Give every node mean 0 and variance 1 first. The signals come back in the data's units.
    nodes : str
        Whether the nodes are the "columns" or the "rows".

    References
    ----------
    Dong, Thanou, Frossard and Vandergheynst (2016), Learning Laplacian matrix in smooth graph
    signal representations.

    Examples
    --------
    >>> graph = sigrep([[0.0, 3.0]], alpha=1, beta=1).solve()
    >>> graph.variables["signals"].round(3)
    array([[1., 2.]])
    """
    at_most_one(k=k, beta=beta)
    raw = read_signals(X, nodes)
    n, (alpha, gamma) = len(raw), _strengths(alpha, gamma)
    is_joint = choice(gaps, "gaps", ("pairwise", "joint")) == "joint"
    params = {"alpha": alpha, "gaps": gaps, "n_rounds": n_rounds, **if_set(standardize=standardize)}
    weight: Deferred | float
    if beta is not None:
        weight = params["beta"] = number(beta, "beta", least=0)
    elif k is not None:
        weight = Deferred("beta", BetaForDegree(mean_degree(k, n), alpha))
    else:
        weight = Deferred("beta", BetaForContrast(max(float(np.log(n)) - 1, 1.0), alpha))
    smoothness = Smoothness(prepared(raw, nodes, standardize))
    objective = alpha * smoothness + weight * SquaredFrobenius(of="laplacian")
    problem = Problem(objective, [LaplacianSet(trace=n)]).reporting(**params)
    return Denoising(problem, raw, alpha, n_rounds, is_joint, gamma)


@recipe
def fill_gaps(
    X: Any,
    k: float | None = None,
    *,
    theta: float | None = None,
    alpha: float | None = None,
    gamma: float | None = None,
    gaps: str = "pairwise",
    n_rounds: int = 50,
    standardize: bool = False,
    nodes: str = "columns",
) -> Procedure:
    r"""Learn a log-degree graph and fill the gaps in the data from it, in turn.

    .. math:: \min_{Y, w \ge 0} \; \|O \circ (X - Y)\|_F^2 + \alpha \operatorname{tr}(Y L Y^T)
        + \frac{\alpha}{2 \theta} \left( \|w\|^2 - \sum_i \log d_i \right)

    O marks the observed entries. No node is isolated, so each has neighbours to be filled from.
    ``variables["signals"]`` is Y, laid out like X. If the graph is all that is wanted,
    ``log_degree`` on the data with its gaps is faster. The observed entries are denoised too: to
    keep them as they are, pass a tiny gamma.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix
        One observation per row and one node per column, with NaN for a gap.
    k : float
        Mean number of neighbours in the first round, as in ``log_degree``.
    theta : float
        Factor on the distances, in place of k. Larger is sparser.
    alpha : float
        Strength of the denoising in the rounds. The default is 0.01.
    gamma : float
        Strength of the denoising of the signals that are returned; it does not affect the graph.
        The default is alpha if that is given, and otherwise suits the noise found in the data.
    gaps : str
        "pairwise" learns the graph from observed entries alone. "joint" lets the filled values
        count too, as the formula does; they tend to confirm the graph that filled them.
    n_rounds : int
        The most rounds. They end sooner if the objective settles.
    standardize : bool
        Give every node mean 0 and variance 1 first, which helps if their levels differ and the
        gaps are scattered. The signals come back in the data's units.
    nodes : str
        Whether the nodes are the "columns" or the "rows".
    """
    raw, (alpha, gamma) = read_signals(X, nodes), _strengths(alpha, gamma)
    is_joint = choice(gaps, "gaps", ("pairwise", "joint")) == "joint"
    theta = None if theta is None else number(theta, "theta", above=0)
    problem = log_degree(raw, k, theta=theta, standardize=standardize)
    problem = problem.reporting(alpha=alpha, gaps=gaps, n_rounds=n_rounds)
    return Denoising(problem, raw, alpha, n_rounds, is_joint, gamma)


def _strengths(alpha: float | None, gamma: float | None) -> tuple[float, float | None]:
    """Return the strength of the rounds, and that of the signals unless it is to be chosen."""
    alpha = None if alpha is None else number(alpha, "alpha", above=0)
    return alpha or _DEFAULT_ALPHA, alpha if gamma is None else number(gamma, "gamma", above=0)
