"""Figures 2 and 3, which build the feasible region in the same four stages."""

import numpy as np
import pandas as pd

from experiments._context import ExperimentContext
from experiments._results import POINT_COLUMNS, RUN_STYLE, average_seeds, load_region
from invrep import figures

LAMBDAS = (0, 2, 5, 50)
HEADINGS = ("the bounding rectangle", "adding $E_Y^*$", "adding $E_A^*$", "the whole region")
# The polygon's vertices are: origin, E_Y*, E_A*, far corner, E_A* mirrored, E_Y* mirrored, origin.
STAGE_VERTICES = ([0, 3], [0, 1, 3, 5], [0, 1, 2, 3, 4, 5])


def run_stages(context: ExperimentContext, preset: str) -> pd.DataFrame:
    """Draw the stages for `preset`, and return the mean point and the optimum for each λ."""
    runs = context.run_sweep({"exp": preset, "lambda": LAMBDAS})
    region = load_region(runs)
    rectangle = np.multiply([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)], region.corner)
    with context.create_figure(*HEADINGS) as (*stage_axes, plane):
        figures.plot(runs, ax=plane)
        for ax, indices in zip(stage_axes, STAGE_VERTICES, strict=True):
            vertices = region.polygon()[indices]
            ax.plot(*rectangle.T, c="0.45", lw=0.5, ls="--", label="rectangle")
            ax.fill(*vertices.T, fc="0.8", ec="0.3", lw=0.7, label="proved feasible so far")
            ax.plot(*vertices.T, "ko", ms=2.8, mew=0, zorder=4)
            ax.sharex(plane)
            ax.sharey(plane)
            ax.set(xlabel=plane.get_xlabel(), ylabel=plane.get_ylabel())
        for ax, lam in zip(stage_axes[1:], (max(LAMBDAS), min(LAMBDAS)), strict=True):
            points = runs.loc[runs["lambda"] == lam, POINT_COLUMNS]
            ax.plot(*points.to_numpy().T, c="C0", ms=5.4, **RUN_STYLE)
            text, position = rf"$\lambda$ = {lam}", tuple(points.mean())
            ax.annotate(text, position, (6, 3), textcoords="offset points", size="small")
    table = average_seeds(runs, ["lambda"])
    table.loc[np.inf, ["optimum_utility", "optimum_leakage"]] = region.e_y
    return table
