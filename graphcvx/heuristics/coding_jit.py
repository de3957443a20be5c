"""Compiled sparse coding: an active-set lasso, and orthogonal matching pursuit (OMP).

Each signal is written as a combination of a few atoms. ``gram`` holds the atoms' inner products,
row r of ``products`` holds those of signal r with the atoms, and ``codes`` is improved in place.
The atoms of a diffusion are so alike that first-order steps stall, so both methods solve exactly on
the active atoms, with a Cholesky factor that they update.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from ..arrays import Array
from ..runtime.jit import kernel, leaf_kernel, vector_kernel

# A relative ridge, which keeps dependent atoms from making the Cholesky factor singular.
_RIDGE = 1e-12
# The same for an atom that is all zeros.
_TINY = 1e-300
# An atom enters only if it wins by this relative margin, so that round-off cannot cause cycling.
_SLACK = 1e-9
# Atoms are screened in blocks of this many, a multiple of any SIMD width.
_BLOCK = 64


@partial(vector_kernel, _nrt=False)
def _solve(gram: Array, active: Array, size: int, known: int, factor: Array, x: Array) -> None:
    """Solve with the active atoms' Gram matrix in place. ``known`` rows of its factor are ready."""
    for i in range(known, size):
        for j in range(i + 1):
            entry = gram[active[i], active[j]]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if i == j:
                factor[i, i] = np.sqrt(
                    max(entry, 0.0) + _RIDGE * gram[active[i], active[i]] + _TINY
                )
            else:
                factor[i, j] = entry / factor[j, j]
    for i in range(size):
        entry = x[i]
        for k in range(i):
            entry -= factor[i, k] * x[k]
        x[i] = entry / factor[i, i]
    for i in range(size - 1, -1, -1):
        x[i] /= factor[i, i]
        for k in range(i):
            x[k] -= factor[i, k] * x[i]


@partial(vector_kernel, _nrt=False)
def _correlate(gram: Array, product: Array, active: Array, size: int, x: Array, out: Array) -> None:
    """Find the inner products of the atoms with what the active ones leave unexplained."""
    for k in range(out.size):
        out[k] = product[k]
    for i in range(size):
        row, amount = gram[active[i]], x[i]
        for k in range(out.size):
            out[k] -= amount * row[k]


@leaf_kernel
def _remove(active: Array, size: int, position: int, factor: Array) -> int:
    """Drop one active atom, and make the factor triangular again by Givens rotations."""
    for i in range(position, size - 1):
        active[i] = active[i + 1]
        for k in range(i + 2):
            factor[i, k] = factor[i + 1, k]
    for k in range(position, size - 1):
        length = np.hypot(factor[k, k], factor[k, k + 1])
        cos, sin = factor[k, k] / length, factor[k, k + 1] / length
        for i in range(k, size - 1):
            first, second = factor[i, k], factor[i, k + 1]
            factor[i, k], factor[i, k + 1] = cos * first + sin * second, cos * second - sin * first
    return size - 1


@leaf_kernel
def _list_active(code: Array, active: Array) -> int:
    size = 0
    for atom in range(code.size):
        active[size] = atom
        size += code[atom] != 0
    return size


@partial(vector_kernel, _nrt=False)
def _most_violated(
    gram: Array, product: Array, active: Array, size: int, x: Array, atoms: Array, signs: Array
) -> tuple[int, float]:
    """Return the inactive one of ``atoms`` most correlated with the residual, and that product."""
    best, most = -1, 0.0
    for atom in atoms:
        if signs[atom] == 0:
            left, row = product[atom], gram[atom]
            for i in range(size):
                left -= x[i] * row[active[i]]
            if abs(left) > abs(most):
                best, most = atom, left
    return best, most


