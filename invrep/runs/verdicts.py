"""The verdict on a run's point, for each basis of the frontier."""

from invrep.data import Task
from invrep.measurement import Estimate
from invrep.theory import Region, Verdict, verdict
from invrep.tradeoff import Budget

CLOSE_FRACTION = 0.05  # of a label's entropy or variance; an estimated frontier has a wide interval
_CAVEAT = "A better model of X can beat that frontier."


def build_verdict(point: Estimate, task: Task) -> Verdict:
    """State what `point` shows about its encoder.

    An estimated frontier is no upper bound, so only the noiseless outer bound can prove that a
    measurement is wrong, or that no encoder is better.
    """
    if task.basis != "estimated" or task.outer_region is None:
        return _compare_with_region(point, task.region, task.basis == "attainable")
    outer_verdict = _compare_with_region(point, task.outer_region, attainable=False)
    if outer_verdict.status != "undecided":
        return outer_verdict
    if point.kind == "probed":
        return Verdict(
            "undecided",
            "Undecided: probes give only lower bounds, so the representation may contain more of Y "
            "and of A than they measured.",
        )
    return _compare_with_estimated_frontier(point, task)


def _compare_with_region(point: Estimate, region: Region, attainable: bool) -> Verdict:
    intervals = point.utility_interval, point.leakage_interval
    return verdict(region, tuple(point), *intervals, point.kind, attainable)


def _compare_with_estimated_frontier(point: Estimate, task: Task) -> Verdict:
    """Compare the point's intervals with the frontier's 95% interval at the same leakage."""
    region = task.region
    (utility_low, utility_high), (leakage_low, leakage_high) = (
        point.utility_interval,
        point.leakage_interval,
    )
    utility_unit, leakage_unit = (" bits" * (unit == "bits") for unit in region.axis_units)
    gain = task.compute_optimum_interval(Budget(leakage_low))[0] - utility_high
    if gain > 0:
        return Verdict(
            "not_optimal",
            f"Not optimal, by the estimated frontier: utility could rise by about {gain:.2g}"
            f"{utility_unit} or more with no more leakage.",
            utility_gain=gain,
        )
    shortfall = task.compute_optimum_interval(Budget(leakage_high))[1] - utility_low
    if shortfall < 0:
        return Verdict(
            "undecided",
            "Undecided: the point is beyond the estimated frontier, so this encoder is a better "
            "model of X than the one that the frontier is estimated from.",
        )
    saving = leakage_low - region.e_a.leakage
    if saving > CLOSE_FRACTION * region.totals.leakage:
        return Verdict(
            "not_optimal",
            f"Not optimal, by the estimated frontier: leakage could fall by about {saving:.2g}"
            f"{leakage_unit} with no less utility.",
            leakage_saving=saving,
        )
    bound = f"utility is at most about {shortfall:.2g}{utility_unit} short"
    if shortfall <= CLOSE_FRACTION * region.totals.utility:
        text = f"On the estimated frontier, as far as the intervals can tell: {bound}. {_CAVEAT}"
        return Verdict("on_frontier", text)
    text = f"Undecided: {bound} of the estimated frontier, but the intervals are wide. {_CAVEAT}"
    return Verdict("undecided", text)
