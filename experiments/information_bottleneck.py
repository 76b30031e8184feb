"""The information bottleneck, A = X: if X determines Y, the frontier is utility = leakage.

With noisy labels the frontier is the bottleneck curve, far inside the noiseless outer bound. The
last three columns are the best utility at the encoder's leakage, by each of those.
"""

import numpy as np
import pandas as pd
from scipy.stats import entropy

import invrep
from experiments._context import ExperimentContext
from experiments._results import (
    POINT_COLUMNS,
    RUN_STYLE,
    LineStyle,
    average_seeds,
    format_scheme,
    load_task,
)
from invrep import figures

NOISE = 0.1
LAMBDAS = (0.5, 2)
BUDGETS = (0.25, 0.5, 0.75)
METHOD_STYLES: dict[str, LineStyle] = {
    "stochastic": {"c": "C2"},
    "mixed runs": {"c": "C0", "marker": "s"},
}


def compute_bottleneck_curve(noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Return utility and increasing leakage, if Y is a fair bit of X flipped with rate `noise`.

    By Wyner and Ziv's "Mrs. Gerber's lemma", the optimal Z is that bit through a binary symmetric
    channel.
    """
    flip_rate = np.linspace(0.5, 0, 2001)
    error_rate = flip_rate * (1 - noise) + noise * (1 - flip_rate)
    utility, leakage = (1 - entropy([p, 1 - p], base=2) for p in (error_rate, flip_rate))
    return utility, leakage


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return each mean point, and the best utility at its leakage."""
    grid = {"exp": context.name}  # end-to-end control of λ can miss these budgets
    runs = context.run_sweep(
        grid | {"lambda": LAMBDAS},
        grid | {"data.noise": NOISE, "budget": BUDGETS, "train.scheme": "two_stage"},
    )
    noiseless, noisy = (selected for _, selected in runs.groupby("data.noise"))
    # No λ selects a point inside a straight frontier, but a mixture of its ends does (Lemma 4.1).
    mixtures = [
        invrep.mix(noiseless["folder"], budget, context.sweep_directory / f"mixed-{budget}").folder
        for budget in BUDGETS
    ]
    runs_by_noise = {0.0: pd.concat([noiseless, figures.frame(mixtures)]), NOISE: noisy}

    headings = "$X$ determines $Y$", f"{NOISE:.0%} of labels flipped"
    with context.create_figure(*headings, aspect=0.9) as axes:
        for ax, (noise, selected) in zip(axes, runs_by_noise.items(), strict=True):
            task, (utility, leakage) = load_task(selected), compute_bottleneck_curve(noise)
            leakages = selected["leakage"].clip(lower=0)  # a debiased estimate can be negative
            selected["noise"] = noise
            selected["frontier"] = leakages.map(task.region.frontier)
            selected["closed form"] = np.interp(leakages, leakage, utility)
            selected["outer bound"] = leakages.map((task.outer_region or task.region).frontier)
            figures.draw_region(ax, task.region, outer_region=task.outer_region, attribute="X")
            ax.plot(utility, leakage, "C1--", lw=0.9, label="closed form", zorder=1.8)
            for method, points in selected.groupby("method"):
                style = RUN_STYLE | METHOD_STYLES[method]
                label = f"{method}, {format_scheme(noisy if noise else noiseless)}"
                ax.plot(points["utility"], points["leakage"], label=label, **style)
            ax.set_ylim(-0.17, 1.2)
    keys = ["noise", "method", "lambda", "budget"]
    columns = [*POINT_COLUMNS, "frontier", "closed form", "outer bound"]
    return average_seeds(pd.concat(runs_by_noise.values()), keys, columns)
