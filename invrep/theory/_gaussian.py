"""Encoders of a Gaussian X ~ N(0, Σ), with Y = y·X and A = a·X (§5, Appendix C.5).

Everything is computed on ξ ~ N(0, I), where X = Rξ: there a linear encoder is a projection.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from invrep.errors import InputError
from invrep.theory import _checks
from invrep.theory._checks import Array
from invrep.theory._points import TINY, Point
from invrep.theory._regression import RegressionRegion

RANK_TOLERANCE = 1e-13  # relative size under which a singular value counts as zero
INPUT_TOLERANCE = (
    1e-8  # relative size of the asymmetry or negative eigenvalue tolerated in an input
)


class _Whitening:
    """R [d, rank] with RRᵀ = Σ, and a left inverse of it."""

    def __init__(self, cov: ArrayLike) -> None:
        sigma = _checks.check_array("cov", cov, None, None)
        if len(sigma) != sigma.shape[1]:
            raise InputError(f"cov must be square, not of shape {sigma.shape}")
        # Rank is computed from correlations, so that the units of a feature cannot hide it.
        self.std = np.sqrt(np.abs(sigma.diagonal()))
        scale = np.where(self.std > 0, self.std, 1.0)
        values, vectors = _decompose_semidefinite("cov", sigma / scale / scale[:, None])
        kept = values > RANK_TOLERANCE * values[-1]
        self.root = self.std[:, None] * vectors[:, kept] * np.sqrt(values[kept])
        self.inverse = (vectors[:, kept] / np.sqrt(values[kept])).T / scale

    def compute_loadings(self, name: str, weights: ArrayLike) -> Array:
        """Return v [rank] such that weights·X = v·ξ."""
        vector = _checks.check_array(name, weights, len(self.root))
        loadings = vector @ self.root
        constant = np.linalg.norm(loadings) <= RANK_TOLERANCE * np.linalg.norm(vector * self.std)
        return np.zeros_like(loadings) if constant else loadings


def _decompose_semidefinite(name: str, matrix: Array) -> tuple[Array, Array]:
    if not np.allclose(matrix, matrix.T, rtol=0, atol=INPUT_TOLERANCE):
        raise InputError(f"{name} is not symmetric")
    values, vectors = np.linalg.eigh(matrix)
    if (values < -INPUT_TOLERANCE).any():
        raise InputError(f"{name} is not positive semidefinite")
    return values, vectors


def _normalize_vector(vector: Array) -> Array:
    return vector / max(float(np.linalg.norm(vector)), TINY)


def gaussian_region(cov: ArrayLike, y: ArrayLike, a: ArrayLike) -> RegressionRegion:
    """Build the region of two labels that are linear in a Gaussian X (Assumption 5.1).

    Args:
        cov: Σ, as [d, d].
        y: The coefficients of Y = y·X, as [d].
        a: The coefficients of A = a·X, as [d].

    Returns:
        The region with Var Y = yᵀΣy, Var A = aᵀΣa and Cov(Y, A) = yᵀΣa.

    Raises:
        InputError: If the shapes differ, or `cov` is not positive semidefinite.
    """
    x = _Whitening(cov)
    u, v = x.compute_loadings("y", y), x.compute_loadings("a", a)
    rho = float(np.clip(_normalize_vector(u) @ _normalize_vector(v), -1, 1))
    return RegressionRegion(float(u @ u), float(v @ v), rho)


def linear_code(
    cov: ArrayLike,
    y: ArrayLike,
    a: ArrayLike,
    *,
    lam: float | None = None,
    budget: float | None = None,
) -> Array:
    """Compute the linear encoder that is optimal at λ or under a budget (Theorems 5.5 and C.4).

    Z has variance 1, or is constant where that is optimal.

    Args:
        cov: Σ, as [d, d].
        y: The coefficients of Y = y·X, as [d].
        a: The coefficients of A = a·X, as [d].
        lam: The Lagrange multiplier, from 0 to ∞.
        budget: The maximum leakage, as a variance.

    Returns:
        w [d] such that Z = w·X is optimal.

    Raises:
        InputError: If the problem is invalid, if not exactly one of `lam` and `budget` is given, or
            if no linear encoder meets `budget`.

    >>> linear_code(np.eye(2), y=[1, 1], a=[0, 1], lam=np.inf).round(6) + 0
    array([1., 0.])
    """
    _checks.check_tradeoff(lam, budget)
    region, x = gaussian_region(cov, y, a), _Whitening(cov)
    best = region.within(budget) if budget is not None else region.optimum(lam or 0.0)
    alpha = best.leakage / region.var_a if region.var_a else 0.0
    target, attribute = (
        _normalize_vector(x.compute_loadings("y", y)),
        _normalize_vector(x.compute_loadings("a", a)),
    )
    residual = target - (target @ attribute) * attribute
    if (
        np.linalg.norm(residual) < INPUT_TOLERANCE
    ):  # Y is a multiple of A, so only unrelated features dilute it
        residual = np.zeros_like(residual)
        if 0 < alpha < 1 - INPUT_TOLERANCE:
            if len(residual) < 2:
                raise InputError("no linear encoder meets this budget, since X is a multiple of A")
            residual = np.linalg.svd(attribute[None])[2][-1]
    attribute_coefficient = math.copysign(math.sqrt(alpha), region.rho)
    return (
        attribute_coefficient * attribute + math.sqrt(1 - alpha) * _normalize_vector(residual)
    ) @ x.inverse


def linear_point(
    cov: ArrayLike, y: ArrayLike, a: ArrayLike, matrix: ArrayLike, noise: ArrayLike = 0.0
) -> Point:
    """Compute the exact point of Z = matrix·X + noise·N(0, I).

    Args:
        cov: Σ, as [d, d].
        y: The coefficients of Y = y·X, as [d].
        a: The coefficients of A = a·X, as [d].
        matrix: The encoder, as [k, d] or [d].
        noise: Standard deviations: one for all of Z, or [k].

    Returns:
        (Var E[Y|Z], Var E[A|Z]).

    Raises:
        InputError: If the shapes differ, or `cov` is not positive semidefinite.

    >>> [round(x, 6) for x in linear_point(np.diag([4, 1]), [1, 1], [0, 1], matrix=[1, 1])]
    [5.0, 0.2]
    """
    x = _Whitening(cov)
    dimension, rank = x.root.shape
    rows = _checks.check_array("matrix", _checks.add_leading_axes(matrix, 2), None, dimension)
    noise_std = _checks.check_nonnegative("noise", _checks.add_leading_axes(noise, 1), None)
    if len(noise_std) not in (1, len(rows)):
        raise InputError(f"noise must contain 1 or {len(rows)} numbers, not {len(noise_std)}")
    # A coordinate's scale changes nothing that Z reveals, so it must not change the computed rank.
    row_scales = np.maximum(np.abs(rows * x.std).max(axis=1), noise_std)[:, None]
    loadings = np.hstack([rows @ x.root, noise_std * np.eye(len(rows))]) / np.maximum(
        row_scales, TINY
    )
    _, singular, basis = np.linalg.svd(loadings, full_matrices=False)
    row_space = basis[singular > RANK_TOLERANCE * max(singular[0], 1.0), :rank]
    u, v = row_space @ x.compute_loadings("y", y), row_space @ x.compute_loadings("a", a)
    return Point(float(u @ u), float(v @ v))


@dataclass(frozen=True, eq=False)
class RevealingCode:
    """An encoder that reveals each of k independent projections with its own probability.

    Attributes:
        directions: The projections, as [k, d].
        probabilities: The probability of revealing each, as [k].
    """

    directions: Array  # [k, d]
    probabilities: Array  # [k]

    def encode(self, x: ArrayLike, seed: int | np.random.Generator | None = None) -> Array:
        """Draw the representation of each sample.

        Args:
            x: The samples, as [n, d].
            seed: A seed or a generator.

        Returns:
            Z [n, 2k]: the projections, 0 where hidden, then indicators of those revealed.

        Raises:
            InputError: If `x` has the wrong shape or is not finite.
        """
        values = _checks.check_array("x", x, None, self.directions.shape[1]) @ self.directions.T
        is_revealed = np.random.default_rng(seed).random(values.shape) < self.probabilities
        return np.hstack([values * is_revealed, is_revealed])


def revealing_code(cov: ArrayLike, explained: ArrayLike) -> RevealingCode:
    """Build an encoder with Var E[X|Z] = `explained` (Theorem 5.4).

    The printed proof rescales Z, which changes nothing that Z reveals. This one diagonalises
    Σ^(−½)·M·Σ^(−½) and reveals each direction with its eigenvalue as the probability.

    Args:
        cov: Σ, as [d, d].
        explained: M, as [d, d], with 0 ⪯ M ⪯ Σ.

    Returns:
        The encoder.

    Raises:
        InputError: If the shapes differ, or M or Σ − M is not positive semidefinite.

    >>> revealing_code(np.diag([4, 1]), np.diag([1, 1])).probabilities
    array([0.25, 1.  ])
    """
    x = _Whitening(cov)
    m = _checks.check_array("explained", explained, len(x.root), len(x.root))
    whitened = x.inverse @ m @ x.inverse.T
    values, vectors = _decompose_semidefinite("explained", whitened)
    unreachable = np.abs(x.root @ whitened @ x.root.T - m) > INPUT_TOLERANCE * np.outer(
        x.std, x.std
    )
    if (values > 1 + INPUT_TOLERANCE).any() or unreachable.any():
        raise InputError("explained exceeds cov: their difference is not positive semidefinite")
    return RevealingCode(vectors.T @ x.inverse, values.clip(0, 1))
