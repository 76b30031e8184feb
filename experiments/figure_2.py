"""Figure 2: in classification, trained encoders move from E_A* towards E_Y* as λ grows from 0."""

import pandas as pd

from experiments._context import ExperimentContext
from experiments._stages import run_stages


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return the mean point and the optimum for each λ."""
    return run_stages(context, "fair_binary")
