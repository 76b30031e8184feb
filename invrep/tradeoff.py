"""How a run trades utility against leakage: at a Lagrange multiplier λ, or under a budget."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from invrep.errors import InputError

BUDGET_TOLERANCE = 5e-4  # by which leakage may exceed a budget: in bits, or as a fraction of Var(A)


class SupportsOptimum[Result](Protocol):
    """The part of a region that a trade-off uses, so that this module needs no `invrep.theory`."""

    def optimum(self, lam: float) -> Result: ...

    def within(self, budget: float) -> Result: ...


class Tradeoff(ABC):
    """The objective of one run.

    Attributes:
        lam: λ, or None under a budget.
        budget: The maximum leakage, or None at a fixed λ.
    """

    lam: float | None
    budget: float | None

    @property
    def leakage_weight(self) -> float:
        """The weight of leakage in `compute_value`: λ, or 0 under a budget."""
        return self.lam or 0.0

    @property
    @abstractmethod
    def sample_size_factor(self) -> float:
        """The multiple of the usual sample size that the run needs. Leakage's error costs λ/n."""

    @abstractmethod
    def find_optimum[Result](self, region: SupportsOptimum[Result]) -> Result:
        """Return the point of `region` that is best under this trade-off."""

    @abstractmethod
    def is_feasible(self, leakage: float, tolerance: float = 0.0) -> bool:
        """Return whether `leakage` is within the budget, if there is one, plus `tolerance`."""

    @abstractmethod
    def standardize(self, target_variance: float, attribute_variance: float) -> Self:
        """Return the same trade-off for labels whose variances are scaled to 1."""

    def compute_value(self, utility: float, leakage: float) -> float:
        """Return utility − λ·leakage or, under a budget, utility."""
        return utility - self.leakage_weight * leakage


@dataclass(frozen=True)
class Lagrangian(Tradeoff):
    """Maximize utility − λ·leakage (eqs. 3 and 4)."""

    lam: float
    budget = None

    @property
    def sample_size_factor(self) -> float:
        return min(max(self.lam / 5, 1), 32)

    def find_optimum[Result](self, region: SupportsOptimum[Result]) -> Result:
        return region.optimum(self.lam)

    def is_feasible(self, leakage: float, tolerance: float = 0.0) -> bool:
        return True

    def standardize(self, target_variance: float, attribute_variance: float) -> Self:
        return type(self)(self.lam * attribute_variance / target_variance)


@dataclass(frozen=True)
class Budget(Tradeoff):
    """Maximize utility subject to leakage ≤ `budget`."""

    budget: float
    lam = None

    @property
    def sample_size_factor(self) -> float:
        return 8.0

    def find_optimum[Result](self, region: SupportsOptimum[Result]) -> Result:
        return region.within(self.budget)

    def is_feasible(self, leakage: float, tolerance: float = 0.0) -> bool:
        return leakage <= self.budget + tolerance

    def standardize(self, target_variance: float, attribute_variance: float) -> Self:
        return type(self)(self.budget / attribute_variance)


def build_tradeoff(lam: float | None, budget: float | None) -> Tradeoff:
    """Return the trade-off for the settings `lambda` (`lam`) and `budget`.

    Raises:
        InputError: Both are set, or neither is.
    """
    if lam is not None and budget is None:
        return Lagrangian(lam)
    if lam is None and budget is not None:
        return Budget(budget)
    raise InputError("set exactly one of lambda and budget")


def solve_mixture_weights(points: np.ndarray, budget: float) -> np.ndarray:
    """Return the weights of the revealed mixture with most utility within `budget` (Lemma 4.1).

    Args:
        points: Each component's utility and leakage, [n, 2].
        budget: The maximum leakage. If no point is within it, the least leakage is used.

    Returns:
        Weights [n], of which at most two are positive.

    >>> solve_mixture_weights(np.array([[0.0, 0.0], [1.0, 0.4], [0.1, 0.3]]), budget=0.1)
    array([0.75, 0.25, 0.  ])
    """
    utility, leakage = points.T
    budget = max(budget, leakage.min())
    slack, increase = budget - leakage[:, None], leakage - leakage[:, None]
    fraction = np.divide(slack, increase, out=np.zeros_like(increase), where=increase > 0).clip(
        0, 1
    )
    mixed_utility = utility[:, None] + fraction * (utility - utility[:, None])
    values = np.where(slack >= 0, mixed_utility, -np.inf)
    low, high = np.unravel_index(values.argmax(), values.shape)
    weights = np.zeros(len(points))
    weights[high] = fraction[low, high]
    weights[low] += 1 - fraction[low, high]
    return weights
