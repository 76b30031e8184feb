"""As printed, Theorem 5.1 is loose and Theorem 5.2 is false, unless Σ is a multiple of I.

The problems are random, and values are fractions of Var Y or Var A. A bound is violated if a linear
encoder exceeds it.
"""

import math

import numpy as np
import pandas as pd

from experiments._context import ExperimentContext
from invrep.theory import gaussian_region, linear_code, linear_point, printed

PROBLEM_COUNT, DIMENSION = 500, 4
TOLERANCE = 1e-9
HEADINGS = {"5.1": "Theorem 5.1: utility of $E_Y^*$", "5.2": "Theorem 5.2: leakage of $E_A^*$"}
CORRECTED_FORMS = {"5.1": r"$1 - \rho^2$", "5.2": r"$\rho^2$"}


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return each printed bound's violations and slack, and the corrected form's error."""
    generator, rows = np.random.default_rng(0), []
    for _ in range(PROBLEM_COUNT):
        root = generator.normal(size=(DIMENSION, DIMENSION))
        y, a = generator.normal(size=(2, DIMENSION))
        for family, cov in {"general": root @ root.T, "isotropic": 2 * np.eye(DIMENSION)}.items():
            rows += [(family, *row) for row in _compute_bounds(cov, y, a)]
    bounds = pd.DataFrame(rows, columns=["Σ", "theorem", "printed", "corrected", "attained"])
    # 5.1 is an upper bound and 5.2 a lower bound. With this sign, negative slack violates either.
    sign = bounds["theorem"].map({"5.1": 1, "5.2": -1})
    bounds["slack"] = sign * (bounds["printed"] - bounds["attained"])
    bounds["violated"] = bounds["slack"] < -TOLERANCE
    bounds["error"] = (bounds["corrected"] - bounds["attained"]).abs()

    with context.create_figure(*HEADINGS.values(), aspect=0.9) as axes:
        for ax, (theorem, selected) in zip(axes, bounds.groupby("theorem"), strict=True):
            is_general, is_violated = selected["Σ"] == "general", selected["violated"]
            for label, mask, style in (
                (r"general $\Sigma$: holds", is_general & ~is_violated, "C0."),
                (r"general $\Sigma$: violated", is_general & is_violated, "C1x"),
                (r"$\Sigma \propto I$", ~is_general, "k."),
            ):
                points = selected.loc[mask, ["corrected", "printed"]].to_numpy()
                ax.plot(*points.T, style, ms=2.5, mew=0.5, label=label)
            ax.set_yscale("symlog", linthresh=1, linscale=1.5)
            ax.yaxis.set_major_formatter("{x:g}")
            ticks = 0, 0.5, 1, 3, 10, 30, 100
            ax.set_yticks([tick for tick in ticks if tick <= selected["printed"].max()])
            ax.set_xlabel(f"Corrected form, {CORRECTED_FORMS[theorem]}")
            ax.set_ylabel("As printed (log above 1)")

    return bounds.groupby(["theorem", "Σ"]).agg(
        problems=("slack", "size"),
        violated=("violated", "sum"),
        median_slack=("slack", "median"),
        max_corrected_error=("error", "max"),
    )


def _compute_bounds(cov: np.ndarray, y: np.ndarray, a: np.ndarray) -> list[tuple[object, ...]]:
    """Return each theorem's number, printed bound, corrected form and linear encoder's value."""
    region = gaussian_region(cov, y, a)
    invariant, sufficient = (
        linear_point(cov, y, a, linear_code(cov, y, a, lam=lam)) for lam in (math.inf, 0)
    )
    utilities = printed.theorem_5_1(cov, y, a), region.e_y.utility, invariant.utility
    leakages = printed.theorem_5_2(cov, y, a), region.e_a.leakage, sufficient.leakage
    return [
        ("5.1", *np.divide(utilities, region.var_y)),
        ("5.2", *np.divide(leakages, region.var_a)),
    ]
