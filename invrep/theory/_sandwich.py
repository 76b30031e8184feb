"""The frontier between optima, sandwiched by chords and tangents.

Mixing two channels attains the chord between their points (Lemma 4.1), and each certificate is a
line that no point exceeds. Solving at the chord's own slope finds the point furthest from it, so
points concentrate where the curvature is high, and a linear piece is detected in one solve.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from invrep.theory._checks import Array, Indices
from invrep.theory._points import TINY, Bounded, Point, compute_lagrangian
from invrep.theory._solution import (
    MAX_CERTIFIED_GAP,
    TARGET_GAP,
    ZERO_LEAKAGE_LAMBDA,
    CertificationError,
    Solution,
)

# Solves at several λ, starting from the functions that neighbouring optima use.
Solver = Callable[[Sequence[float], Sequence[Indices]], list[Solution]]
Axis = Literal[0, 1]
UTILITY: Axis = 0
LEAKAGE: Axis = 1


@dataclass(eq=False)
class Chord:
    """A piece of the frontier. Its halves are cached, so no result depends on earlier calls."""

    left: Solution  # the end that leaks less
    right: Solution
    halves: tuple[Chord, Chord] | None = None
    is_linear: bool = False

    def get_extent(self, axis: Axis) -> float:
        """Return the difference between the two ends in one coordinate."""
        return self.right.point[axis] - self.left.point[axis]

    @property
    def slope(self) -> float:
        """The λ at which both ends have the same value."""
        slope = self.get_extent(UTILITY) / max(self.get_extent(LEAKAGE), TINY)
        return min(max(slope, self.right.lam), self.left.lam, ZERO_LEAKAGE_LAMBDA)

    @property
    def error_bound(self) -> float:
        """Twice the area between the chord and the tangents at its ends."""
        if self.is_linear:
            return 0.0
        rise, run = self.get_extent(UTILITY), self.get_extent(LEAKAGE)
        left, right = 1 / self.left.lam, 1 / self.right.lam
        return (run - left * rise) * (right * rise - run) / max(right - left, TINY)

    def compute_weight(self, axis: Axis, value: float) -> float:
        """Return the right end's weight in the mixture whose coordinate is nearest to `value`."""
        if value >= self.right.point[axis]:
            return 1.0
        return max(value - self.left.point[axis], 0.0) / max(self.get_extent(axis), TINY)

    def interpolate_point(self, weight: float) -> Point:
        """Return the point of the mixture in which the right end has `weight`."""
        ends = zip(self.left.point, self.right.point, strict=True)
        return Point(*((1 - weight) * left + weight * right for left, right in ends))

    def build_mixture(self, weight: float) -> Solution:
        """Return the mixture, with a revealed selector, in which the right end has `weight`."""
        return replace(
            self.right,
            functions=np.vstack([self.left.functions, self.right.functions]),
            masses=np.vstack([(1 - weight) * self.left.masses, weight * self.right.masses]),
            point=self.interpolate_point(weight),
        )

    def compute_bounds(self, axis: Axis, value: float) -> tuple[float, float]:
        """Return bounds on the frontier's other coordinate, where `axis` has `value`."""
        attained, ends = (
            self.interpolate_point(self.compute_weight(axis, value)),
            (self.left, self.right),
        )
        if axis == LEAKAGE:
            return attained.utility, min(compute_lagrangian((e.upper, -value), e.lam) for e in ends)
        return max(0.0, *((value - e.upper) / e.lam for e in ends)), attained.leakage


def _split_chords(chords: Sequence[Chord], solve: Solver) -> list[tuple[Chord, Chord]]:
    initial_functions = [
        np.vstack([chord.left.functions, chord.right.functions]) for chord in chords
    ]
    halves = []
    for chord, middle in zip(
        chords, solve([chord.slope for chord in chords], initial_functions), strict=True
    ):
        gain = middle.lower - compute_lagrangian(chord.interpolate_point(0.5), middle.lam)
        is_linear = (
            gain <= TARGET_GAP or not 0 < chord.compute_weight(LEAKAGE, middle.point.leakage) < 1
        )
        if is_linear:
            middle = replace(chord.build_mixture(0.5), lam=middle.lam, upper=middle.upper)
        left, right = Chord(chord.left, middle), Chord(middle, chord.right)
        left.is_linear = right.is_linear = is_linear
        halves.append((left, right))
    return halves


def _iterate_subchords(chord: Chord, solve: Solver, axis: Axis, value: float) -> Iterator[Chord]:
    yield chord
    while not chord.is_linear:
        chord.halves = chord.halves or _split_chords([chord], solve)[0]
        left, right = chord.halves
        chord = left if value < left.right.point[axis] else right
        yield chord


def find_chord(
    root_chord: Chord, solve: Solver, axis: Axis, value: float, reference: float | None = None
) -> tuple[Chord, Bounded]:
    """Return the chord on which `axis` has `value`, and the frontier's other coordinate there.

    If `reference` is given, the search stops once the distance from it is known to 1%.
    """
    value = min(value, root_chord.right.point[axis])
    for chord in _iterate_subchords(root_chord, solve, axis, value):
        lower, upper = chord.compute_bounds(axis, value)
        tolerance = 0.0 if reference is None else 0.01 * max(lower - reference, reference - upper)
        if upper - lower <= max(tolerance, MAX_CERTIFIED_GAP / 100):
            break
    else:
        if not upper - lower <= MAX_CERTIFIED_GAP:
            raise CertificationError(
                f"the frontier at {Point._fields[axis]} {value:g}", lower, upper
            )
    return chord, Bounded(lower if axis == LEAKAGE else upper, lower, upper)


def trace_frontier(root_chord: Chord, solve: Solver, points: int) -> Array:
    """Return [points, 2] on the frontier. Each round splits the chords of largest error bound."""
    chords = [root_chord]
    while len(chords) < points - 1:
        error_bounds = np.array([chord.error_bound for chord in chords])
        # A split divides the error bound by about 8, so smaller ones are left to a later round.
        count = min(
            max((error_bounds >= error_bounds.max() / 8).sum(), 1), points - 1 - len(chords)
        )
        selected = np.sort(np.argsort(-error_bounds, kind="stable")[:count])
        for index, halves in zip(
            selected[::-1], _split_chords([chords[i] for i in selected], solve)[::-1], strict=True
        ):
            chords[index : index + 1] = halves
    return np.array([root_chord.left.point, *(chord.right.point for chord in chords)])
