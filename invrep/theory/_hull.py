"""The frontier of a posterior region, bounded from solutions that are not exactly optimal.

Mixtures attain the concave hull of the solutions' points (Lemma 4.1), and each certificate is a
line that no point exceeds. The hull is refined by solving at the slope of one of its chords. Every
search starts from the same two solutions, so its result does not depend on earlier searches.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from invrep.theory._checks import Array
from invrep.theory._points import Point, compute_lagrangian
from invrep.theory._posterior_solver import PosteriorSolution, PosteriorSolver
from invrep.theory._sandwich import LEAKAGE, Axis

MAX_SEARCH_STEPS = 30
MAX_CHORD_ERROR = 1e-3  # in bits or relative to Var Y, if the solver's tolerance is larger
CURVE_BUDGET = 2e8  # solves × states × entries for each symbol; about 20 s
MIN_CURVE_SOLVES = 8


class Segment(NamedTuple):
    """A chord of the hull. `left` leaks less than `right`, unless the hull is a single point."""

    left: PosteriorSolution
    right: PosteriorSolution

    @property
    def slope(self) -> float:
        """The λ at which both ends have the same value."""
        rise, run = np.subtract(self.right.point, self.left.point).tolist()
        return max(rise, 0.0) / run if run else 0.0

    @property
    def error_estimate(self) -> float:
        """The utility by which the tangents at the two ends meet above the chord."""
        left, slope, right = self.left.lam, self.slope, self.right.lam
        if not right < slope < left:
            return 0.0
        run = self.right.point.leakage - self.left.point.leakage
        return run * (slope - right) * (1 - (slope - right) / (left - right))

    def compute_weight(self, axis: Axis, value: float) -> float:
        """Return the right end's weight in the mixture whose coordinate is nearest to `value`."""
        start, end = self.left.point[axis], self.right.point[axis]
        return 1.0 if value >= end else 0.0 if value <= start else (value - start) / (end - start)

    def interpolate_point(self, axis: Axis, value: float) -> Point:
        """Return the point on the chord whose coordinate is nearest to `value`."""
        weight, ends = (
            self.compute_weight(axis, value),
            zip(*(end.point for end in self), strict=True),
        )
        return Point(*((1 - weight) * left + weight * right for left, right in ends))


class Hull:
    """The solutions of one search, starting from E_Y* and E_A*.

    Args:
        solver: The source of the solutions.
    """

    def __init__(self, solver: PosteriorSolver) -> None:
        self._solver = solver
        self._chord_tolerance = min(solver.tolerance, MAX_CHORD_ERROR * solver.target.scale)
        self.solutions = [solver.solve(math.inf), solver.solve(0.0)]
        self.vertices = list(self.solutions)

    @property
    def segments(self) -> list[Segment]:
        """The chords, in order of leakage."""
        return list(itertools.starmap(Segment, itertools.pairwise(self.vertices)))

    def find_segment(self, axis: Axis, value: float) -> Segment:
        """Return the chord on which `axis` has `value`, or the nearest one."""
        segments = self.segments
        return next((s for s in segments if value <= s.right.point[axis]), segments[-1])

    def compute_bounds(self, axis: Axis, value: float) -> tuple[float, float]:
        """Return bounds on the frontier's other coordinate, where `axis` has `value`."""
        attained = self.find_segment(axis, value).interpolate_point(axis, value)
        if axis == LEAKAGE:
            lines = (compute_lagrangian((s.upper, -value), s.lam) for s in self.solutions)
            return attained.utility, min(lines)
        if value >= self.vertices[-1].point.utility:
            return attained.leakage, attained.leakage
        lower = max((value - s.upper) / s.lam for s in self.solutions if s.lam)
        return max(lower, 0.0), attained.leakage

    def refine_at(
        self,
        axis: Axis,
        value: float,
        is_sufficient: Callable[[float, float], bool],
        *,
        coarse: bool,
    ) -> tuple[float, float]:
        """Refine where `axis` has `value`, until the bounds suffice or stop improving.

        Args:
            axis: The coordinate that is given.
            value: Its value.
            is_sufficient: The stopping criterion, called with the lower and the upper bound.
            coarse: Whether to stop as well once a solve improves the chord by much less than its
                own gap, which saves most solves where that gap is wide.

        Returns:
            The bounds on the other coordinate.
        """
        for _ in range(MAX_SEARCH_STEPS):
            if is_sufficient(*self.compute_bounds(axis, value)):
                break
            improvement = self._split_segment(self.find_segment(axis, value))
            gap = self.solutions[-1].upper - self.solutions[-1].lower if coarse else 0.0
            if improvement <= 0.1 * max(self._chord_tolerance, gap):
                break
        return self.compute_bounds(axis, value)

    def trace_frontier(self, point_count: int) -> Array:
        """Refine the chords of largest error, and return [point_count, 2] points on the hull."""
        solver = self._solver
        max_solves = CURVE_BUDGET / (len(solver.weights) * solver.symbol_size)
        for _ in range(min(point_count - 2, max(int(max_solves), MIN_CURVE_SOLVES))):
            solved = {solution.lam for solution in self.solutions}
            unsolved = [segment for segment in self.segments if segment.slope not in solved]
            worst = max(unsolved, key=lambda segment: segment.error_estimate, default=None)
            if worst is None or worst.error_estimate <= self._chord_tolerance:
                break
            self._split_segment(worst)
        points = np.array([vertex.point for vertex in self.vertices])
        while len(points) < point_count:
            index = int(np.diff(points[:, LEAKAGE]).argmax())
            points = np.insert(points, index + 1, points[index : index + 2].mean(axis=0), axis=0)
        return points

    def _split_segment(self, segment: Segment) -> float:
        """Add the solution at the chord's slope, and return its value less the chord's."""
        solution = self._solver.solve(segment.slope)
        self.solutions.append(solution)
        first, *inner, last = self.vertices
        if 0 < solution.point.leakage < last.point.leakage:
            self.vertices = [first]
            for vertex in (*sorted([*inner, solution], key=lambda s: s.point.leakage), last):
                while len(self.vertices) > 1 and not _is_above_chord(*self.vertices[-2:], vertex):
                    self.vertices.pop()
                self.vertices.append(vertex)
        return solution.lower - compute_lagrangian(segment.left.point, solution.lam)


def _is_above_chord(*solutions: PosteriorSolution) -> bool:
    """Return whether the second of three solutions has more utility than the others' chord."""
    left, middle, right = solutions
    chord = Segment(left, right).interpolate_point(LEAKAGE, middle.point.leakage)
    return middle.point.utility > chord.utility
