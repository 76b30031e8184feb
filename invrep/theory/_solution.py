"""An optimal channel for a finite table, with the certificate that proves it optimal.

Splitting a symbol so that Y becomes a function of A leaves leakage alone and cannot lower utility.
So a symbol of Z is a function f: A → Y, held as the row (f(0), f(1), …), and it falls only on the
cells (f(a), a). Tables here have no empty row or column.
"""

import math
from dataclasses import dataclass

import numpy as np

from invrep.theory._checks import Array, Indices
from invrep.theory._points import (
    TINY,
    Point,
    compute_entropy,
    compute_information,
    compute_lagrangian,
)

MAX_CERTIFIED_GAP = 1e-6  # bits; no result is returned with bounds further apart
TARGET_GAP = 1e-10  # a point is only as accurate as the square root of the gap
ROUNDING_MARGIN = 1e-12  # added to every upper bound, for floating-point error
ZERO_LEAKAGE_LAMBDA = 1e9  # above this λ, rounding error in λ·leakage exceeds any gain


class CertificationError(ArithmeticError):
    """The solver could not bring its bounds within 1e-6 bits. They still hold.

    Attributes:
        lower: The lower bound, in bits.
        upper: The upper bound, in bits.
    """

    def __init__(self, quantity: str, lower: float, upper: float) -> None:
        super().__init__(quantity, lower, upper)
        self.lower, self.upper = float(lower), float(upper)

    def __str__(self) -> str:
        return f"could not certify {self.args[0]}: it lies in [{self.lower}, {self.upper}] bits"


@dataclass(frozen=True, eq=False)
class Solution:
    """A channel, its point, and an upper bound on V(λ)."""

    lam: float
    functions: Indices  # [Z, A]
    masses: Array  # [Z, A]: P(Z = f, A = a)
    point: Point
    upper: float

    @property
    def lower(self) -> float:
        """The channel's own value, which bounds V(λ) from below."""
        return compute_lagrangian(self.point, self.lam)

    def check_certificate(self) -> Solution:
        """Return this solution, or raise `CertificationError` if its gap is too large."""
        if not abs(self.upper - self.lower) <= MAX_CERTIFIED_GAP:
            raise CertificationError(f"the optimum at lambda={self.lam:g}", self.lower, self.upper)
        return self


def build_indicators(functions: Indices, rows: int) -> Array:
    """Return [Z, Y, A], with 1 where f(a) = y."""
    return (functions[:, None, :] == np.arange(rows)[:, None]).astype(np.float64)


def build_constant_functions(p: Array) -> Indices:
    """Return the constant functions [Y, A], which are the symbols of Z = Y."""
    return np.arange(len(p))[:, None].repeat(p.shape[1], axis=1)


def couple_quantiles(columns: Array) -> tuple[Indices, Array]:
    """Return the quantile coupling of columns [Y, A] of equal mass: functions and weights.

    One uniform number picks a row in every column, as in the proof of Theorem 4.1.
    """
    cumulative = columns.cumsum(axis=0)
    breakpoints = np.unique(np.append(np.minimum(cumulative, cumulative[-1].min()), 0.0))
    return (cumulative <= breakpoints[:-1, None, None]).sum(axis=1), np.diff(breakpoints)


def build_solution(
    p: Array, lam: float, functions: Indices, masses: Array, upper: float
) -> Solution:
    """Return the solution whose point is computed from `masses`, so that it is a lower bound."""
    by_target = np.zeros((len(functions), len(p)))
    np.add.at(by_target, (np.arange(len(functions))[:, None], functions), masses)
    leakage = compute_information(masses) if lam <= ZERO_LEAKAGE_LAMBDA else 0.0
    return Solution(lam, functions, masses, Point(compute_information(by_target), leakage), upper)


def build_target_solution(p: Array, lam: float) -> Solution:
    """Return Z = Y (Theorem 4.2), optimal for λ ≤ 1 because I(Y;Z) − I(A;Z) ≤ H(Y|A).

    Beyond that, V(λ) ≤ V(1).
    """
    point = Point(
        compute_entropy(p.sum(axis=1)), compute_information(p) if min(p.shape) > 1 else 0.0
    )
    return Solution(
        lam,
        build_constant_functions(p),
        p,
        point,
        compute_lagrangian(point, min(lam, 1)) + ROUNDING_MARGIN,
    )


def compute_epsilon(lam: float) -> float:
    """Return ε = r − 1 = 1/(λ − 1). Formulas are continuous at 0, which covers λ = ∞."""
    return max(1 / (lam - 1), 1e-30)


def compute_upper_bound(p: Array, eps: float, w: Array, nu: Array, excess: float) -> float:
    """V(λ) ≤ H(Y) − λ·Σ p·log(w/p(a)) + (λ − 1)·log max_f Σ_y W_y^r, for any w > 0 [Y, A].

    W_y sums w(y, a) over f(a) = y. So that no digits cancel at large λ, w also comes as
    ν = (w − p(a))/ε, and the maximum as `excess` = (max − 1)/ε.
    """
    p_a = p.sum(axis=0)
    direct_log_ratio = np.log(np.maximum(w / p_a, TINY))
    log_ratio = np.where(w < p_a / 2, direct_log_ratio, np.log1p(np.maximum(eps * nu / p_a, -0.9)))
    nats = math.log1p(eps * max(excess, 0.0)) - (1 + eps) * float((p * log_ratio).sum())
    return compute_entropy(p.sum(axis=1)) + nats / eps / math.log(2) + ROUNDING_MARGIN
