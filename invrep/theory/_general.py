"""The optimum for any table: an interior-point method on a growing set of functions.

With r = λ/(λ − 1), V(λ) is given by the dual problem

    maximise Σ p(y,a)·log w(y,a)   subject to   ‖W_f‖_r ≤ 1 for every f: A → Y,

where W_f(y) sums w(y,a) over f(a) = y. Few of the |Y|^|A| constraints bind, so they are added as
they are found violated. Their multipliers give the channel, and w gives the certificate.
"""

from collections.abc import Sequence

import numpy as np

from invrep.theory import _interior, _pricing, _solution, _thresholds
from invrep.theory._checks import Array, Indices
from invrep.theory._interior import Iterate
from invrep.theory._points import TINY
from invrep.theory._solution import TARGET_GAP, ZERO_LEAKAGE_LAMBDA, Solution

MAX_ROUNDS = 100
MAX_BATCH_ELEMENTS = (
    10_000  # problems × cells²: small problems share a batch, to share NumPy's overhead
)
MAX_ENUMERATED_FUNCTIONS = 100  # with no more functions than this, it is fastest to enumerate them


def solve(p: Array, lams: Sequence[float], initial_functions: Sequence[Indices]) -> list[Solution]:
    """Return the optimum for `p` [Y, A] at each λ > 1, from that λ's initial functions [Z, A]."""
    batch_size, solutions = max(MAX_BATCH_ELEMENTS // p.size**2, 1), []
    for start in range(0, len(lams), batch_size):
        batch = lams[start : start + batch_size]
        eps = np.array([_solution.compute_epsilon(lam) for lam in batch])
        if len(p) == 2:
            functions, state, excess = _solve_with_thresholds(p, eps)
        else:
            functions, state, excess = _solve_with_pricing(
                p, eps, np.vstack(initial_functions[start : start + batch_size])
            )
        for i, lam in enumerate(batch):
            w, nu, pi = state.w[i], state.nu[i], state.pi[i]
            if lam > ZERO_LEAKAGE_LAMBDA:
                channel = _build_zero_leakage_channel(p, functions, pi)
            else:
                channel = _build_channel(p, lam, functions, w, nu, pi)
            upper = _solution.compute_upper_bound(p, eps[i], w, nu, excess[i])
            solutions.append(_solution.build_solution(p, lam, *channel, upper))
    return solutions


def _solve_with_thresholds(p: Array, eps: Array) -> tuple[Indices, Iterate, Array]:
    functions = _thresholds.build_functions(p)
    state, excess = _interior.solve(p, eps, functions, TARGET_GAP), np.empty(len(eps))
    for i, e in enumerate(eps):
        state.w[i], state.nu[i] = _thresholds.pool_violators(p, state.w[i], state.nu[i])
        excess[i] = _thresholds.compute_excess(e, state.w[i], state.nu[i])
    return functions, state, excess


def _solve_with_pricing(
    p: Array, eps: Array, initial_functions: Indices
) -> tuple[Indices, Iterate, Array]:
    """Return the generated functions, their solution, and the largest excess of any function."""
    rows, columns = p.shape
    if rows**columns <= MAX_ENUMERATED_FUNCTIONS:
        extended = np.indices([rows] * columns).reshape(columns, -1).T
        tolerance, smoothing = TARGET_GAP, 0.0
    else:
        zero_leakage, _ = _solution.couple_quantiles(p / p.sum(axis=0))
        extended = _pricing.deduplicate_functions(
            np.vstack([_solution.build_constant_functions(p), zero_leakage, initial_functions])
        )
        tolerance, smoothing = 1e-4, 0.0 if len(initial_functions) else 0.3
    for _ in range(MAX_ROUNDS):
        # While functions are missing, a low-accuracy solution suffices for pricing, and a
        # smaller λ prices better: at a large λ, the dual solution jumps between vertices.
        functions, smoothed = extended, np.maximum(eps, smoothing)
        state = _interior.solve(p, smoothed, functions, tolerance)
        excess, violated = _pricing.price_functions(smoothed, state, functions)
        extended = _pricing.deduplicate_functions(np.vstack([functions, violated]))
        if len(extended) == len(functions) and tolerance == TARGET_GAP and smoothing == 0:
            return functions, state, excess
        max_excess = excess.max() if len(extended) > len(functions) else 0.0
        tolerance = max(min(tolerance, max_excess / 30), TARGET_GAP)
        smoothing = min(smoothing, 10 * max_excess) if max_excess > 1e-5 else 0.0
    state = _interior.solve(p, eps, extended, TARGET_GAP)  # MAX_ROUNDS reached: the gap is wider
    return extended, state, _pricing.price_functions(eps, state, extended)[0]


def _build_channel(
    p: Array, lam: float, functions: Indices, w: Array, nu: Array, pi: Array
) -> tuple[Indices, Array]:
    """Split each cell by q(f|y,a) ∝ π_f·(W_f(y)/‖W_f‖_r)^(r−1), omitting unused functions."""
    cells = _solution.build_indicators(functions, len(p))
    _, k, _ = _interior.evaluate_constraints(
        cells, np.array([_solution.compute_epsilon(lam)]), w[None], nu[None]
    )
    cell_weights = (cells * (p > 0)) * np.maximum(pi[:, None] * k[0], TINY)[..., None]
    # A function of small weight is kept if a rare cell depends on it.
    used = (pi > TARGET_GAP) | (cell_weights > cell_weights.max(axis=0) * 1e-3 / lam).any(
        axis=(1, 2)
    )
    cell_weights = cell_weights[used]
    return functions[used], (cell_weights / np.maximum(cell_weights.sum(axis=0), TINY) * p).sum(
        axis=1
    )


def _build_zero_leakage_channel(p: Array, functions: Indices, pi: Array) -> tuple[Indices, Array]:
    """Make Σ π_f over f(a) = y equal p(y|a), so that Z is independent of A exactly.

    Weights shrink until no cell exceeds its mass, and a coupling assigns the remainder.
    """
    p_a, pi = p.sum(axis=0), np.where(pi > TARGET_GAP, pi, 0.0)
    cells, expected = _solution.build_indicators(functions, len(p)), p / p_a
    actual = np.tensordot(pi, cells, 1)
    ratios = expected / np.maximum(np.maximum(actual, expected), TINY)
    pi = pi * ratios[functions, np.arange(len(p_a))].min(axis=1)
    extra, weights = _solution.couple_quantiles(
        np.maximum(expected - np.tensordot(pi, cells, 1), 0)
    )
    functions, pi = np.vstack([functions, extra]), np.append(pi, weights)
    return functions[pi > 0], np.outer(pi[pi > 0], p_a)
