"""How well a few atoms explain each signal, as a smooth function of the graph that makes them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..algebra.dictionaries import Kernels
from ..algebra.matrix_functions import trace_gradient
from ..algebra.pairdata import square_table
from ..algebra.support import Support
from ..arrays import Array
from ..runtime.budget import Budget
from ..runtime.threads import in_threads, slices, stop_if_abandoned
from ..solvers.first_order.proximal_steps import Evaluation

# A thread codes signals for about this many multiplications between checks of the time limit.
_WORK_PER_TASK = 2**27


class Fit(NamedTuple):
    """The best codes, and the loss's derivative in the logarithm of each kernel's time scale."""

    codes: Array
    dilations: Array


@dataclass(frozen=True, eq=False)
class DictionaryLoss:
    """The least ``||X - sum_s H_s g_s(L)||**2`` over the codes H.

    H is penalised by ``alpha`` times its l1 norm or, if ``n_atoms`` is set, has that many entries a
    row. Since H is optimal, the gradient in the weights is the one at fixed H (Danskin's theorem).
    """

    X: Array
    support: Support
    kernels: Kernels
    budget: Budget
    alpha: float = 0.0
    n_atoms: int = 0
    #: The warm start, where a call is given none.
    first: Fit | None = None

    def __call__(self, weights: Array, earlier: Fit | None = None) -> Evaluation:
        """Return the value and the gradient. The codes of ``earlier`` are the warm start."""
        n, adjacency = self.support.n, square_table(weights, self.support, 0.0)
        values, vectors = np.linalg.eigh(self.kernels.laplacian(adjacency))
        gains, derivatives = self.kernels.gains(values)
        atoms = (vectors * gains[:, None]).reshape(-1, n) @ vectors.T
        value, codes, atom_gradients = self._coded(atoms, earlier or self.first)
        rotated = vectors.T @ atom_gradients.reshape(-1, n, n) @ vectors
        rotated = rotated + rotated.transpose(0, 2, 1)
        gradient = trace_gradient(values, vectors, rotated, gains, derivatives)
        gradient = self.kernels.pull_back(adjacency, gradient)
        dilations = np.einsum("sii,si,i->s", rotated, derivatives, values)
        return Evaluation(value, (gradient + gradient.T)[self.support.pairs], Fit(codes, dilations))

    def _coded(self, atoms: Array, earlier: Fit | None) -> tuple[float, Array, Array]:
        """Return the loss, the best codes, and half the loss's gradient in the atoms."""
        from .coding_jit import add_gradients, lasso, pursuit

        gram, atom_gradients, value = atoms @ atoms.T, np.zeros(atoms.shape), 0.0
        codes = np.zeros((len(self.X), len(atoms)))

        def improve(rows: slice) -> slice:
            if earlier is not None:
                codes[rows] = earlier.codes[rows]
            if self.budget.seconds_left <= 0:
                return rows
            coder, limit = (pursuit, self.n_atoms) if self.n_atoms else (lasso, self.alpha)
            products = self.X[rows] @ atoms.T
            # A dense code costs up to the cube of the atoms, and a compiled call cannot be stopped.
            for part in slices(len(products), max(_WORK_PER_TASK // len(gram) ** 3, 1)):
                stop_if_abandoned()
                if self.budget.seconds_left > 0:
                    coder(gram, products[part], limit, codes[rows][part])
            return rows

        at_once = np.clip(_WORK_PER_TASK // atoms.size, 16, 1024)
        for rows in in_threads(improve, slices(len(codes), at_once)):
            squares, norm = add_gradients(self.X[rows], atoms, codes[rows], atom_gradients)
            value += squares + self.alpha * norm
        return value, codes, atom_gradients
