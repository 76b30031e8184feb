"""Figure 1: encoders fill a convex part of a rectangle, and cannot reach its ideal corner."""

import numpy as np
import pandas as pd

from experiments._context import ExperimentContext
from experiments._results import POINT_COLUMNS, average_seeds, load_region
from invrep import figures

LAMBDAS = (0, 2, 10)
PROBLEMS = {"fair_binary": "classification", "fair_regression": "regression"}
CORNERS = {  # as fractions of the rectangle's sides, in the paper's colors
    "no information": ((0, 0), "#d55e00", "s"),
    "$A$ alone": ((0, 1), "#e69f00", "D"),
    "full information": ((1, 1), "#56b4e9", "p"),
    "ideal": ((1, 0), "#009e73", "*"),
}


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return the mean point, and its distance from the ideal corner of the unit square."""
    runs = context.run_sweep({"exp": list(PROBLEMS), "lambda": LAMBDAS})
    with context.create_figure(*PROBLEMS.values(), aspect=0.9) as axes:
        for ax, problem in zip(axes, PROBLEMS, strict=True):
            mask = runs["problem"] == problem
            figures.plot(runs[mask], ax=ax)
            corner = load_region(runs[mask]).corner
            for name, (fractions, color, marker) in CORNERS.items():
                ax.plot(*np.multiply(fractions, corner), marker, c=color, ms=5, label=name)
            offsets = runs.loc[mask, POINT_COLUMNS].to_numpy() / corner - CORNERS["ideal"][0]
            runs.loc[mask, "distance from ideal"] = np.linalg.norm(offsets, axis=1)
    columns = [*POINT_COLUMNS, "regret", "distance from ideal"]
    return average_seeds(runs, ["problem", "lambda"], columns)
