"""The adversary of a posterior region: its parameters, its gain and their derivatives.

For one symbol with parameters θ [D], λ times the adversary's expected gain in state s is

    θ·features[:, s] − Σ_g group_weights[g, s]·ψ_g(θ),

where the group g is the class of Y if leakage is conditional. Otherwise there is one group. The
maximum over θ, summed over the symbols, is λ·leakage.

Shapes: S states, K symbols, G groups, and D parameters for each symbol.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invrep.theory._checks import Array, Indices
from invrep.theory._points import TINY

MAX_LOGIT = 200.0
RANK_TOLERANCE = 1e-11  # a singular value of the scaled moments below this is rounding error


@dataclass(frozen=True, eq=False)
class DualAdversary(ABC):
    """The penalty λ·leakage, as a maximum over the parameters θ of each symbol."""

    features: Array  # [D, S]
    group_weights: Array  # [G, S]: p(g | s)
    groups: Indices  # [D]: the group of each parameter
    lam: float

    @cached_property
    def membership(self) -> Array:
        """[D, G]: 1 where a parameter belongs to a group."""
        return np.eye(len(self.group_weights))[self.groups]

    @abstractmethod
    def compute_partition(self, theta: Array) -> tuple[Array, Array]:
        """Return ψ [K, G] and its gradient [K, D], which is the prediction, at θ [K, D]."""

    @abstractmethod
    def compute_hessian(self, predictions: Array, group_masses: Array) -> Array:
        """Return Σ_g group_masses[k, g]·∇²ψ_g, as [K, D, D]."""

    @abstractmethod
    def compute_penalty(self, masses: Array) -> float:
        """Return λ·leakage for the joint distribution `masses` [K, S] of symbols and states."""

    def apply_step(self, theta: Array, predictions: Array, step: Array) -> Array:
        """Return θ [K, D] after a Newton step."""
        return theta + step


class GaussianAdversary(DualAdversary):
    """Squared error on centred features: ψ(θ) = θ²/4λ. At λ = ∞ the problem is linear."""

    def compute_partition(self, theta: Array) -> tuple[Array, Array]:
        return theta**2 / (4 * self.lam) @ self.membership, theta / (2 * self.lam)

    def compute_hessian(self, predictions: Array, group_masses: Array) -> Array:
        return group_masses[:, self.groups, None] / (2 * self.lam) * np.eye(len(self.groups))

    def compute_penalty(self, masses: Array) -> float:
        if self.lam == math.inf:
            return 0.0  # the constraint is enforced by `remove_leakage`
        group_masses = (masses @ self.group_weights.T)[:, self.groups]
        return self.lam * float(((masses @ self.features.T) ** 2 / (group_masses + TINY)).sum())


@dataclass(frozen=True, eq=False)
class CategoricalAdversary(DualAdversary):
    """Log loss: ψ(θ) = λ·ln Σ_a prior(a)·exp(θ_a/λ), with λ per nat.

    The most probable class of each group is the reference: it has θ = 0 and no feature.
    """

    prior: Array  # [D]: p(a | g)
    reference: Array  # [G, S]: p(g, reference class | s)

    def compute_partition(self, theta: Array) -> tuple[Array, Array]:
        logits = theta / self.lam
        log_partition = np.log1p(self.prior * np.expm1(logits) @ self.membership)
        return self.lam * log_partition, self.prior * np.exp(logits - log_partition[:, self.groups])

    def compute_hessian(self, predictions: Array, group_masses: Array) -> Array:
        scaled = (group_masses[:, self.groups] * predictions / self.lam)[..., None]
        same_group = self.groups[:, None] == self.groups
        return scaled * (np.eye(len(self.groups)) - same_group * predictions[:, None])

    def compute_penalty(self, masses: Array) -> float:
        group_masses = masses @ self.group_weights.T
        actual = np.hstack([masses @ self.features.T, masses @ self.reference.T]) + TINY
        expected = TINY + np.hstack(
            [
                group_masses[:, self.groups] * self.prior,
                group_masses * (1 - self.prior @ self.membership),
            ]
        )
        ratio = actual / expected
        return self.lam * float((actual * np.log(ratio) - expected * (ratio - 1)).sum())

    def apply_step(self, theta: Array, predictions: Array, step: Array) -> Array:
        # The step is applied to the probabilities: applied to the logits, it would overshoot
        # exponentially wherever a small probability has to grow.
        reference_change = -(predictions * step @ self.membership)[:, self.groups] / self.lam
        changes = np.stack([step / self.lam + reference_change, reference_change])
        log_ratio, reference_log_ratio = np.log1p(np.maximum(changes, -0.9))
        limit = MAX_LOGIT * self.lam
        return (theta + self.lam * (log_ratio - reference_log_ratio)).clip(-limit, limit)


def build_independence_constraint(weights: Array, deviations: Array) -> GaussianAdversary:
    """Build the adversary of λ = ∞, which requires E[deviations | Z] = 0.

    Args:
        weights: p(s), as [S].
        deviations: [S, any], each column with mean 0 and rounding error of about 1e-16.

    Returns:
        An adversary whose features are a whitened basis of the columns.
    """
    root = np.sqrt(weights)[:, None]
    _, singular_values, basis = np.linalg.svd(root * deviations, full_matrices=False)
    kept = singular_values > RANK_TOLERANCE
    features = basis[kept] / singular_values[kept, None] @ deviations.T
    features -= (features @ weights)[:, None]
    groups = np.zeros(len(features), dtype=np.intp)
    return GaussianAdversary(features, np.ones((1, len(weights))), groups, math.inf)


def remove_leakage(channel: Array, weights: Array, features: Array) -> Array:
    """Return a channel [K, S] close to `channel`, under which E[features | Z] = 0.

    Each symbol receives an affine function of the features that cancels its residual. The
    residuals sum to 0 over the symbols, so one factor normalizes every state.
    """
    weighted = features * weights
    correction = -np.linalg.solve(weighted @ features.T, weighted @ channel.T).T @ features
    corrected = channel + correction
    corrected -= corrected.min(axis=1, keepdims=True).clip(max=0)
    return corrected / corrected.sum(axis=0)
