"""The optimal channel from states to symbols at one λ, with its certificate.

Shapes: S states and K symbols. Every state has positive weight.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from invrep.theory import _envelopes
from invrep.theory._checks import Array, Indices
from invrep.theory._column_generation import solve_many_classes
from invrep.theory._moments import LabelMoments
from invrep.theory._points import TINY, Point, compute_lagrangian

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Gaps are in bits, or relative to Var Y.
SCALAR_GAP = 1e-4  # for a binary or continuous Y
SIMPLEX_GAP = 5e-3  # for more classes
MAX_RELATIVE_GAP = 20  # the gap is also within this many times its limit, relative to full utility
MIN_GAP = 1e-7
FEW_STATES = 32  # up to this many states, the gap is reduced to MIN_GAP or SIMPLEX_GAP/10
ROUNDING_MARGIN = 1e-10  # added to every upper bound
MAX_RELATIVE_LAMBDA = 1e8  # above this, rounding error in λ·leakage exceeds any gain
ZERO_LEAKAGE = 1e-24  # relative leakage that is rounding error
TIE_TOLERANCE = 1e-12  # relative difference within which two predictions are equal
MAX_JACOBIAN_SIZE = 40_000_000  # entries; limits the symbols of one solve, and so its memory
MAX_SYMBOLS = 3000


@dataclass(frozen=True, eq=False)
class PosteriorSolution:
    """A channel, its exact point, and an upper bound on V(λ)."""

    lam: float
    channel: csr_array  # [K, S]; sparse because at λ = 0 it can have one symbol for each state
    point: Point
    upper: float

    @property
    def lower(self) -> float:
        """The channel's own value, which bounds V(λ) from below."""
        return compute_lagrangian(self.point, self.lam)


