"""On a finite X, only a hidden mixture follows the frontier. On a continuous X, every encoder does.

Each column is a regret, in bits. The last is the minimum over all deterministic maps of a finite X.
"""

from itertools import product

import numpy as np
import pandas as pd

from experiments._context import ExperimentContext
from experiments._results import load_region, zoom_to_frontier
from invrep import figures
from invrep.theory import ClassificationRegion, channel_point

LAMBDAS = (1, 2, 5)
PROBLEMS = {"fair_atoms": "$X$ takes four values", "fair_binary": "$X$ is continuous"}
LABELS = {"mixture, reveal=false": "hidden mixture", "mixture, reveal=true": "revealed mixture"}


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return each encoder's mean regret for each problem and λ."""
    grid = {"exp": list(PROBLEMS), "lambda": LAMBDAS}
    runs = context.run_sweep(grid, grid | {"encoder": "mixture", "encoder.reveal": [False, True]})
    region = load_region(runs)
    assert isinstance(region, ClassificationRegion)
    joint, atom_count = region.joint, region.joint.size
    channels = np.eye(atom_count)[list(product(range(atom_count), repeat=atom_count))]
    points = np.array([channel_point(joint, q.reshape(*joint.shape, -1)) for q in channels])

    with context.create_figure(*PROBLEMS.values(), aspect=0.9) as axes:
        for ax, problem in zip(axes, PROBLEMS, strict=True):
            figures.plot(runs[runs["problem"] == problem], ax=ax, rename=LABELS)
        zoom_to_frontier(axes[0], region)
        axes[1].set(xlim=axes[0].get_xlim(), ylim=axes[0].get_ylim())
        axes[0].plot(*points.T, "x", c="0.35", ms=3, mew=0.6, label="all deterministic maps")

    labels = dict(zip((False, True), LABELS.values(), strict=True))
    runs["encoder"] = runs["encoder.reveal"].map(labels).fillna("deterministic")
    table = runs.pivot_table("regret", ["problem", "lambda"], "encoder")
    table["best deterministic map"] = [
        min(region.regret(point, lam) for point in points) if problem == "fair_atoms" else np.nan
        for problem, lam in table.index
    ]
    return table
