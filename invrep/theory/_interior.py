"""Mehrotra's predictor-corrector method for the dual problem, on a batch of λ at once.

The unknown is ν = (w − p(a))/ε, with ε = r − 1, and the constraints are g_f = (‖W_f‖_r − 1)/ε ≤ 0.
In these units the problem tends to the linear programme of λ = ∞ instead of degenerating, so one
method serves every λ. With k_f = ∇g_f, the conditions for an optimum are

    d = Σ π_f·k_f,    w·d = p,    g + s = 0,    π·s = 0,    w, d, π, s ≥ 0.

Shapes: B problems, F functions, and the table's Y and A.
"""

from typing import NamedTuple

import numpy as np

from invrep.theory._checks import Array, Indices
from invrep.theory._points import TINY
from invrep.theory._solution import ZERO_LEAKAGE_LAMBDA, build_indicators

MAX_STEPS = 80


class Iterate(NamedTuple):
    """The primal and dual variables of a batch of problems."""

    nu: Array  # [B, Y, A]
    w: Array  # [B, Y, A]: p(a) + εν, kept apart because a tiny w would be lost in that sum
    d: Array  # [B, Y, A]
    pi: Array  # [B, F]
    s: Array  # [B, F]


def _sum_by_function(cells: Array, values: Array) -> Array:
    """[B, F, Y]: the sum of values [B, Y, A] over f(a) = y."""
    return (values.transpose(1, 0, 2) @ cells.transpose(1, 2, 0)).transpose(1, 2, 0)


def evaluate_constraints(
    cells: Array, eps: Array, w: Array, nu: Array
) -> tuple[Array, Array, Array]:
    """Return g [B, F], its gradient k = (W/‖W‖_r)^ε [B, F, Y], and W [B, F, Y].

    ‖W‖_r = T·exp(−εH/r), where T = ΣW and H is the Rényi entropy of W/T, of order r.
    """
    e = eps[:, None]
    row_totals = np.maximum(_sum_by_function(cells, w), 1e-150)
    total, largest = row_totals.sum(axis=2), row_totals.max(axis=2)
    power_minus_one = np.expm1(e[..., None] * np.log(row_totals / largest[..., None]))
    mean = np.log1p((row_totals * power_minus_one).sum(axis=2) / total)
    log_fraction = np.log(largest / total)
    log_norm = (e * log_fraction + mean) / (1 + e)  # −εH/r
    g = nu.reshape(len(nu), -1) @ cells.reshape(len(cells), -1).T + total * np.expm1(log_norm) / e
    return g, (1 + power_minus_one) * np.exp(e * (log_fraction - log_norm))[..., None], row_totals


def solve(p: Array, eps: Array, functions: Indices, tolerance: float) -> Iterate:
    """Return the best iterate for each ε [B], once its error in V(λ) is under `tolerance`."""
    cells = build_indicators(functions, len(p))
    state = _initialize_iterate(p, eps, cells)
    best, min_errors = Iterate(*(array.copy() for array in state)), np.full(len(eps), np.inf)
    active = np.arange(len(eps))
    for _ in range(MAX_STEPS):
        newton = _NewtonSystem(p, eps[active], cells, state)
        improved = newton.error < min_errors[active]
        min_errors[active[improved]] = newton.error[improved]
        for best_array, array in zip(best, state, strict=True):
            best_array[active[improved]] = array[improved]
        unconverged = (newton.error > tolerance) & (newton.gap > tolerance / 1e4)
        if not unconverged.any():
            break
        state, active = (
            Iterate(*(array[unconverged] for array in newton.step())),
            active[unconverged],
        )
    return best


def _initialize_iterate(p: Array, eps: Array, cells: Array) -> Iterate:
    """A strictly feasible point: w = p(a)/(1 + ε/(1 + ε)), and 0 on empty cells."""
    e, p_a = eps[:, None, None], p.sum(axis=0)
    nu = np.where(p > 0, -p_a / (1 + 2 * e), -p_a / e)
    w = np.where(p > 0, p_a * (1 + e) / (1 + 2 * e), 0.0)
    g, k, _ = evaluate_constraints(cells, eps, w, nu)
    pi = g.max(axis=1, keepdims=True) / g
    pi /= pi.sum(axis=1, keepdims=True)
    d = np.einsum("bfy,fya->bya", pi[..., None] * k, cells) + p / p_a
    return Iterate(nu, w, d, pi, -g)


