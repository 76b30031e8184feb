"""Fairness: as λ grows, every classifier on Z nears demographic parity, and its error rises.

The parity gap is the largest difference in acceptance rates that any classifier on Z can have.
"""

import numpy as np
import pandas as pd

from experiments._context import ExperimentContext
from experiments._downstream import (
    Y_AXIS,
    compute_accuracy,
    compute_total_variation,
    run_application,
)

LAMBDAS = (1, 2, 3, 5, 10, 30)


def compute_scores(training: np.ndarray, test: np.ndarray) -> dict[str, float]:
    """Return the error rate and the parity gap, given counts [Z, Y, A]."""
    return {
        "error rate": 1 - compute_accuracy(training, test, Y_AXIS),
        "parity gap": compute_total_variation(test.sum(Y_AXIS)),
    }


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return the mean point, error rate and parity gap for each λ."""
    return run_application(context, LAMBDAS, compute_scores, "Rate")
