"""The closed form for a binary A, and a Y of any size.

The dual constraints reduce to w(y,0) + w(y,1) ≤ 1 and w(y,a) ≤ s_a, where s₀^r + s₁^r = 1. So
w(y,·) is P(A|y), clipped to those limits. The mass by which a row exceeds a limit goes to
symbols "y₀ if A=0, y₁ if A=1", which all have the posterior (s₀^r, s₁^r); the rest keeps Z = Y.
That the masses must match this posterior leaves one monotone equation in one unknown.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from invrep.theory import _solution
from invrep.theory._checks import Array
from invrep.theory._points import TINY
from invrep.theory._solution import ZERO_LEAKAGE_LAMBDA, Solution

_GRID_SIZE = 2**60  # on each side of 0, which resolves a logit as finely as a float does


def solve(p: Array, lam: float) -> Solution:
    """Return the optimum for a joint distribution `p` [Y, 2] and `lam` > 1."""
    eps, p_a = _solution.compute_epsilon(lam), p.sum(axis=0)
    rows, log_t, r = p.tolist(), np.log(p_a), 1.0  # with no leakage, the posterior is the prior
    log_t[1 - p_a.argmin()] = math.log1p(-p_a.min())
    if lam <= ZERO_LEAKAGE_LAMBDA:
        r += eps
        log_t = np.array(_compute_log_posterior(_find_root(rows, r)))
    excess_masses = np.array(_compute_excess_masses(rows, log_t, r)).T

    functions, masses = _solution.build_constant_functions(p), p - excess_masses
    total = excess_masses.sum(axis=0)
    if total.all():
        pairs, pair_weights = _solution.couple_quantiles(excess_masses / total)
        functions, masses = (
            np.vstack([functions, pairs]),
            np.vstack([masses, pair_weights[:, None] * total]),
        )
    else:
        masses = p

    w, nu = _compute_dual(p, eps, log_t)
    return _solution.build_solution(
        p, lam, functions, masses, _solution.compute_upper_bound(p, eps, w, nu, 0.0)
    )


def _compute_dual(p: Array, eps: float, log_t: Array) -> tuple[Array, Array]:
    """Return w and ν = (w − p(a))/ε, both [Y, 2], which are feasible by construction."""
    p_a, limits = p.sum(axis=0), np.exp(log_t / (1 + eps))
    posterior = p / p.sum(axis=1, keepdims=True)
    w = posterior.clip(-np.expm1(log_t[::-1] / (1 + eps)), limits)

    # ν(y,0) = −ν(y,1), so ν is built from the rarer value of A, whose rounding is the smaller.
    rare_index = int(p_a.argmin())
    overlap = -limits @ np.expm1(log_t * eps / (1 + eps))  # s₀ + s₁ − 1
    log_p = np.log(p_a)[rare_index]
    upper_limit = (
        p_a[rare_index] * math.expm1((log_t[rare_index] - log_p - eps * log_p) / (1 + eps)) / eps
    )
    nu = ((posterior[:, rare_index] - p_a[rare_index]) / eps).clip(
        upper_limit - overlap / eps, upper_limit
    )
    return w, nu[:, None] * ([-1, 1] if rare_index else [1, -1])


def _compute_log_posterior(logit: float) -> tuple[float, float]:
    log_normalizer = math.log1p(math.exp(-abs(logit)))
    return -max(logit, 0) - log_normalizer, min(logit, 0) - log_normalizer


def _compute_excess_masses(
    rows: list[list[float]], log_t: Iterable[float], r: float
) -> list[list[float]]:
    """Return the mass [2, Y] to remove from each cell so that P(a|y) ≤ s_a in the remainder.

    Plain floats, because on a 2×2 table NumPy's overhead would be most of the root search.
    """
    odds = [math.exp(x / r) / max(-math.expm1(x / r), TINY) for x in log_t]
    return [[max(row[a] - row[1 - a] * odds[a], 0.0) for row in rows] for a in (0, 1)]


def _find_root(rows: list[list[float]], r: float) -> float:
    """Return the logit of the posterior t at which the excess masses have the ratio 1 − t to t."""
    spacing = 700 * r / _GRID_SIZE

    def is_above_root(grid_index: int) -> bool:
        log_0, log_1 = _compute_log_posterior(grid_index * spacing)
        u, v = map(sum, _compute_excess_masses(rows, (log_0, log_1), r))
        # Near λ = 1 the posterior is extreme, and a term that underflowed would give a false root.
        return u * math.exp(max(log_1, -500)) >= v * math.exp(max(log_0, -500))

    # Importing SciPy's root finders would take longer than a thousand of these searches.
    return (
        bisect_left(range(-_GRID_SIZE, _GRID_SIZE), True, key=is_above_root) - _GRID_SIZE
    ) * spacing
