"""Warnings that a run's optimization may have failed."""

import numpy as np

from invrep.records import OptimumRecord, PointRecord
from invrep.theory import Region
from invrep.training.job import FitResult

WARNING_THRESHOLD = 0.02  # on a difference, as a fraction of the region's extent on that axis
MIN_TRAJECTORY_LENGTH = 20


def compute_diagnostics(
    point: PointRecord, optimum: OptimumRecord, region: Region, result: FitResult, adversarial: bool
) -> dict[str, str]:
    """Test a run for collapse, an inaccurate adversary and a lack of convergence.

    Args:
        point: The measured point.
        optimum: The best point at the run's trade-off.
        region: The task's region. Each axis has its own scale, so the units may differ.
        result: The trajectory and the adversary's estimate, if there are any.
        adversarial: Whether an adversary's loss was part of the objective.

    Returns:
        A message for each of "collapsed", "adversary" and "moving" that applies.
    """
    warnings, trajectory = {}, result.trajectory
    thresholds = WARNING_THRESHOLD * np.array([region.corner.utility, region.corner.leakage])
    if point.utility < WARNING_THRESHOLD * optimum.utility and optimum.utility > thresholds[0]:
        warnings["collapsed"] = "the representation has almost no information about Y"
    if trajectory is None:
        return warnings

    # At λ = 0 the adversary has no effect, and the exported encoder drops what only it reads.
    estimate, (low, high) = result.adversary_leakage, point.leakage_interval
    is_active = adversarial and trajectory[-1, 3] > 0
    if is_active and estimate is not None and max(low - estimate, estimate - high) > thresholds[1]:
        warnings["adversary"] = (
            f"its estimate of leakage is {estimate:.4g}, and the measurement is {point.leakage:.4g}"
        )
    if len(trajectory) >= MIN_TRAJECTORY_LENGTH:
        window = len(trajectory) // 10
        previous, last = trajectory[-2 * window :, 1:3].reshape(2, window, 2).mean(1)
        if (np.abs(last - previous) > thresholds).any():
            warnings["moving"] = "the point had not converged at the last step; raise train.steps"
    return warnings
