"""What the states reveal about one label: its posterior or its mean in each state.

Mutual information and explained variance are both functions of these moments. A label may be
split into groups, the classes of Y, and its information is then conditional on the group.

Shapes: S states, K symbols, G groups and C classes.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from invrep.theory._adversaries import (
    CategoricalAdversary,
    DualAdversary,
    GaussianAdversary,
    build_independence_constraint,
)
from invrep.theory._checks import Array
from invrep.theory._points import TINY, Unit, compute_entropy, compute_information

if TYPE_CHECKING:
    from scipy.sparse import sparray


@dataclass(frozen=True, eq=False)
class LabelMoments(ABC):
    """One label's moments in each state. Every state and every group has positive weight."""

    unit: ClassVar[Unit]
    weights: Array  # [S]: p(s)
    group_weights: Array  # [S, G]: p(g | s)
    moments: Array  # [S, G, C]: p(a | g, s), or E[A | g, s] with C = 1

    @property
    @abstractmethod
    def total(self) -> float:
        """The label's entropy or variance, given the group."""

    @property
    @abstractmethod
    def scale(self) -> float:
        """The amount to which tolerances are relative: one bit, or the label's variance."""

    @abstractmethod
    def compute_information(self, masses: Array | sparray | None = None) -> float:
        """Return I(L;Z|G) or E Var(E[L|Z,G] | G) for the joint distribution `masses` [K, S].

        Without `masses`, Z is the state.
        """

    @abstractmethod
    def compute_divergences(self, points: Array, predictions: Array) -> Array:
        """Return the regret [N, K] of `predictions` [K, C] for the moments `points` [N, C]."""

    @abstractmethod
    def _build_finite_adversary(self, lam: float) -> DualAdversary: ...

    @abstractmethod
    def _compute_magnitudes(self) -> Array:
        """Return the size [G, C] to which the rounding error of `deviations` is relative."""

    @cached_property
    def joint_moments(self) -> Array:
        """[S, G, C]: the moments, multiplied by p(g | s)."""
        return self.group_weights[..., None] * self.moments

    @cached_property
    def prior(self) -> Array:
        """[G, C]: the best constant prediction in each group."""
        totals = np.tensordot(self.weights, self.joint_moments, 1)
        return totals / (self.weights @ self.group_weights)[:, None]

    @cached_property
    def deviations(self) -> Array:
        """[S, G, C]: p(g | s)·(moments − prior). Z leaks nothing if their mean given Z is 0."""
        return self.group_weights[..., None] * (self.moments - self.prior)

    @cached_property
    def independence_constraint(self) -> DualAdversary:
        """The adversary of λ = ∞."""
        scaled = (self.deviations / self._compute_magnitudes()).reshape(len(self.weights), -1)
        return build_independence_constraint(self.weights, scaled)

    def build_adversary(self, lam: float) -> DualAdversary:
        """Return the penalty `lam`·leakage, for `lam` > 0."""
        if lam == math.inf:
            return self.independence_constraint
        return self._build_finite_adversary(lam)


class DiscreteMoments(LabelMoments):
    """The posteriors of a discrete label, measured in bits."""

    unit = "bits"

    @property
    def total(self) -> float:
        entropies = [compute_entropy(prior) for prior in self.prior]
        return float(self.weights @ self.group_weights @ entropies)

    @property
    def scale(self) -> float:
        return 1.0

    def compute_information(self, masses: Array | sparray | None = None) -> float:
        if masses is None:
            joint = self.weights[:, None, None] * self.joint_moments
        else:
            joint = masses @ self.joint_moments.reshape(len(self.weights), -1)
        tables = joint.reshape(-1, *self.prior.shape).transpose(1, 0, 2)
        return float(sum(t.sum() * compute_information(t / t.sum()) for t in tables))

    def compute_divergences(self, points: Array, predictions: Array) -> Array:
        entropies = -np.vecdot(points, np.log2(points + TINY))
        return -points @ np.log2(predictions + TINY).T - entropies[:, None]

    def _compute_magnitudes(self) -> Array:
        return np.sqrt(np.tensordot(self.weights, self.joint_moments**2, 1)) + TINY

    def _build_finite_adversary(self, lam: float) -> DualAdversary:
        is_reference = np.arange(self.prior.shape[1]) == self.prior.argmax(axis=1)[:, None]
        has_parameter = (self.prior > 0) & ~is_reference
        return CategoricalAdversary(
            features=np.ascontiguousarray(self.joint_moments[:, has_parameter].T),
            group_weights=np.ascontiguousarray(self.group_weights.T),
            groups=np.nonzero(has_parameter)[0],
            lam=lam / math.log(2),
            prior=self.prior[has_parameter],
            reference=self.joint_moments[:, is_reference].T,
        )


@dataclass(frozen=True, eq=False)
class ContinuousMoments(LabelMoments):
    """The means of a continuous label, measured by explained variance."""

    unit = "variance"
    variance: float  # of the label itself, given the group

    @property
    def total(self) -> float:
        return self.variance

    @property
    def scale(self) -> float:
        return self.variance or 1.0

    def compute_information(self, masses: Array | sparray | None = None) -> float:
        if masses is None:
            return float(self.weights @ (self.deviations * (self.moments - self.prior)).sum((1, 2)))
        totals = masses @ self.deviations[..., 0]
        return float((totals**2 / (masses @ self.group_weights + TINY)).sum())

    def compute_divergences(self, points: Array, predictions: Array) -> Array:
        return (points - predictions.T) ** 2

    def _compute_magnitudes(self) -> Array:
        return np.sqrt(self.scale * self.weights @ self.group_weights**2)[:, None]

    def _build_finite_adversary(self, lam: float) -> DualAdversary:
        return GaussianAdversary(
            features=np.ascontiguousarray(self.deviations[..., 0].T) / math.sqrt(self.scale),
            group_weights=np.ascontiguousarray(self.group_weights.T),
            groups=np.arange(self.group_weights.shape[1]),
            lam=lam * self.scale,
        )
