"""Regression formulas exactly as printed, though loose or wrong. For comparison only.

`RegressionRegion` holds the right forms, and `docs/theory.md` a counterexample to each of these.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from invrep.theory import _checks
from invrep.theory._gaussian import gaussian_region


def theorem_5_1(cov: ArrayLike, y: ArrayLike, a: ArrayLike) -> float:
    """Evaluate eqs. 12 and 22, an upper bound on the utility of E_Y* that is valid but loose.

    Args:
        cov: Σ, as [d, d].
        y: The coefficients of Y = y·X, as [d].
        a: The coefficients of A = a·X, as [d].

    Returns:
        Var Y − 2t·Cov(Y, A) + t²·Var A, where t = ⟨y,a⟩/⟨a,a⟩.

    Raises:
        InputError: If the shapes differ, or `cov` is not positive semidefinite.
    """
    var_y, var_a, cov_ya = _compute_moments(cov, y, a)
    t = _compute_projection_coefficient(y, on=a)
    return var_y - (2 * cov_ya - var_a * t) * t


def theorem_5_2(cov: ArrayLike, y: ArrayLike, a: ArrayLike) -> float:
    """Evaluate eqs. 14 and 24, wrongly claimed to bound the leakage of E_A* from below.

    Args:
        cov: Σ, as [d, d].
        y: The coefficients of Y = y·X, as [d].
        a: The coefficients of A = a·X, as [d].

    Returns:
        Var Y·(⟨a,y⟩/⟨y,y⟩)².

    Raises:
        InputError: If the shapes differ, or `cov` is not positive semidefinite.
    """
    return _compute_moments(cov, y, a)[0] * _compute_projection_coefficient(a, on=y) ** 2


def theorem_5_3(cov: ArrayLike, y: ArrayLike, a: ArrayLike, lam: float) -> float:
    """Evaluate eq. 15 for OPT(λ), in which ⟨y,Σa⟩ lacks its square.

    Args:
        cov: Σ, as [d, d].
        y: The coefficients of Y = y·X, as [d].
        a: The coefficients of A = a·X, as [d].
        lam: The Lagrange multiplier.

    Returns:
        ½[Var Y − λ·Var A − √((Var Y + λ·Var A)² − 4λ·Cov(Y, A))], or NaN if the root is imaginary.

    Raises:
        InputError: If the shapes differ, or `cov` is not positive semidefinite.
    """
    (var_y, var_a, cov_ya), lam = _compute_moments(cov, y, a), _checks.check_number("lambda", lam)
    radicand = (var_y + lam * var_a) ** 2 - 4 * lam * cov_ya
    return (var_y - lam * var_a - math.sqrt(radicand)) / 2 if radicand >= 0 else math.nan


def poster_curve(rho: float, alpha: float) -> float:
    """Evaluate the poster's budget curve, which is wrong for ρ < 0 and for α > ρ².

    Args:
        rho: The correlation of Y and A.
        alpha: The budget, as a fraction of Var A.

    Returns:
        Utility/Var Y = 2ρ√((1 − ρ²)α(1 − α)) + 1 − α − ρ² + 2αρ².

    Raises:
        InputError: If `rho` is outside [−1, 1] or `alpha` is outside [0, 1].
    """
    rho, alpha = _checks.check_number("rho", rho, -1, 1), _checks.check_number("alpha", alpha, 0, 1)
    root = math.sqrt((1 - rho**2) * alpha * (1 - alpha))
    return 2 * rho * root + 1 - alpha - rho**2 + 2 * alpha * rho**2


def _compute_moments(cov: ArrayLike, y: ArrayLike, a: ArrayLike) -> tuple[float, float, float]:
    region = gaussian_region(cov, y, a)
    return region.var_y, region.var_a, region.rho * math.sqrt(region.var_y * region.var_a)


def _compute_projection_coefficient(vector: ArrayLike, on: ArrayLike) -> float:
    """⟨vector, on⟩/⟨on, on⟩. This projection ignores Σ, which is the fault of both theorems."""
    u, v = np.asarray(vector, dtype=float), np.asarray(on, dtype=float)
    return float(u @ v / (v @ v)) if v.any() else 0.0