class _NewtonSystem:
    """The optimality conditions, linearised at one iterate."""

    def __init__(self, p: Array, eps: Array, cells: Array, state: Iterate) -> None:
        self.p, self.eps, self.cells, self.state = p, eps[:, None, None], cells, state
        nu, w, _, pi, s = state
        self.nonempty = p > 0
        self.w = np.where(self.nonempty, w, 1.0)
        g, self.k, self.row_totals = evaluate_constraints(cells, eps, w, nu)
        self.norm = np.maximum(1 + eps[:, None] * g, 1e-10)
        self.gradients = (self.k[..., None] * (cells * self.nonempty)).reshape(*pi.shape, -1)
        self.weighted_gradient = (pi[:, None] @ self.gradients).reshape(w.shape)
        self.slack_residual = g + s
        self.gap = (pi * s).sum(axis=1) * (1 + eps)
        # The channel loses λ times the divergence of d from p/w, or at λ = ∞ their distance.
        implied_joint = w * self.weighted_gradient
        ratio = np.maximum(implied_joint, TINY) / np.maximum(p, TINY)
        divergence = (np.maximum(p, TINY) * (ratio - 1 - np.log(ratio))).sum(axis=(1, 2))
        distance = (np.abs(implied_joint - p) / p.sum(axis=0)).sum(axis=(1, 2))
        imbalance = np.where(eps * ZERO_LEAKAGE_LAMBDA < 1, distance, divergence * (1 + 1 / eps))
        violation = np.abs(pi * g).sum(axis=1) + g.max(axis=1).clip(0)
        self.error = violation * (1 + eps) + imbalance

    def step(self) -> Iterate:
        """Return the next iterate."""
        _, w, d, pi, s = self.state
        matrix = self._build_matrix()
        affine = self._compute_direction(matrix, self.p - w * d, -pi * s)
        length = self._compute_max_step(affine).clip(max=1)[:, None]
        mean_gap = (pi * s).mean(axis=1, keepdims=True)
        affine_gap = ((pi + length * affine.pi) * (s + length * affine.s)).mean(
            axis=1, keepdims=True
        )
        # The barrier must not vanish while other residuals lag, as those of rare cells can.
        min_sigma = np.where(self.error > 100 * self.gap, 0.5, 1e-3)[:, None]
        sigma = ((affine_gap / mean_gap) ** 2).clip(min_sigma, 1)
        # The barrier on w keeps w·d at p + εμ, so that a rare cell cannot stall at w = 0.
        barrier = sigma * mean_gap
        cell_target = self.p + self.eps * barrier[..., None]
        cell_target = np.maximum(
            cell_target - affine.w * affine.d * length[..., None], cell_target / 2
        )
        slack_target = barrier - affine.pi * affine.s * length
        direction = self._compute_direction(matrix, cell_target - w * d, slack_target - pi * s)
        length = (0.99 * self._compute_max_step(direction)).clip(max=1)
        return Iterate(
            *(x + (length * dx.T).T for x, dx in zip(self.state, direction, strict=True))
        )

    def _build_matrix(self) -> Array:
        """[B, YA, YA]: the Lagrangian's Hessian, plus Σ (π/s)·k·kᵀ."""
        _, _, d, pi, s = self.state
        weights = pi / s - self.eps[..., 0] ** 2 * pi / self.norm
        matrix = self.gradients.transpose(0, 2, 1) @ (weights[..., None] * self.gradients)
        by_row = (self.cells * self.nonempty).transpose(1, 0, 2)
        curvature = (self.eps**2 * pi[..., None] * self.k / self.row_totals).transpose(0, 2, 1)
        blocks = np.einsum("byayc->byac", matrix.reshape(-1, *self.p.shape, *self.p.shape))
        blocks += (by_row.transpose(0, 2, 1) * curvature[:, :, None]) @ by_row
        diagonal = np.einsum("bii->bi", matrix)
        diagonal += np.where(self.nonempty, self.eps * d / self.w, 1.0).reshape(diagonal.shape)
        diagonal *= 1 + 1e-14  # at λ = ∞ the dual is not unique
        return matrix

    def _compute_direction(self, matrix: Array, cell_change: Array, slack_change: Array) -> Iterate:
        """The step that changes w·d and π·s by these amounts, and clears the other residuals."""
        _, w, d, pi, s = self.state
        slack_term = (slack_change + pi * self.slack_residual) / s
        cell_term = (d - self.weighted_gradient + cell_change / self.w) * self.nonempty
        right_hand_side = cell_term.reshape(len(w), -1, 1) - (
            slack_term[:, None] @ self.gradients
        ).transpose(0, 2, 1)
        d_nu = np.linalg.solve(matrix, right_hand_side).astype(np.float64, copy=False)
        d_s = -self.slack_residual - (self.gradients @ d_nu)[..., 0]
        d_nu = d_nu.reshape(w.shape)
        d_w = self.eps * d_nu
        d_d = (cell_change - d * d_w) / self.w
        return Iterate(d_nu, d_w, d_d, (slack_change - pi * d_s) / s, d_s)

    def _compute_max_step(self, direction: Iterate) -> Array:
        """Return the largest step length [B] that keeps w, d, π and s positive."""
        rates = [
            (dx / np.maximum(x, TINY)).reshape(len(x), -1).min(axis=1)
            for x, dx in zip(self.state[1:], direction[1:], strict=True)
        ]
        return 1 / np.maximum(-np.min(rates, axis=0), TINY)
