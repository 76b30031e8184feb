"""The poster's curve is correct for ρ > 0 and α ≤ ρ². Elsewhere, trained encoders beat it."""

import numpy as np
import pandas as pd

from experiments._context import ExperimentContext
from experiments._results import RUN_STYLE, average_seeds, format_scheme
from invrep.theory import RegressionRegion, printed

RHOS = (0.6, -0.6)
BUDGETS = (0.01, 0.05, 0.15, 0.3, 0.6, 0.9)  # Var A is 1, so each equals its α


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return the printed, optimal and trained utility for each ρ and budget."""
    runs = context.run_sweep({"exp": "fair_regression", "data.rho": RHOS, "budget": BUDGETS})
    runs["printed"] = list(map(printed.poster_curve, runs["data.rho"], runs["budget"], strict=True))
    alphas = np.linspace(0, 1, 201) ** 2  # the curve is steepest at 0
    with context.create_figure(*(rf"$\rho = {rho}$" for rho in RHOS)) as axes:
        for ax, rho in zip(axes, RHOS, strict=True):
            region, selected = RegressionRegion(1, 1, rho), runs[runs["data.rho"] == rho]
            ax.plot(alphas, list(map(region.frontier, alphas)), "k", label="frontier")
            curve = [printed.poster_curve(rho, alpha) for alpha in alphas]
            ax.plot(alphas, curve, "C1--", label="as printed")
            label = f"trained {format_scheme(selected)}"
            ax.plot(selected["budget"], selected["utility"], c="C0", label=label, **RUN_STYLE)
            ax.set_xlabel(r"Budget $\alpha = c\,/\,\mathrm{Var}\,A$")
            ax.set(ylabel=r"Utility$\,/\,\mathrm{Var}\,Y$", ylim=(-0.04, 1.06))
    columns = ["printed", "optimum_utility", "utility", "leakage", "infeasible"]
    return average_seeds(runs, ["data.rho", "budget"], columns)
