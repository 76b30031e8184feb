"""The optimal channel on states whose labels were estimated from training samples."""

import numpy as np

from invrep.theory import PosteriorRegion
from invrep.tradeoff import Tradeoff
from invrep.training.channels import LabelSums
from invrep.variables import TINY, Variable


def solve_channel(states: LabelSums, tradeoff: Tradeoff) -> np.ndarray:
    """Solve eq. 1 on an estimated table. `training` receives this function as its `ChannelSolver`.

    Args:
        states: Each state's sums of the standardized labels.
        tradeoff: λ or the budget, for standardized labels.

    Returns:
        q(z|state), as [state, symbol].
    """
    schema = states.schema
    target_sums, attribute_sums = states.split_labels(states.sums)
    weights = target_sums[:, 0]
    if schema.conditional:  # leakage is weighted by the observed p(y|state), never a smoothed one
        target_sums = np.column_stack([weights, attribute_sums[..., 0]])
    else:
        attribute_sums = attribute_sums[:, 0]
    target, target_variance = _convert_sums(schema.target, target_sums)
    attribute, attribute_variance = _convert_sums(schema.attribute, attribute_sums)
    region = PosteriorRegion.from_posteriors(
        weights,
        target,
        attribute,
        target_variance=target_variance,
        attribute_variance=attribute_variance,
        conditional=schema.conditional,
    )
    return region.channel(tradeoff.lam, tradeoff.budget)


def _convert_sums(variable: Variable, sums: np.ndarray) -> tuple[np.ndarray, float | None]:
    """Return the posteriors and None, or the means and the variance, of `sums` [..., 1 + k]."""
    means = sums[..., 1:] / (sums[..., :1] + TINY)
    if variable.class_count:
        return means, None
    # The label was standardized on another sample, so its means may vary by slightly more than 1.
    return means[..., 0], max(1.0, float((sums[..., 1:] * means).sum()))
