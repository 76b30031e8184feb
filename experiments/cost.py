"""Invariance costs Δ·H(A) bits of utility in classification, and ρ²·Var Y in regression.

Trained encoders lose about as much utility as their λ's optimum, which nears that cost as λ grows.
"""

import math

import numpy as np
import pandas as pd

import invrep
from experiments._context import ExperimentContext
from experiments._results import RUN_STYLE, LineStyle, average_seeds, format_scheme
from invrep.theory import ClassificationRegion, Region, RegressionRegion

DEPENDENCES = (0.1, 0.3, 0.5, 0.7, 0.9)  # Δ in classification, and ρ in regression
LAMBDAS = (2, 20)
AXIS_LABELS = {
    "fair_binary": (r"$\Delta$", "Utility lost (bits)"),
    "fair_regression": (r"$\rho$", r"Utility lost$\,/\,\mathrm{Var}\,Y$"),
}


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return the utility lost by trained encoders, by the optimum, and by full invariance."""
    joints = list(map(_build_joint, DEPENDENCES))
    runs = context.run_sweep(
        {"exp": "fair_binary", "data.joint": joints, "lambda": LAMBDAS},
        {"exp": "fair_regression", "data.rho": DEPENDENCES, "lambda": LAMBDAS},
    )
    regions = [invrep.load_run(directory).task.region for directory in runs["folder"]]
    runs["Δ or ρ"] = [round(r.delta if r.kind == "classification" else r.rho, 9) for r in regions]
    max_utility = np.array([region.corner.utility for region in regions])
    runs["trained"] = max_utility - runs["utility"]
    runs["optimum"] = max_utility - runs["optimum_utility"]
    runs["at λ = ∞"] = [_compute_cost(region, math.inf) for region in regions]

    grid = np.linspace(0, 0.999, 200)
    families: tuple[list[Region], ...] = (
        [ClassificationRegion(_build_joint(delta)) for delta in grid],
        [RegressionRegion(1, 1, rho) for rho in grid],
    )
    with context.create_figure("classification", "regression") as axes:
        for ax, family, problem in zip(axes, families, AXIS_LABELS, strict=True):
            costs = [_compute_cost(region, math.inf) for region in family]
            ax.plot(grid, costs, "k", label="full invariance")
            for lam, color, marker, dashes in zip(
                LAMBDAS, ("C0", "C1"), "os", ("--", ":"), strict=True
            ):
                name = rf"$\lambda$ = {lam}"
                costs = [_compute_cost(region, lam) for region in family]
                ax.plot(grid, costs, dashes, c=color, label=f"optimum, {name}")
                selected = runs[(runs["problem"] == problem) & (runs["lambda"] == lam)]
                style: LineStyle = RUN_STYLE | {"marker": marker, "c": color}
                label = f"trained {format_scheme(selected)}, {name}"
                ax.plot(selected["Δ or ρ"], selected["trained"], label=label, **style)
            ax.set(xlabel=AXIS_LABELS[problem][0], ylabel=AXIS_LABELS[problem][1])
    columns = ["trained", "optimum", "at λ = ∞", "leakage"]
    return average_seeds(runs, ["problem", "Δ or ρ", "lambda"], columns)


def _build_joint(delta: float) -> list[list[float]]:
    """Return a table with balanced labels, so that H(Y) = H(A) = 1 bit for every `delta`."""
    return [[1 + delta, 1 - delta], [1 - delta, 1 + delta]]


def _compute_cost(region: Region, lam: float) -> float:
    return region.corner.utility - region.optimum(lam).utility
