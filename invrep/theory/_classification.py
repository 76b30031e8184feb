"""The feasible region under cross-entropy (§4), for any finite table."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from invrep.errors import InputError
from invrep.theory import _binary, _checks, _general, _sandwich, _solution
from invrep.theory._checks import Array, Indices
from invrep.theory._points import Bounded, Optimum, Point, Unit, compute_entropy
from invrep.theory._region import Region
from invrep.theory._sandwich import LEAKAGE, UTILITY, Chord
from invrep.theory._solution import MAX_CERTIFIED_GAP, Solution

MAX_CLASS_COUNT = (
    12  # a certificate takes |Y|·3^|A| steps, and the boundary needs the transpose's too
)
MAX_CLASS_COUNT_IF_BINARY = 200
MIN_CELL_MASS = 1e-50  # a rarer cell counts as empty, so that no product of masses underflows
LAMBDA_ONE_TOLERANCE = 1e-8  # up to λ = 1 + this, Z = Y is certified without solving


def is_within_size_limit(shape: tuple[int, ...]) -> bool:
    """Return whether `ClassificationRegion` accepts a table of this shape."""
    return max(shape) <= (MAX_CLASS_COUNT if min(shape) > 2 else MAX_CLASS_COUNT_IF_BINARY)


class ClassificationRegion(Region):
    """All points (I(Y;Z), I(A;Z)) in bits, for a table of probabilities or counts.

    Rows are Y and columns A. Without its empty rows and columns, the table may be up to 12×12, or
    have up to 200 values on one side if the other is binary. Every result is certified to 1e-6
    bits; one that cannot be raises `CertificationError`.

    Args:
        joint: p(y, a) or counts, as [Y, A].

    Raises:
        InputError: If `joint` is not a distribution, or exceeds the size limit.

    >>> region = ClassificationRegion([[4, 1], [1, 4]])
    >>> best = region.optimum(5)
    >>> [round(x, 6) for x in best], best.upper - best.lower < 1e-9
    ([0.469869, 0.007522], True)
    """

    kind = "classification"

    def __init__(self, joint: ArrayLike) -> None:
        self.joint = _checks.check_distribution("joint", joint, None, None)
        self.joint.flags.writeable = False  # solutions are cached
        present = self.joint > MIN_CELL_MASS
        self._occupied = np.ix_(present.any(axis=1), present.any(axis=0))
        self._p = (self.joint * present)[self._occupied]
        shape = self._p.shape
        if not is_within_size_limit(shape):
            raise InputError(
                f"joint is too large at {shape[0]}×{shape[1]}: the limit is "
                f"{MAX_CLASS_COUNT}×{MAX_CLASS_COUNT}, "
                f"or {MAX_CLASS_COUNT_IF_BINARY} values on one side if the other is binary"
            )
        self._solutions: dict[float, Solution] = {}
        self._curves: dict[int, Array] = {}

    def __repr__(self) -> str:
        return f"ClassificationRegion({self.joint.tolist()})"

    @property
    def axis_units(self) -> tuple[Unit, Unit]:
        return "bits", "bits"

    @cached_property
    def corner(self) -> Point:
        return Point(compute_entropy(self._p.sum(axis=1)), compute_entropy(self._p.sum(axis=0)))

    @property
    def resolution(self) -> Point:
        return Point(MAX_CERTIFIED_GAP, MAX_CERTIFIED_GAP)

    @cached_property
    def transposed(self) -> ClassificationRegion:
        return ClassificationRegion(self.joint.T)

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "joint": self.joint.tolist()}

    @property
    def delta(self) -> float:
        """Δ of Definition 4.1: the total variation distance between p(y|A=0) and p(y|A=1).

        E_Y* has utility H(Y) − Δ·H(A) (Theorem 4.1), for a Y of any size.

        Raises:
            InputError: If A has more than two classes.
        """
        if self._p.shape[1] > 2:
            raise InputError(f"delta needs a binary A, not one of {self._p.shape[1]} values")
        return float(np.ptp(self._p / self._p.sum(axis=0), axis=1).sum() / 2)

    def channel(self, lam: float | None = None, budget: float | None = None) -> Array:
        """Return the optimal channel at λ or under a budget.

        λ = 0 gives Z = Y (Theorem 4.2), and λ = ∞ a Z independent of A (Theorem 4.1).

        Args:
            lam: The Lagrange multiplier, from 0 to ∞.
            budget: The maximum leakage, in bits.

        Returns:
            q(z|y,a), as [Y, A, Z].

        Raises:
            InputError: Unless exactly one of `lam` and `budget` is given, and is nonnegative.
            CertificationError: If the gap exceeds 1e-6 bits.
        """
        _checks.check_tradeoff(lam, budget)
        if budget is None:
            solution = self._get_solution(_checks.check_number("lambda", lam))
        else:
            budget = _checks.check_number("budget", budget)
            chord, _ = _sandwich.find_chord(self._root_chord, self._solve, LEAKAGE, budget)
            solution = chord.build_mixture(chord.compute_weight(LEAKAGE, budget))
        used = solution.masses.any(axis=1)
        table = (
            _solution.build_indicators(solution.functions[used], len(self._p))
            * solution.masses[used, None]
        )
        masses = np.zeros((*self.joint.shape, len(table)))
        masses[self._occupied] = table.transpose(1, 2, 0)
        masses[~masses.any(axis=2)] = table.sum(axis=(1, 2))  # a cell that never occurs
        return masses / masses.sum(axis=2, keepdims=True)

    def _solve(self, lams: Sequence[float], initial_functions: Sequence[Indices]) -> list[Solution]:
        p = self._p
        nontrivial = [
            i for i, lam in enumerate(lams) if lam > 1 + LAMBDA_ONE_TOLERANCE and min(p.shape) > 1
        ]
        if p.shape[1] == 2:
            solved = [_binary.solve(p, lams[i]) for i in nontrivial]
        else:
            solved = _general.solve(
                p, [lams[i] for i in nontrivial], [initial_functions[i] for i in nontrivial]
            )
        solutions = dict(zip(nontrivial, solved, strict=True))
        return [
            (solutions.get(i) or _solution.build_target_solution(p, lam)).check_certificate()
            for i, lam in enumerate(lams)
        ]

    def _get_solution(self, lam: float) -> Solution:
        if lam not in self._solutions:
            no_functions = np.empty((0, self._p.shape[1]), dtype=np.intp)
            [self._solutions[lam]] = self._solve([lam], [no_functions])
        return self._solutions[lam]

    @cached_property
    def _root_chord(self) -> Chord:
        return Chord(self._get_solution(np.inf), self._get_solution(1.0))

    def _compute_optimum(self, lam: float) -> Optimum:
        best = self._get_solution(lam)
        return Optimum(*best.point, best.lower, best.upper)

    def _compute_curve(self, points: int) -> Array:
        if points not in self._curves:
            self._curves[points] = _sandwich.trace_frontier(self._root_chord, self._solve, points)
        return self._curves[points].copy()

    def _bound_utility(self, leakage: float, reference: float | None = None) -> Bounded:
        return _sandwich.find_chord(self._root_chord, self._solve, LEAKAGE, leakage, reference)[1]

    def _bound_leakage(self, utility: float, reference: float | None = None) -> Bounded:
        return _sandwich.find_chord(self._root_chord, self._solve, UTILITY, utility, reference)[1]
