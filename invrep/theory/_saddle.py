"""Mehrotra's predictor-corrector method for the best channel onto a fixed set of symbols.

Symbol k has the utility gains[k, s] in state s. With c[k, s] = gains[k, s] − λ·G[s](θ_k), where G
is the adversary's gain, the problem and its dual are

    max_x Σ x·gains − λ·leakage(x)  =  min_θ Σ_s w(s)·max_k c[k, s],

over joint distributions x [K, S] with the marginal w. The conditions for an optimum are

    Σ_k x = w,    Σ_s x·∇_θ c = 0,    z = ν − c,    x·z = 0,    x, z ≥ 0.

Shapes: S states, K symbols, and D parameters θ for each symbol.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from invrep.theory._adversaries import DualAdversary, remove_leakage
from invrep.theory._checks import Array
from invrep.theory._points import TINY
from invrep.theory._schur import factorize_system

MAX_STEPS = 100
MAX_STALLED_STEPS = 12
DAMPED_CENTERING = 0.3  # the fraction of the duality gap that a damped step targets
STEP_FRACTION = 0.99  # of the distance to the boundary of x, z ≥ 0


class SaddlePoint(NamedTuple):
    """The best primal and dual iterates of one solve."""

    masses: Array  # [K, S]: the joint distribution of symbols and states
    value: float  # Σ masses·gains − penalty
    penalty: float  # λ·leakage
    upper: float  # bounds `value` for every channel onto these symbols
    theta: Array  # [K, D]: the adversary that attains `upper`


class _Iterate(NamedTuple):
    x: Array  # [K, S]
    z: Array  # [K, S]
    nu: Array  # [S]
    theta: Array  # [K, D]


def solve_saddle_point(
    weights: Array,
    gains: Array,
    adversary: DualAdversary,
    is_converged: Callable[[SaddlePoint], bool],
    warm_start: tuple[Array, float] | None = None,
) -> SaddlePoint:
    """Maximize Σ x·gains − λ·leakage(x).

    Args:
        weights: p(s) > 0, as [S].
        gains: The utility of each symbol in each state, as [K, S].
        adversary: The leakage penalty.
        is_converged: The stopping criterion, called with the best result after each step.
        warm_start: An initial θ [K, D], and the duality gap at which to start from it.

    Returns:
        The best result, whose bounds hold whether or not the method converged.
    """
    iterate = _initialize_iterate(weights, gains, adversary, warm_start)
    result = _iterate_to_convergence(weights, gains, adversary, iterate, is_converged, False)
    if is_converged(result):
        return result
    # Mehrotra's steps can oscillate in the θ of unused symbols. Damped steps are slower but do not.
    iterate = _initialize_iterate(weights, gains, adversary, None)
    damped = _iterate_to_convergence(weights, gains, adversary, iterate, is_converged, True)
    return min(result, damped, key=lambda candidate: candidate.upper - candidate.value)


def _iterate_to_convergence(
    weights: Array,
    gains: Array,
    adversary: DualAdversary,
    iterate: _Iterate,
    is_converged: Callable[[SaddlePoint], bool],
    is_damped: bool,
) -> SaddlePoint:
    """Take Newton steps from `iterate`, until the result converges or stops improving."""
    best, stalled_steps = SaddlePoint(iterate.x, -np.inf, 0.0, np.inf, iterate.theta), 0
    for _ in range(MAX_STEPS):
        net_gains, predictions = _compute_net_gains(gains, adversary, iterate.theta)
        masses = iterate.x * (weights / iterate.x.sum(axis=0))
        if adversary.lam == np.inf:
            masses = remove_leakage(masses / weights, weights, adversary.features) * weights
        penalty = adversary.compute_penalty(masses)
        value, upper = np.vdot(masses, gains) - penalty, weights @ net_gains.max(axis=0)
        stalled_steps = 0 if value > best.value or upper < best.upper else stalled_steps + 1
        if value > best.value:
            best = best._replace(masses=masses, value=float(value), penalty=penalty)
        if upper < best.upper:
            best = best._replace(upper=float(upper), theta=iterate.theta)
        if is_converged(best) or stalled_steps > MAX_STALLED_STEPS:
            break
        try:
            system = _SaddleNewtonSystem(weights, adversary, iterate, net_gains, predictions)
        except np.linalg.LinAlgError:
            break
        iterate = system.step(
            system.compute_damped_target() if is_damped else system.compute_mehrotra_target()
        )
    return best


def _compute_net_gains(gains: Array, adversary: DualAdversary, theta: Array) -> tuple[Array, Array]:
    """Return c [K, S] and the adversary's predictions [K, D]."""
    partition, predictions = adversary.compute_partition(theta)
    inputs = np.vstack([adversary.features, adversary.group_weights])
    net_gains = np.hstack([-theta, partition]) @ inputs
    net_gains += gains
    return net_gains, predictions


