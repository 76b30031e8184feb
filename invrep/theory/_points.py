"""Points on the information plane, and numbers that carry their certified bounds."""

import math
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from invrep.theory import _checks
from invrep.theory._checks import Array

type Unit = Literal["bits", "variance"]

TINY = 1e-300  # replaces zero in a logarithm or a divisor


class Point(NamedTuple):
    """(I(Y;Z), I(A;Z)) in bits, or (Var E[Y|Z], Var E[A|Z]) (§3).

    Attributes:
        utility: The information about Y, or its explained variance.
        leakage: The information about A, or its explained variance.
    """

    utility: float
    leakage: float


class Optimum(Point):
    """An attained point, with bounds on the best value of what was maximised.

    That is utility − λ·leakage for a finite λ, and utility for λ = ∞ or under a budget.

    Attributes:
        lower: The value of the attained point.
        upper: A value that no encoder exceeds.
    """

    lower: float
    upper: float

    def __new__(cls, utility: float, leakage: float, lower: float, upper: float) -> Self:
        self = tuple.__new__(cls, (float(utility), float(leakage)))
        self.lower, self.upper = float(lower), float(upper)
        return self

    def __getnewargs__(self) -> tuple[float, ...]:
        return (*self, self.lower, self.upper)


class Bounded(float):
    """A float whose true value is proved to lie in [lower, upper].

    Attributes:
        lower: The lower bound.
        upper: The upper bound.
    """

    lower: float
    upper: float

    def __new__(cls, value: float, lower: float, upper: float) -> Self:
        self = super().__new__(cls, value)
        self.lower, self.upper = float(lower), float(upper)
        return self

    def __reduce__(self) -> tuple[type, tuple[float, ...]]:
        return Bounded, (float(self), self.lower, self.upper)


def compute_lagrangian(point: tuple[float, float], lam: float) -> float:
    """Return utility − λ·leakage (eqs. 3 and 4), which is the utility if leakage is 0."""
    utility, leakage = point
    return utility - lam * leakage if leakage else utility


def mix_points(points: ArrayLike, weights: ArrayLike) -> Point:
    """Compute the point of a mixture whose selector is part of Z (Lemmas 4.1 and 5.1, eq. 5).

    With the selector hidden, either coordinate can be lower than this, never higher.

    Args:
        points: The components' (utility, leakage), as [n, 2].
        weights: The mixture weights, as [n]. They are normalized.

    Returns:
        The weighted mean of `points`.

    Raises:
        InputError: If the shapes differ, or `weights` is not a distribution.

    >>> mix_points([(1.0, 0.5), (0.0, 0.0)], [0.25, 0.75])
    Point(utility=0.25, leakage=0.125)
    """
    rows = _checks.check_array("points", points, None, 2)
    return Point(*(_checks.check_distribution("weights", weights, len(rows)) @ rows).tolist())


def table_point(masses: ArrayLike) -> Point:
    """Compute (I(Y;Z), I(A;Z)) from the joint distribution of Z, Y and A.

    Args:
        masses: Probabilities or counts, as [Z, Y, A].

    Returns:
        The point, in bits.

    Raises:
        InputError: If `masses` is not a distribution with three axes.

    >>> point = table_point([[[4, 1], [0, 0]], [[0, 0], [1, 4]]])  # Z = Y
    >>> [round(x, 6) for x in point]
    [1.0, 0.278072]
    """
    table = _checks.check_distribution("masses", masses, None, None, None)
    return Point(compute_information(table.sum(axis=2)), compute_information(table.sum(axis=1)))


def compute_information(joint: Array) -> float:
    """Return the mutual information in bits between the rows and columns of a distribution.

    Summed as Σ e·(x·ln x − x + 1), with e the product of the marginals and x = joint/e. No term is
    negative, so a leakage of 1e-14 keeps its precision and can be multiplied by a large λ.
    """
    rows, columns = joint.sum(axis=1, keepdims=True), joint.sum(axis=0)
    x = joint / np.maximum(rows, TINY) / np.maximum(columns, TINY)
    terms = joint * np.log(np.maximum(x, TINY)) - rows * (columns * (x - 1))
    return float(np.maximum(terms, 0).sum()) / math.log(2)


def compute_entropy(p: Array) -> float:
    """Return the entropy of a distribution, in bits. A constant's is exactly 0."""
    return abs(float(p @ np.log2(np.maximum(p / p.sum(), TINY))))