class PosteriorSolver:
    """Solves at any λ. A solution depends on λ alone, and is cached.

    Args:
        target: The moments of Y, with no empty class.
        attribute: The moments of A.
    """

    def __init__(self, target: LabelMoments, attribute: LabelMoments) -> None:
        self.target, self.attribute, self.weights = target, attribute, target.weights
        self._solutions: dict[float, PosteriorSolution] = {}

    @cached_property
    def tolerance(self) -> float:
        """The gap at which refinement stops, in the units of utility."""
        is_scalar = self.target.prior.size <= 2
        if len(self.weights) <= FEW_STATES:
            return self.target.scale * (MIN_GAP if is_scalar else SIMPLEX_GAP / 10)
        # A weak signal needs a smaller gap, or the frontier would be lost in it.
        scale = min(self.target.scale, MAX_RELATIVE_GAP * self.target.compute_information())
        return max(scale * (SCALAR_GAP if is_scalar else SIMPLEX_GAP), self.target.scale * MIN_GAP)

    @cached_property
    def symbol_size(self) -> int:
        """The entries that each symbol adds to the Newton system."""
        parameter_count = max(self.attribute.prior.size - len(self.attribute.prior), 1)
        return parameter_count * max(len(self.weights), parameter_count)

    def solve(self, lam: float) -> PosteriorSolution:
        """Return the best channel found at `lam`, from 0 to ∞, with its certificate."""
        if lam not in self._solutions:
            self._solutions[lam] = self._compute_solution(lam)
        return self._solutions[lam]

    def compute_point(self, channel: Array | csr_array) -> Point:
        """Return the exact (utility, leakage) of `channel` [K, S]."""
        masses = channel * self.weights
        return Point(
            *(label.compute_information(masses) for label in (self.target, self.attribute))
        )

    def merge_equal_symbols(self, channel: csr_array) -> csr_array:
        """Return `channel` [K, S] with one symbol for each distinct prediction of Y, in order.

        Merging keeps the utility, and cannot raise the leakage.
        """
        totals = channel @ self.weights
        channel, totals = channel[totals > 0], totals[totals > 0]
        predictions = (
            channel @ (self.weights[:, None] * self.target.moments[:, 0]) / totals[:, None]
        )
        order = predictions.argsort(axis=0)
        steps = np.diff(np.take_along_axis(predictions, order, axis=0), axis=0, prepend=-np.inf)
        ranks = np.empty_like(order)
        is_distinct = steps > TIE_TOLERANCE * np.abs(predictions).max()
        np.put_along_axis(ranks, order, is_distinct.cumsum(axis=0), axis=0)
        return (
            _build_assignment(np.unique(ranks[:, ::-1], axis=0, return_inverse=True)[1]) @ channel
        )

    def _compute_solution(self, lam: float) -> PosteriorSolution:
        margin = ROUNDING_MARGIN * self.target.scale
        if lam == 0:
            identity = _build_assignment(np.arange(len(self.weights)))
            solution = self._build_solution(0.0, identity, 0.0)
            return replace(solution, upper=solution.point.utility + margin)
        full = self.solve(0.0)
        if compute_lagrangian(full.point, lam) >= full.point.utility - 10 * margin:
            return replace(full, lam=lam)
        max_lam = MAX_RELATIVE_LAMBDA * self.target.scale / self.attribute.scale
        if max_lam < lam < math.inf:
            return replace(self.solve(math.inf), lam=lam, upper=self.solve(max_lam).upper)

        masses, upper = self._optimize_joint(lam)
        upper = min(upper + margin, full.upper)
        channel = self._merge_similar_symbols(masses) / self.weights
        channels = [np.ones((1, len(self.weights))), channel]
        if lam < math.inf:  # an interior-point method leaves small entries in place of zeros
            channels.append(np.where(channel > 1e-3 * channel.max(axis=0), channel, 0.0))
        candidates = [replace(full, lam=lam, upper=upper)]
        candidates += [self._build_solution(lam, q / q.sum(axis=0), upper) for q in channels]
        return max(candidates, key=lambda candidate: candidate.lower)

    def _optimize_joint(self, lam: float) -> tuple[Array, float]:
        """Return the joint distribution [K, S] of symbols and states, and a bound on V(λ)."""
        target, weights = self.target, self.weights
        if (full_utility := self.solve(0.0).point.utility) <= 0.1 * MIN_GAP * target.scale:
            return weights[None], full_utility
        max_symbols = MAX_JACOBIAN_SIZE // self.symbol_size
        match target.unit, target.prior.size:
            case "variance", _:
                envelope = _envelopes.build_mean_envelope(weights, target.deviations[:, 0])
            case _, 2:  # the rarer class's probability has the smaller rounding error
                probabilities = target.moments[:, :, target.prior.argmin()]
                envelope = _envelopes.build_class_envelope(weights, probabilities, is_binary=True)
            case _, 3:
                envelope = _envelopes.build_triangle_envelope(weights, target.moments[:, 0])
            case _:
                return solve_many_classes(target, self.attribute, lam, max_symbols)
        adversary, max_symbols = self.attribute.build_adversary(lam), min(max_symbols, MAX_SYMBOLS)
        # The rest of the tolerance is reserved for merging symbols.
        tolerance = 0.9 * self.tolerance
        return _envelopes.solve_envelope(weights, envelope, adversary, tolerance, max_symbols)

    def _merge_similar_symbols(self, masses: Array) -> Array:
        """Merge the symbols of `masses` [K, S] that add almost no utility into their neighbours."""
        masses = masses[np.argsort(-masses.sum(axis=1), kind="stable")]
        totals = masses.sum(axis=1)
        predictions = masses @ self.target.moments[:, 0] / totals[:, None]
        divergences = self.target.compute_divergences(predictions, predictions)
        is_heavier = np.tri(len(masses), k=-1, dtype=bool)
        nearest = np.where(is_heavier, divergences, np.inf).min(axis=1)
        order = np.argsort(totals * nearest, kind="stable")
        max_loss = 0.05 * min(self.tolerance, SCALAR_GAP * self.target.scale)
        count = int(np.searchsorted((totals * nearest)[order].clip(0).cumsum(), max_loss))
        # The estimate is too low where a symbol's neighbour is merged too, so it is checked.
        while totals @ divergences[:, order[count:]].min(axis=1) > max_loss and count:
            count = count * 9 // 10
        merged = _build_assignment(divergences[:, order[count:]].argmin(axis=1)) @ masses
        return merged[merged.sum(axis=1) > TINY]

    def _build_solution(self, lam: float, channel: Array, upper: float) -> PosteriorSolution:
        from scipy.sparse import csr_array  # imported on first use, because it is slow to load

        merged = self.merge_equal_symbols(csr_array(channel))
        utility, leakage = self.compute_point(merged)
        if lam == math.inf or leakage <= ZERO_LEAKAGE * self.attribute.scale:
            leakage = 0.0
        return PosteriorSolution(lam, merged, Point(utility, leakage), upper)


def _build_assignment(indices: Indices) -> csr_array:
    """Return the matrix [K, N] that sums the rows with equal `indices` [N]."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(indices)), (indices, np.arange(len(indices)))))
