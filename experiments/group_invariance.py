"""Group invariance: a digit is independent of its rotation, so removing the rotation costs little.

The columns after regret are accuracies, on images that were not trained on under any rotation.
"""

from functools import partial

import pandas as pd

from experiments._context import ExperimentContext
from experiments._downstream import compute_label_accuracies, run_application

LAMBDAS = (0, 2, 10)


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return the mean point and accuracies for each λ."""
    compute_scores = partial(compute_label_accuracies, target="digit", attribute="rotation")
    return run_application(context, LAMBDAS, compute_scores, "Accuracy")
