"""Where the frontier is attainable, the discrete encoders of both schemes are close to the oracle.

A probed point is a pair of lower bounds, so its regret is ranked separately.
"""

import pandas as pd

from experiments._context import ExperimentContext
from experiments._methods import build_grids, rank_methods
from invrep import figures


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return each method's mean point and regret."""
    problem = {"exp": "fair_binary"}
    runs = context.run_sweep(
        *build_grids(problem, ["mmd", "hsic"]), problem | {"encoder": "oracle"}
    )
    figures.plot(runs, context.figure_path, venue=context.venue)
    return rank_methods(runs)
