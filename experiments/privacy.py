"""Privacy: as λ grows, an attacker who has Z identifies the person little better than chance.

The columns after regret are accuracies.
"""

from functools import partial

import pandas as pd

from experiments._context import ExperimentContext
from experiments._downstream import compute_label_accuracies, run_application

LAMBDAS = (1, 2, 3, 5, 10, 30)


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return the mean point and accuracies for each λ."""
    compute_scores = partial(compute_label_accuracies, target="condition", attribute="person")
    return run_application(context, LAMBDAS, compute_scores, "Accuracy")
