"""The polygon of §4.3 is an inner bound: trained encoders beat it, and stay within the frontier.

Each column is a value of utility − λ·leakage, in bits.
"""

import numpy as np
import pandas as pd

from experiments._context import ExperimentContext
from experiments._results import RUN_STYLE, average_seeds, load_region, zoom_to_frontier
from invrep import figures

LAMBDAS = (1, 1.8, 2.2, 3, 5, 10)
TRAINED_COLUMNS = {"trained": "regret", "trained_low": "regret_high", "trained_high": "regret_low"}


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return the value of the polygon, the frontier and the trained encoders for each λ."""
    runs = context.run_sweep({"exp": "fair_binary", "lambda": LAMBDAS})
    region = load_region(runs)

    def compute_polygon_value(lam: float) -> float:
        return (region.polygon() @ (1, -lam)).max()

    runs["polygon"] = runs["lambda"].map(compute_polygon_value)
    runs["frontier"] = runs["optimum_utility"] - runs["lambda"] * runs["optimum_leakage"]
    for column, regret_column in TRAINED_COLUMNS.items():
        runs[column] = runs["frontier"] - runs[regret_column]

    with context.create_figure("the frontier", "gain over the polygon") as (plane, ax):
        figures.plot(runs, ax=plane)
        zoom_to_frontier(plane, region)
        grid = np.geomspace(min(LAMBDAS), max(LAMBDAS), 400)
        ax.plot(grid, [region.optimum(lam).lower - compute_polygon_value(lam) for lam in grid], "k")
        gains = runs[list(TRAINED_COLUMNS)].sub(runs["polygon"], axis=0)
        ax.vlines(runs["lambda"], gains["trained_low"], gains["trained_high"], "C0", lw=0.7)
        ax.plot(runs["lambda"], gains["trained"], c="C0", **RUN_STYLE)
        ax.axhline(0, c="0.45", lw=0.7, ls=":")
        ax.set(xscale="log", xlabel=r"$\lambda$", ylabel="Gain in value (bits)")
        ax.set_xticks([1, 2, 5, 10], ["1", "2", "5", "10"])
        ax.minorticks_off()
    return average_seeds(runs, ["lambda"], ["polygon", "frontier", *TRAINED_COLUMNS])
