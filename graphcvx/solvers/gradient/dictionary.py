"""How well a few atoms explain each signal, as a smooth function of the graph that makes them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...algebra.dictionaries import Kernels
from ...algebra.matrix_functions import trace_gradient
from ...algebra.pairdata import square_table
from ...algebra.support import Array, Support
from ...threads import for_slices
from ..base import Budget
from .steps import Slope

_WORK_PER_TASK = 2**28


class Fit(NamedTuple):
    """The best codes, and the loss's derivative in the logarithm of each kernel's time scale."""

    codes: Array
    dilations: Array


@dataclass(frozen=True, eq=False)
class DictionaryLoss:
    """The least ``||X - sum_s H_s g_s(L)||**2`` over the codes H.

    H pays ``alpha`` times its l1 norm or, if ``n_atoms`` is set, has that many entries a row.
    Since H is optimal, the gradient in the weights is the one at fixed H.
    """

    X: Array
    support: Support
    kernels: Kernels
    budget: Budget
    alpha: float = 0.0
    n_atoms: int = 0

    def __call__(self, weights: Array, earlier: Fit | None = None) -> Slope:
        """Return the value and the gradient, looking for the best codes from earlier ones."""
        n, adjacency = self.support.n, square_table(weights, self.support, 0.0)
        values, vectors = np.linalg.eigh(self.kernels.laplacian(adjacency))
        gains, slopes = self.kernels.gains(values)
        # Atoms, signals and errors are rows, in the basis of the eigenvectors.
        atoms, spectra = (vectors * gains[:, None]).reshape(-1, n), self.X @ vectors
        codes = self._coded(atoms, spectra, earlier)
        errors = codes @ atoms - spectra
        rotated = vectors.T @ (codes.T @ errors).reshape(-1, n, n)
        rotated = rotated + rotated.transpose(0, 2, 1)
        pull = trace_gradient(values, vectors, rotated, gains, slopes)
        pull = self.kernels.pull_back(adjacency, pull)
        return Slope(
            float(np.vdot(errors, errors) + self.alpha * np.abs(codes).sum()),
            (pull + pull.T)[self.support.pairs],
            Fit(codes, np.einsum("sii,si,i->s", rotated, slopes, values)),
        )

    def _coded(self, atoms: Array, spectra: Array, earlier: Fit | None) -> Array:
        from .coding import lasso, pursuit

        gram, products = atoms @ atoms.T, spectra @ atoms.T
        codes = np.zeros(products.shape) if earlier is None else earlier.codes.copy()

        def improve(rows: slice) -> None:
            if self.budget.seconds_left <= 0:
                return
            if self.n_atoms:
                pursuit(gram, products[rows], self.n_atoms, codes[rows])
            else:
                lasso(gram, products[rows], self.alpha, codes[rows])

        for_slices(
            improve, len(codes), _WORK_PER_TASK // (atoms.size * (self.n_atoms or len(gram)))
        )
        return codes
