"""The interface of every feasible region (§3)."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from invrep.theory import _checks
from invrep.theory._checks import Array
from invrep.theory._points import Bounded, Optimum, Point, Unit, compute_lagrangian


class Region(ABC):
    """The convex set of points (utility, leakage) that encoders can attain.

    Attributes:
        kind: "classification", "regression" or "posterior": the tag in `to_dict`.
    """

    kind: ClassVar[str]

    @property
    @abstractmethod
    def axis_units(self) -> tuple[Unit, Unit]:
        """The units of utility and of leakage, each "bits" or "variance"."""

    @property
    def units(self) -> str:
        """The unit of both axes, or "mixed" if they differ."""
        utility_unit, leakage_unit = self.axis_units
        return utility_unit if utility_unit == leakage_unit else "mixed"

    @property
    def totals(self) -> Point:
        """The entropy or variance of Y and of A. With noisy data, `corner` is below this."""
        return self.corner

    @property
    @abstractmethod
    def corner(self) -> Point:
        """The point of Z = X. It bounds both coordinates of every other (§4, §5)."""

    @property
    @abstractmethod
    def resolution(self) -> Point:
        """The differences in utility and in leakage that `contains` and `verdict` ignore."""

    @property
    def transposed(self) -> Region | None:
        """The region with the roles of Y and A exchanged, or None if it is not available.

        Its frontier is the side of this region that is opposite the frontier.
        """
        return None

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return JSON data from which `region_from_dict` rebuilds the region."""

    @abstractmethod
    def _compute_optimum(self, lam: float) -> Optimum: ...

    @abstractmethod
    def _compute_curve(self, points: int) -> Array: ...

    @abstractmethod
    def _bound_utility(self, leakage: float, reference: float | None = None) -> Bounded:
        """The frontier. Its bounds need only give two digits of the distance from `reference`."""

    @abstractmethod
    def _bound_leakage(self, utility: float, reference: float | None = None) -> Bounded:
        """The frontier's inverse, which stays at E_A* beyond full utility."""

    def optimum(self, lam: float) -> Optimum:
        """Find the point that maximizes utility − λ·leakage (eqs. 3 and 4).

        Args:
            lam: The Lagrange multiplier, from 0 to ∞.

        Returns:
            The point, with bounds on the maximum V(λ).

        Raises:
            InputError: If `lam` is negative or not a number.
        """
        return self._compute_optimum(_checks.check_number("lambda", lam))

    @property
    def e_y(self) -> Optimum:
        """E_Y*, the best point with no leakage (Theorems 4.1 and 5.1)."""
        return self._compute_optimum(np.inf)

    @property
    def e_a(self) -> Optimum:
        """E_A*, which leaks least among the points of full utility (Theorems 4.2 and 5.2)."""
        return self._compute_optimum(0.0)

    def frontier(self, leakage: float) -> Bounded:
        """Compute the best utility of any encoder whose leakage is at most `leakage`.

        Args:
            leakage: The maximum leakage.

        Returns:
            An attained utility, with bounds on the best.

        Raises:
            InputError: If `leakage` is negative or not a number.
        """
        return self._bound_utility(_checks.check_number("leakage", leakage))

    def within(self, budget: float) -> Optimum:
        """Find the frontier's best point under a budget (the poster's c).

        Args:
            budget: The maximum leakage.

        Returns:
            The point, with bounds on the best utility.

        Raises:
            InputError: If `budget` is negative or not a number.
        """
        budget = _checks.check_number("budget", budget)
        utility = self._bound_utility(budget)
        return Optimum(utility, min(budget, self.e_a.leakage), utility.lower, utility.upper)

    def regret(self, point: ArrayLike, lam: float) -> Bounded:
        """Compute V(λ) − (utility − λ·leakage).

        Args:
            point: (utility, leakage).
            lam: The Lagrange multiplier, from 0 to ∞.

        Returns:
            The regret, with its bounds. The upper bound is negative only outside the region.

        Raises:
            InputError: If `point` is not two finite numbers, or `lam` is negative.
        """
        lam = _checks.check_number("lambda", lam)
        value, best = (
            compute_lagrangian(_checks.check_pair("point", point), lam),
            self._compute_optimum(lam),
        )
        return Bounded(best.lower - value, best.lower - value, best.upper - value)

    def contains(self, point: ArrayLike) -> bool:
        """Test whether a point is in the region.

        Args:
            point: (utility, leakage).

        Returns:
            False only if the point is proved to be outside by more than `resolution`.

        Raises:
            InputError: If `point` is not two finite numbers.
        """
        checked = Point(*_checks.check_pair("point", point))
        return self._intersects_box(checked, checked)

    def _intersects_box(self, low: Point, high: Point) -> bool:
        """False only if the box between two corners is proved to miss the region."""
        if self._is_beyond_frontier(low.utility, high.leakage):
            return False
        if self.transposed is not None:
            return not self.transposed._is_beyond_frontier(low.leakage, high.utility)
        return (
            high.utility >= -self.resolution.utility
            and low.leakage <= self.corner.leakage + self.resolution.leakage
        )

    def _is_beyond_frontier(self, utility: float, leakage: float) -> bool:
        utility, leakage = utility - self.resolution.utility, leakage + self.resolution.leakage
        return leakage < 0 or utility > self._bound_utility(leakage, reference=utility).upper

    def curve(self, points: int = 100) -> Array:
        """Trace the frontier from E_Y* to E_A*.

        Args:
            points: The number of points.

        Returns:
            Attained points (utility, leakage), as [points, 2].

        Raises:
            InputError: If `points` is not an integer of at least 2.
        """
        return self._compute_curve(_checks.check_point_count(points))

    def boundary(self, points: int = 100) -> Array:
        """Trace the closed outline of the whole region, anticlockwise from the origin.

        Without `transposed`, the side opposite the frontier is replaced by an outer bound, the
        line on which leakage is that of `corner`.

        Args:
            points: The number of points on the frontier, and on the opposite side.

        Returns:
            (utility, leakage) rows, as [2·points + 3, 2].

        Raises:
            InputError: If `points` is not an integer of at least 2.
        """
        frontier = self.curve(points)
        if self.transposed is None:
            upper_boundary = np.linspace(self.corner, (0, self.corner.leakage), points)
        else:
            upper_boundary = self.transposed.curve(points)[::-1, ::-1]
        return np.vstack([(0, 0), frontier, self.corner, upper_boundary, (0, 0)])

    def polygon(self) -> Array:
        """Return the closed polygon [7, 2] through the extreme points (§4.3): an inner bound.

        Without `transposed`, the polygon returns from `corner` directly to the origin.
        """
        if self.transposed is None:
            return np.vstack([(0, 0), self.curve(2), self.corner, self.corner, (0, 0), (0, 0)])
        return self.boundary(2)