@kernel
def lasso(gram: Array, products: Array, penalty: float, codes: Array) -> None:
    """Minimise the squared error plus ``penalty`` times the l1 norm, by an active-set method."""
    # The regressions' lasso starts with coordinate descent. On these atoms it took 2.6 times as
    # long (heat_diffusion, 200 signals on 20 nodes).
    count, level = len(gram), penalty / 2
    active, factor = np.empty(count + 1, np.int64), np.empty((count, count))
    signs, x, left = np.empty(count), np.empty(count), np.empty(count)
    candidates = np.empty(count + 1, np.int64)
    for row in range(len(codes)):
        code, product = codes[row], products[row]
        size, known, n_candidates = _list_active(code, active), np.int64(0), 0
        for atom in range(count):
            signs[atom] = np.sign(code[atom])
        for _ in range(4 * count):
            for i in range(size):
                x[i] = product[active[i]] - level * signs[active[i]]
            _solve(gram, active, size, known, factor, x)
            known, share, leaving = size, 1.0, -1
            for i in range(size):  # go only as far as every sign holds
                now = code[active[i]]
                if x[i] * signs[active[i]] < 0 and now / (now - x[i]) < share:
                    share, leaving = now / (now - x[i]), i
            for i in range(size):
                code[active[i]] += share * (x[i] - code[active[i]])
            if leaving >= 0:
                code[active[leaving]] = signs[active[leaving]] = 0.0
                known = size = _remove(active, size, leaving, factor)
                if share == 0 and leaving == size:
                    break  # the newest atom was let in by round-off
                continue
            best, most = _most_violated(
                gram, product, active, size, x, candidates[:n_candidates], signs
            )
            if abs(most) <= level * (1 + _SLACK):  # only now look at all the atoms again
                _correlate(gram, product, active, size, x, left)
                n_candidates, most = 0, 0.0
                for atom in range(count):
                    if abs(left[atom]) > level * (1 + _SLACK) and signs[atom] == 0:
                        candidates[n_candidates], n_candidates = atom, n_candidates + 1
                        if abs(left[atom]) > abs(most):
                            best, most = atom, left[atom]
                if not n_candidates:
                    break
                if 8 * n_candidates >= count:  # so long a list would save nothing
                    n_candidates = 0
            active[size], signs[best], size = best, np.sign(most), size + 1


@leaf_kernel
def _fit(
    gram: Array, product: Array, active: Array, size: int, known: int, factor: Array, x: Array
) -> float:
    """Fit the active atoms by least squares, and return the energy that they explain."""
    for i in range(size):
        x[i] = product[active[i]]
    _solve(gram, active, size, known, factor, x)
    explained = 0.0
    for i in range(size):
        explained += x[i] * product[active[i]]
    return explained


@partial(vector_kernel, _nrt=False)
def _most_useful(left: Array, squares: Array, gain: float) -> int:
    """Return the atom that would explain the most, if more than ``gain``, or else -1."""
    best = -1
    for first in range(0, left.size, _BLOCK):
        values, scales, hits = left[first : first + _BLOCK], squares[first : first + _BLOCK], 0
        for k in range(values.size):  # counting runs in SIMD, and rules out most blocks
            hits += values[k] * values[k] > gain * scales[k]
        for k in range(values.size if hits else 0):
            if values[k] ** 2 > (1 + _SLACK) * gain * scales[k]:
                best, gain = first + k, values[k] ** 2 / scales[k]
    return best


@kernel
def pursuit(gram: Array, products: Array, most: int, codes: Array) -> None:
    """Choose up to ``most`` atoms by orthogonal matching pursuit, or keep better earlier ones."""
    count = len(gram)
    active, factor = np.empty(count + 1, np.int64), np.empty((most, most))
    x, left, squares = np.empty(most), np.empty(count), np.diag(gram).copy()
    for row in range(len(codes)):
        code, product = codes[row], products[row]
        size = _list_active(code, active)
        to_beat, explained = _fit(gram, product, active, size, np.int64(0), factor, x), 0.0
        for i in range(size):
            code[active[i]] = x[i]
        size = np.int64(0)
        while size < most:
            _correlate(gram, product, active, size, x, left)
            best = _most_useful(left, squares, _RIDGE * explained)
            if best < 0:
                break
            active[size], size = best, size + 1
            explained = _fit(gram, product, active, size, size - 1, factor, x)
        if explained > to_beat:
            code[:] = 0.0
            for i in range(size):
                code[active[i]] = x[i]


@vector_kernel
def add_gradients(X: Array, atoms: Array, codes: Array, gradients: Array) -> tuple[float, float]:
    """Add H'(H D - X) to ``gradients``. Return the squared error, and the l1 norm of H."""
    active, error = np.empty(len(atoms) + 1, np.int64), np.empty(X.shape[1])
    squares, norm = 0.0, 0.0
    for row in range(len(X)):
        code = codes[row]
        size = _list_active(code, active)
        left = X[row]
        for k in range(error.size):
            error[k] = -left[k]
        for i in range(size):
            atom, amount = atoms[active[i]], code[active[i]]
            for k in range(error.size):
                error[k] += amount * atom[k]
        for k in range(error.size):
            squares += error[k] * error[k]
        for i in range(size):
            gradient, amount = gradients[active[i]], code[active[i]]
            norm += abs(amount)
            for k in range(error.size):
                gradient[k] += amount * error[k]
    return squares, norm
