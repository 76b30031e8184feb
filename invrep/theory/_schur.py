"""The Newton system of `_saddle`, solved through the smaller of its two Schur complements.

Shapes: S states, K symbols, and D parameters for each symbol.
"""

from collections.abc import Callable

import numpy as np

from invrep.theory._checks import Array
from invrep.theory._points import TINY

REGULARIZATIONS = (1e-14, 1e-11, 1e-8, 1e-5)  # relative to the diagonal, tried in this order

type _LinearSolver = Callable[[Array, Array], tuple[Array, Array]]


def factorize_system(diagonal: Array, coupling: Array, blocks: Array) -> _LinearSolver:
    """Factorize [[diag(diagonal), couplingᵀ], [coupling, blockdiag(blocks)]].

    Args:
        diagonal: [S].
        coupling: [K, D, S].
        blocks: [K, D, D].

    Returns:
        A function from the right-hand sides [S] and [K, D] to the solution, in the same shapes.

    Raises:
        numpy.linalg.LinAlgError: If the matrix is not positive definite after regularization.
    """
    symbol_count, parameter_count, state_count = coupling.shape
    is_wide = symbol_count * parameter_count > state_count
    eliminate = _eliminate_symbols if is_wide else _eliminate_states
    block_diagonals = np.einsum("kii->ki", blocks)  # a writable view
    block_diagonals += TINY
    for regularization in REGULARIZATIONS:
        block_diagonals *= 1 + regularization
        try:
            return eliminate(diagonal * (1 + regularization), coupling, blocks)
        except np.linalg.LinAlgError:
            continue
    raise np.linalg.LinAlgError("the Newton system is not positive definite")


def _eliminate_states(diagonal: Array, coupling: Array, blocks: Array) -> _LinearSolver:
    """Factorize through the Schur complement of size K·D."""
    root = np.sqrt(diagonal)
    scaled = coupling.reshape(-1, len(diagonal)) / root
    complement = -(scaled @ scaled.T)
    np.einsum("kikj->kij", complement.reshape(*blocks.shape[:2], *blocks.shape[:2]))[:] += blocks
    solve_complement = _factorize_cholesky(complement)

    def solve(by_state: Array, by_symbol: Array) -> tuple[Array, Array]:
        d_theta = solve_complement(by_symbol.ravel() - scaled @ (by_state / root))
        return (by_state / root - d_theta @ scaled) / root, d_theta.reshape(by_symbol.shape)

    return solve


def _eliminate_symbols(diagonal: Array, coupling: Array, blocks: Array) -> _LinearSolver:
    """Factorize through the Schur complement of size S."""
    scales = np.sqrt(np.einsum("kii->ki", blocks))[:, None]
    inverse_roots = np.linalg.inv(np.linalg.cholesky(blocks / scales / scales.mT)) / scales
    scaled = (inverse_roots @ coupling).reshape(-1, len(diagonal))
    complement = -(scaled.T @ scaled)
    np.einsum("ii->i", complement)[:] += diagonal
    solve_complement = _factorize_cholesky(complement)

    def solve(by_state: Array, by_symbol: Array) -> tuple[Array, Array]:
        whitened = np.matvec(inverse_roots, by_symbol)
        d_nu = solve_complement(by_state - whitened.ravel() @ scaled)
        return d_nu, np.vecmat(whitened - (scaled @ d_nu).reshape(whitened.shape), inverse_roots)

    return solve


def _factorize_cholesky(matrix: Array) -> Callable[[Array], Array]:
    from scipy.linalg import lapack  # imported on first use, because it is slow to load

    factor, status = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    if status:
        raise np.linalg.LinAlgError("the Schur complement is not positive definite")
    return lambda vector: lapack.dpotrs(factor, vector, lower=True)[0]