def _initialize_iterate(
    weights: Array, gains: Array, adversary: DualAdversary, warm_start: tuple[Array, float] | None
) -> _Iterate:
    """Return a dual-feasible iterate with x·z nearly constant."""
    symbol_count, state_count = gains.shape
    if warm_start is None:
        gap = weights @ (gains.max(axis=0) - gains.mean(axis=0)) + TINY
        nu = gains.max(axis=0) + gap / (state_count * weights)
        x = np.tile(weights / symbol_count, (symbol_count, 1))
        return _Iterate(x, nu - gains, nu, np.zeros((symbol_count, len(adversary.features))))
    theta, gap = warm_start
    net_gains, _ = _compute_net_gains(gains, adversary, theta)
    margins = gap / (state_count * weights)
    z = net_gains.max(axis=0) - net_gains + margins
    x = 1 / z
    return _Iterate(x * (weights / x.sum(axis=0)), z, net_gains.max(axis=0) + margins, theta)


class _SaddleNewtonSystem:
    """The optimality conditions, linearized at one iterate.

    Arrays of shape [K, S] are updated in place, since passes over them take most of the time.
    """

    def __init__(
        self,
        weights: Array,
        adversary: DualAdversary,
        iterate: _Iterate,
        net_gains: Array,
        predictions: Array,
    ) -> None:
        self.weights, self.adversary, self.iterate = weights, adversary, iterate
        self.predictions = predictions
        x, z, nu, _ = iterate
        self.scaling = x / z
        self.residual = nu - net_gains
        self.residual -= z
        self.offset = self.scaling * self.residual
        group_weights = adversary.group_weights[adversary.groups]
        self.jacobian = -predictions[..., None] * group_weights  # [K, D, S]: J = −∇_θ c
        self.jacobian += adversary.features
        coupling = self.scaling[:, None] * self.jacobian
        blocks = coupling @ self.jacobian.mT
        blocks += adversary.compute_hessian(predictions, x @ adversary.group_weights.T)
        self.solve = factorize_system(self.scaling.sum(axis=0), coupling, blocks)

    def compute_damped_target(self) -> Array:
        """Return a constant target [K, S] for x·z, which does not fall below the infeasibility."""
        x, z, _, _ = self.iterate
        gap = max(DAMPED_CENTERING * np.vdot(x, z), np.vdot(x, np.abs(self.residual)))
        return np.full(x.shape, gap / x.size)

    def compute_mehrotra_target(self) -> Array:
        """Return the target [K, S] for x·z: a barrier, less dx·dz of the predictor step."""
        x, z, _, _ = self.iterate
        # The predictor targets x·z = 0, so with r = dz/z it has dx/x = −1 − r.
        _, _, dz = self._compute_direction(-self.offset)
        ratios = dz / z
        primal, dual = 1 / max(1 + ratios.max(), 1), 1 / max(-ratios.min(), 1)
        products = np.multiply(x, dz, out=dz)
        gap = np.vdot(x, z)
        predicted_gap = (
            (1 - primal) * gap
            + (dual - primal - primal * dual) * products.sum()
            - primal * dual * np.vdot(products, ratios)
        )
        barrier = np.clip((predicted_gap / gap) ** 2, 1e-3, 1) * gap / x.size
        ratios += 1
        target = np.multiply(products, ratios, out=products)
        target += barrier
        return target

    def step(self, target: Array) -> _Iterate:
        """Return the iterate after a step towards x·z = `target` [K, S], which is overwritten."""
        x, z, nu, theta = self.iterate
        target /= z
        buffer = target - self.offset
        d_nu, d_theta, dz = self._compute_direction(buffer)
        dx = np.subtract(target, x, out=target)
        dx -= np.multiply(self.scaling, dz, out=buffer)
        primal, dual = (
            STEP_FRACTION / max(-np.divide(change, value, out=buffer).min(), STEP_FRACTION)
            for change, value in ((dx, x), (dz, z))
        )
        for change, value, length in (dx, x, primal), (dz, z, dual):
            change *= length
            change += value
        theta = self.adversary.apply_step(theta, self.predictions, dual * d_theta)
        return _Iterate(dx, dz, nu + dual * d_nu, theta)

    def _compute_direction(self, target: Array) -> tuple[Array, Array, Array]:
        """Return dν, dθ and dz for the step with x + dx = target − (x/z)·(dν + J·dθ)."""
        d_nu, d_theta = self.solve(
            target.sum(axis=0) - self.weights, np.matvec(self.jacobian, target)
        )
        dz = np.einsum("kd,kds->ks", d_theta, self.jacobian)
        dz += d_nu
        dz += self.residual
        return d_nu, d_theta, dz
