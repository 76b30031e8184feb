"""The paper's results as functions, and certified frontiers for noiseless and noisy data.

Loads NumPy, and SciPy when first needed. `docs/theory.md` lists each result beside its function.
"""

from collections.abc import Mapping
from typing import Any

from invrep.errors import InputError
from invrep.theory import printed
from invrep.theory._accuracy import compute_best_accuracy
from invrep.theory._channels import channel_point, mix_channels, sample_channel
from invrep.theory._classification import ClassificationRegion
from invrep.theory._corollaries import LossBounds, compute_loss_bounds, compute_suboptimality_ratio
from invrep.theory._gaussian import (
    RevealingCode,
    gaussian_region,
    linear_code,
    linear_point,
    revealing_code,
)
from invrep.theory._points import Bounded, Optimum, Point, mix_points, table_point
from invrep.theory._posterior import PosteriorRegion
from invrep.theory._posterior_inputs import decode_arguments
from invrep.theory._region import Region
from invrep.theory._regression import RegressionRegion
from invrep.theory._solution import CertificationError
from invrep.theory._verdict import Verdict, verdict

__all__ = [
    "Bounded",
    "CertificationError",
    "ClassificationRegion",
    "LossBounds",
    "Optimum",
    "Point",
    "PosteriorRegion",
    "Region",
    "RegressionRegion",
    "RevealingCode",
    "Verdict",
    "channel_point",
    "compute_best_accuracy",
    "compute_loss_bounds",
    "compute_suboptimality_ratio",
    "gaussian_region",
    "linear_code",
    "linear_point",
    "mix_channels",
    "mix_points",
    "printed",
    "region_from_dict",
    "revealing_code",
    "sample_channel",
    "table_point",
    "verdict",
]


def region_from_dict(data: Mapping[str, Any]) -> Region:
    """Rebuild a region.

    Args:
        data: The result of `Region.to_dict`.

    Returns:
        The region.

    Raises:
        InputError: If `data` does not describe a region.
    """
    match data:
        case {"kind": "classification", "joint": joint}:
            return ClassificationRegion(joint)
        case {"kind": "regression", "var_y": var_y, "var_a": var_a, "rho": rho}:
            return RegressionRegion(var_y, var_a, rho)
        case {"kind": "posterior"}:
            return PosteriorRegion.from_posteriors(**decode_arguments(data))
    raise InputError(
        "a region needs kind 'classification' and joint; kind 'regression', var_y, var_a and rho; "
        "or kind 'posterior'"
    )
