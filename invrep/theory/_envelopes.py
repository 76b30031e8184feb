"""Piecewise-linear upper bounds on utility, and their adaptive refinement.

Utility is E φ(m(Z)), where m(Z) is the posterior or mean of Y given Z and φ is convex. On each cell
of a mesh, φ is at most its linear interpolant. With one symbol for each cell, and that interpolant
as the symbol's gain, the problem is convex and its value bounds V(λ) from above. The exact value of
its channel bounds V(λ) from below. Only the cells that the channel uses contribute to the gap, so
only those are subdivided.

Shapes: S states and K cells.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from invrep.theory._adversaries import DualAdversary
from invrep.theory._checks import Array, Indices
from invrep.theory._points import TINY
from invrep.theory._saddle import SaddlePoint, solve_saddle_point

MAX_ROUNDS = 20
INITIAL_INTERVAL_COUNT = 20
MAX_SUBDIVISIONS = 10  # of one interval in one round
INITIAL_EDGE_COUNT = 6  # along each side of the triangle
WARM_START_FACTOR = 3  # a round starts at this many times the gap of the round before


@dataclass(frozen=True, eq=False)
class Envelope(ABC):
    """A mesh over the possible predictions of Y, with the interpolant of φ on each cell."""

    points: Array  # [S, C]: the posterior or mean in each state
    potential: Callable[[Array], Array]  # φ, from [N, C] to [N]; 0 at the prior
    vertices: Array

    @property
    @abstractmethod
    def cell_count(self) -> int:
        """K."""

    @property
    @abstractmethod
    def gains(self) -> Array:
        """[K, S]: each cell's interpolant at each state's point."""

    @abstractmethod
    def refine(self, cell_masses: Array, error: float, target_error: float) -> Self:
        """Subdivide cells, so that the interpolation error falls from `error` to `target_error`."""

    def interpolate_parameters(self, theta: Array, refined: Self) -> Array | None:
        """Return the adversary θ [K, D] interpolated to the cells of `refined`, if supported."""
        return None

    def compute_utility(self, masses: Array) -> float:
        """Return E φ(m(Z)) for the joint distribution `masses` [K, S]."""
        totals = masses.sum(axis=1)
        return float(totals @ self.potential(masses @ self.points / totals[:, None]))


@dataclass(frozen=True, eq=False)
class IntervalEnvelope(Envelope):
    """Chords over an interval. `vertices` [K + 1] are in a coordinate that `to_point` maps to m."""

    to_point: Callable[[Array], Array]

    def _evaluate_potential(self, coordinates: Array) -> tuple[Array, Array]:
        points = self.to_point(coordinates)
        return points, self.potential(points[:, None])

    @cached_property
    def _slopes(self) -> Array:
        points, values = self._evaluate_potential(self.vertices)
        return np.diff(values) / np.maximum(np.diff(points), TINY)

    @property
    def cell_count(self) -> int:
        return len(self.vertices) - 1

    @property
    def gains(self) -> Array:
        points, values = self._evaluate_potential(self.vertices[:-1])
        return values[:, None] + self._slopes[:, None] * (self.points.T - points[:, None])

    @property
    def _centres(self) -> Array:
        return (self.vertices[:-1] + self.vertices[1:]) / 2

    def interpolate_parameters(self, theta: Array, refined: Self) -> Array:
        columns = [np.interp(refined._centres, self._centres, column) for column in theta.T]
        return np.reshape(columns, (-1, refined.cell_count)).T

    def refine(self, cell_masses: Array, error: float, target_error: float) -> Self:
        points, values = self._evaluate_potential(self.vertices[:-1])
        middles, middle_values = self._evaluate_potential(self._centres)
        heights = np.maximum(values + self._slopes * (middles - points) - middle_values, TINY)
        # Mass moves to the neighbouring cells once its own are subdivided.
        smoothed = np.convolve(cell_masses, [0.15, 0.7, 0.15])[1:-1]
        # n parts divide a cell's error by n², so the fewest parts have n ∝ ∛(mass·height).
        roots = np.cbrt(smoothed * heights)
        counts = (roots * math.sqrt(roots.sum() / target_error)).clip(1, MAX_SUBDIVISIONS)
        positions = np.append(0, counts.cumsum())
        grid = np.linspace(0, positions[-1], math.ceil(positions[-1]) + 1)
        return replace(self, vertices=np.interp(grid, positions, self.vertices))


class TriangleEnvelope(Envelope):
    """The lower convex hull of φ at `vertices` [V, 3], which are posteriors over three classes."""

    @cached_property
    def _facets(self) -> tuple[Indices, Array]:
        """The vertex indices [K, 3] and the plane equation [K, 4] of each lower facet."""
        from scipy.spatial import ConvexHull  # imported on first use, because it is slow to load

        hull = ConvexHull(np.column_stack([self.vertices[:, :2], self.potential(self.vertices)]))
        is_lower = hull.equations[:, 2] < -1e-6
        return hull.simplices[is_lower], hull.equations[is_lower]

    @property
    def cell_count(self) -> int:
        return len(self._facets[0])

    @property
    def gains(self) -> Array:
        planes = self._facets[1]
        return -(planes[:, :2] @ self.points[:, :2].T + planes[:, 3:]) / planes[:, 2:3]

    def refine(self, cell_masses: Array, error: float, target_error: float) -> Self:
        sides = np.sort(self._facets[0][:, [[0, 1], [1, 2], [0, 2]]], axis=2).reshape(-1, 2)
        edges, edge_indices = np.unique(sides, axis=0, return_inverse=True)
        first, second = np.sqrt(self.vertices[edges.T])  # KL is locally Euclidean in √m
        scores = np.bincount(edge_indices, cell_masses.repeat(3)) * ((first - second) ** 2).sum(1)
        order = np.argsort(-scores, kind="stable")
        fraction = np.clip(1.5 * (1 - target_error / error), 0.6, 0.95)
        selected = order[: np.searchsorted(scores[order].cumsum(), fraction * scores.sum()) + 1]
        middles = _normalize_rows((first + second)[selected] ** 2)
        return replace(self, vertices=np.vstack([self.vertices, middles]))


def build_mean_envelope(weights: Array, means: Array) -> Envelope:
    """Return the initial envelope of φ(m) = m², for `means` [S, 1] with mean 0."""
    deviation = math.sqrt(weights @ means[:, 0] ** 2)
    vertices = _build_grid(np.arcsinh(means / deviation))
    return IntervalEnvelope(
        means, lambda m: m[:, 0] ** 2, vertices, lambda u: deviation * np.sinh(u)
    )


def build_class_envelope(weights: Array, probabilities: Array, *, is_binary: bool) -> Envelope:
    """Return the initial envelope for one class's `probabilities` [S, 1].

    φ(m) is the class's own term of the negative entropy. If `is_binary`, it includes the term of
    the other class.
    """

    def compute_terms(m: Array) -> Array:
        return _compute_negentropy(np.hstack([m, 1 - m]) if is_binary else m)

    offset = compute_terms(weights[None] @ probabilities)
    vertices = _build_grid(np.arcsin(np.sqrt(probabilities.clip(0, 1))))
    return IntervalEnvelope(
        probabilities, lambda m: compute_terms(m) - offset, vertices, lambda u: np.sin(u) ** 2
    )


def build_triangle_envelope(weights: Array, posteriors: Array) -> Envelope:
    """Return the initial envelope of the negative entropy, for `posteriors` [S, 3]."""
    indices = itertools.product(range(INITIAL_EDGE_COUNT + 1), repeat=3)
    lattice = np.array([index for index in indices if sum(index) == INITIAL_EDGE_COUNT])
    vertices = _normalize_rows(np.sin(lattice * (math.pi / 2 / INITIAL_EDGE_COUNT)) ** 2)
    offset = _compute_negentropy(weights[None] @ posteriors)
    return TriangleEnvelope(posteriors, lambda m: _compute_negentropy(m) - offset, vertices)


def solve_envelope(
    weights: Array, envelope: Envelope, adversary: DualAdversary, tolerance: float, max_symbols: int
) -> tuple[Array, float]:
    """Solve and refine in turn, until the bounds on V(λ) are within `tolerance`.

    Args:
        weights: p(s), as [S].
        envelope: The initial mesh.
        adversary: The leakage penalty.
        tolerance: The gap at which to stop.
        max_symbols: The largest number of cells after refinement.

    Returns:
        The best joint distribution [K, S] of symbols and states, and the upper bound on V(λ).
    """

    def compute_value(result: SaddlePoint) -> float:
        return envelope.compute_utility(result.masses) - result.penalty

    def is_converged(result: SaddlePoint) -> bool:
        gap = result.upper - compute_value(result)
        return gap <= tolerance or result.upper - result.value <= 0.1 * gap

    best_masses, lower, upper = weights[None], 0.0, math.inf
    warm_start = None
    for _ in range(MAX_ROUNDS):
        result = solve_saddle_point(weights, envelope.gains, adversary, is_converged, warm_start)
        value, upper = compute_value(result), min(upper, result.upper)
        if value > lower:
            best_masses, lower = result.masses, value
        error = result.value - value
        if upper - lower <= tolerance or error <= 0.1 * tolerance:
            break
        cell_masses, target_error = result.masses.sum(axis=1), 0.8 * min(tolerance, error)
        refined = envelope.refine(cell_masses, error, target_error)
        while refined.cell_count > max_symbols and (target_error := 1.2 * target_error) < error:
            refined = envelope.refine(cell_masses, error, target_error)
        if refined.cell_count > max_symbols:
            break
        theta = envelope.interpolate_parameters(result.theta, refined)
        warm_start = None if theta is None else (theta, WARM_START_FACTOR * (result.upper - value))
        envelope = refined
    return best_masses, upper


def _build_grid(coordinates: Array) -> Array:
    # The margin keeps the cells from degenerating if all coordinates are equal.
    low, high = coordinates.min(), coordinates.max()
    return np.linspace(min(low, high * (1 - 1e-3)), high, INITIAL_INTERVAL_COUNT + 1)


def _compute_negentropy(points: Array) -> Array:
    return np.vecdot(points, np.log2(np.maximum(points, TINY)))


def _normalize_rows(rows: Array) -> Array:
    return rows / rows.sum(axis=1, keepdims=True)
