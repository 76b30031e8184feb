"""The feasible region under squared error (§5), in closed form."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from invrep.errors import InputError
from invrep.theory import _checks
from invrep.theory._checks import Array
from invrep.theory._points import Bounded, Optimum, Point, Unit, compute_lagrangian
from invrep.theory._region import Region


class RegressionRegion(Region):
    """All points (Var E[Y|Z], Var E[A|Z]), given two variances and a correlation.

    The frontier is traced by the representations Z = sin ψ·A + cos ψ·N, where N is the part of
    Y uncorrelated with A, and ψ runs from 0 to β = arcsin|ρ|:

        utility = Var(Y)·cos²(β − ψ),    leakage = Var(A)·sin²ψ.

    It bounds every pair with finite variances, and jointly Gaussian pairs attain it (Theorem 5.5).
    For noisy data, pass the moments of E[Y|X] and E[A|X] (Theorems C.1 to C.3).

    Args:
        var_y: Var Y.
        var_a: Var A.
        rho: The correlation of Y and A.

    Raises:
        InputError: If a variance is negative or infinite, or `rho` is outside [−1, 1].

    >>> [round(x, 6) for x in RegressionRegion(1, 1, 0.6).optimum(5)]
    [0.723607, 0.008065]
    """

    kind = "regression"

    def __init__(self, var_y: float, var_a: float, rho: float) -> None:
        self.var_y = _checks.check_number("the variance var_y", var_y)
        self.var_a = _checks.check_number("the variance var_a", var_a)
        self.rho = _checks.check_number("rho", rho, -1, 1)
        if math.inf in self.corner:
            raise InputError("var_y and var_a must be finite")
        # A constant is uncorrelated with everything, whatever rho was given.
        self._sin = abs(self.rho) if self.var_y and self.var_a else 0.0
        self._cos = math.sqrt((1 - self._sin) * (1 + self._sin))

    def __repr__(self) -> str:
        return f"RegressionRegion(var_y={self.var_y}, var_a={self.var_a}, rho={self.rho})"

    @property
    def axis_units(self) -> tuple[Unit, Unit]:
        return "variance", "variance"

    @property
    def corner(self) -> Point:
        return Point(self.var_y, self.var_a)

    @property
    def resolution(self) -> Point:
        return Point(1e-6 * self.var_y, 1e-6 * self.var_a)

    @cached_property
    def transposed(self) -> RegressionRegion:
        return RegressionRegion(self.var_a, self.var_y, self.rho)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "var_y": self.var_y, "var_a": self.var_a, "rho": self.rho}

    def eigenvalues(self, lam: float) -> tuple[float, float]:
        """Compute the extreme eigenvalues of Σ^½(λaaᵀ − yyᵀ)Σ^½ (Lemma C.3).

        Args:
            lam: The Lagrange multiplier, from 0 to ∞.

        Returns:
            (σ₁, σ_d), where σ_d = −V(λ).

        Raises:
            InputError: If `lam` is negative or not a number.
        """
        value = self.optimum(lam).lower
        return value - compute_lagrangian(self.corner, lam), -value

    def game_value(self, lam: float, noise_y: float = 0.0, noise_a: float = 0.0) -> float:
        """Compute OPT(λ) = min E Var(Y|Z) − λ·E Var(A|Z) (Theorem 5.3, with ⟨y,Σa⟩ squared).

        Args:
            lam: The Lagrange multiplier, from 0 to ∞.
            noise_y: E Var(Y|X), for noisy data (Theorem C.3).
            noise_a: E Var(A|X), for noisy data.

        Returns:
            Var Y − λ·Var A − V(λ), where the variances include the noise.

        Raises:
            InputError: If an argument is negative or not a number.
        """
        raw_y = self.var_y + _checks.check_number("noise_y", noise_y)
        raw_a = self.var_a + _checks.check_number("noise_a", noise_a)
        return -self.regret((raw_y, raw_a), lam)

    def _compute_optimal_alpha(self, lam: float) -> float:
        """The optimal α = sin²ψ. As an angle it does not cancel at large λ, as eq. 15 does."""
        if lam == 0 or self._sin == 0:
            return self._sin**2
        sin_2b, cos_2b = 2 * self._sin * self._cos, 1 - 2 * self._sin**2
        return math.sin(math.atan2(sin_2b, cos_2b + lam * self.var_a / self.var_y) / 2) ** 2

    def _compute_point(self, alpha: float) -> Point:
        """The poster's curve at α = leakage/Var(A), with |ρ| for ρ, and flat beyond α = ρ²."""
        if alpha >= self._sin**2:
            return Point(self.var_y, self.var_a * self._sin**2)
        cosine = self._sin * math.sqrt(alpha) + self._cos * math.sqrt(1 - alpha)
        return Point(self.var_y * min(cosine**2, 1.0), self.var_a * alpha)

    def _compute_optimum(self, lam: float) -> Optimum:
        point = self._compute_point(self._compute_optimal_alpha(lam))
        value = compute_lagrangian(point, lam)
        return Optimum(*point, value, value)

    def _compute_curve(self, points: int) -> Array:
        sines = np.sin(np.linspace(0, math.asin(self._sin), points))
        sines[-1] = self._sin
        return np.array([self._compute_point(sine**2) for sine in sines])

    def _bound_utility(self, leakage: float, reference: float | None = None) -> Bounded:
        utility = self._compute_point(leakage / self.var_a if self.var_a else 1.0).utility
        return Bounded(utility, utility, utility)

    def _bound_leakage(self, utility: float, reference: float | None = None) -> Bounded:
        fraction = min(max(utility / self.var_y, 0.0), 1.0) if self.var_y else 1.0
        sine = self._sin * math.sqrt(fraction) - self._cos * math.sqrt(1 - fraction)
        leakage = self.var_a * max(sine, 0.0) ** 2
        return Bounded(leakage, leakage, leakage)
