"""The corollaries of the journal version (JMLR 23(340), 2022), for any region."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike

from invrep.theory import _checks
from invrep.theory._region import Region


class LossBounds(NamedTuple):
    """Bounds on the loss that Z leaves: H(L|Z) in bits, or E Var(L|Z).

    Attributes:
        min_target_loss: No Z without leakage leaves less loss on Y.
        max_attribute_loss: No Z with full utility leaves more loss on A.
    """

    min_target_loss: float
    max_attribute_loss: float


def compute_loss_bounds(region: Region) -> LossBounds:
    """Compute the bounds of Corollaries 4.1 and 5.1 of the journal version.

    For binary labels, no leakage forces H(Y|Z) ≥ Δ·H(A), and full utility forces H(A|Z) ≤ H(A|Y).
    In regression the two bounds are ρ²·Var Y and (1 − ρ²)·Var A. In general they are the labels'
    totals, less the utility of E_Y* and the leakage of E_A*.

    Args:
        region: The feasible region.

    Returns:
        The two bounds, in `region.axis_units`.

    >>> from invrep.theory import ClassificationRegion
    >>> [round(x, 6) for x in compute_loss_bounds(ClassificationRegion([[4, 1], [1, 4]]))]
    [0.6, 0.721928]
    """
    target_total, attribute_total = region.totals
    return LossBounds(
        max(target_total - region.e_y.upper, 0.0), max(attribute_total - region.e_a.leakage, 0.0)
    )


def compute_suboptimality_ratio(region: Region, point: ArrayLike) -> float:
    """Compute the test statistic of Corollary 4.2 of the journal version.

    For binary labels it is I(A;Z)/I(A;Y) + H(Y|Z)/(Δ·H(A)). In general it is the leakage relative
    to that of E_A*, plus the loss of utility relative to that of E_Y*. Above 1, a mixture of those
    two encoders dominates the point. A value of at most 1 proves nothing, because the frontier can
    lie beyond that chord: `verdict` tests against the frontier itself.

    Args:
        region: The feasible region.
        point: The encoder's (utility, leakage).

    Returns:
        The statistic. It is infinite if the point falls short on an axis with no trade-off.

    Raises:
        InputError: If `point` is not two finite numbers.

    >>> from invrep.theory import ClassificationRegion
    >>> round(compute_suboptimality_ratio(ClassificationRegion([[4, 1], [1, 4]]), (0.1, 0)), 6)
    1.5
    """
    utility, leakage = _checks.check_pair("point", point)
    full, resolution = region.e_a, region.resolution
    return _compute_ratio(leakage, full.leakage, resolution.leakage) + _compute_ratio(
        full.utility - utility, full.utility - region.e_y.utility, resolution.utility
    )


def _compute_ratio(numerator: float, denominator: float, resolution: float) -> float:
    if denominator > resolution:
        return numerator / denominator
    return math.inf if numerator > 2 * resolution else 0.0
