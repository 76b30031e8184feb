"""Domain adaptation: under label shift, more invariance raises the error on the target domain.

The classifier is fitted on the source domain alone. Its two errors sum to at least the lower bound:
the shift in label rates, less the total variation between the domains' representations.
"""

import numpy as np
import pandas as pd

from experiments._context import ExperimentContext
from experiments._downstream import (
    Y_AXIS,
    Z_AXIS,
    compute_accuracy,
    compute_total_variation,
    run_application,
)

LAMBDAS = (1, 2, 3, 5, 10, 30)
SOURCE, TARGET = [0], [1]  # values of A


def compute_scores(training: np.ndarray, test: np.ndarray) -> dict[str, float]:
    """Return both domains' errors and the bound on their sum, given counts [Z, Y, A]."""
    source = training[..., SOURCE]
    label_shift, z_shift = (compute_total_variation(test.sum(axis)) for axis in (Z_AXIS, Y_AXIS))
    return {
        "target error": 1 - compute_accuracy(source, test[..., TARGET], Y_AXIS),
        "source error": 1 - compute_accuracy(source, test[..., SOURCE], Y_AXIS),
        "lower bound on their sum": max(label_shift - z_shift, 0),
    }


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return the mean point and errors for each λ."""
    return run_application(context, LAMBDAS, compute_scores, "Error rate")
