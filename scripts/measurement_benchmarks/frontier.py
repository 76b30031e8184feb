"""The error of the frontier that is estimated from a data set."""

import time
from itertools import product

import numpy as np
from scipy.special import softmax

from invrep.measurement import (
    encode_labels,
    estimate_region,
)
from invrep.theory import PosteriorRegion
from measurement_benchmarks.common import LABEL_SETTINGS, Generator, print_header, print_row


def draw_posterior_problem(
    rng: Generator, setting: str, row_count: int, layout: str = "levels"
) -> tuple[np.ndarray, np.ndarray, np.ndarray, PosteriorRegion]:
    """Draw X, Y and A from random posteriors, and return them with the true region.

    X has three columns that set the posteriors, through random linear, nonlinear and pairwise
    terms, and five columns of noise. A discrete label is binary, and a continuous one has a
    variance near 1. With `layout` "levels" the three columns are integers with 6, 8 and 10 values.
    With "steps" each value is an interval of a continuous column, whose ends must be learned too.
    """
    *kinds, conditional = LABEL_SETTINGS[setting]
    shape = (6, 8, 10)
    levels = np.indices(shape).reshape(3, -1).T
    centres = (levels + 0.5) / shape * 3.4 - 1.7

    def draw_scores() -> np.ndarray:
        first, second = rng.permutation(3)[:2]
        scores = centres @ rng.standard_normal(3) + rng.normal() * np.sin(2 * centres[:, first])
        scores += 0.5 * rng.normal() * centres[:, first] * centres[:, second]
        return scores / scores.std()

    y_scores, mixing = draw_scores(), rng.uniform(0.3, 0.8)
    a_scores = mixing * y_scores + np.sqrt(1 - mixing**2) * draw_scores()
    if conditional:
        a_scores = a_scores[:, None] + [-0.3, 0.3]
    states = rng.integers(len(levels), size=row_count)
    labels, moments, variances = [], [], []
    for kind, scores in zip(kinds, (y_scores, a_scores), strict=True):
        scores = scores * (rng.uniform(1, 2.5) if kind == "discrete" else 0.7)
        cells = (states, labels[0]) if scores.ndim == 2 else states
        if kind == "discrete":
            moments.append(softmax(np.stack([0 * scores, scores], -1), -1))
            labels.append((rng.random(row_count) < moments[-1][cells][:, 1]).astype(int))
        else:
            moments.append(scores)
            labels.append(scores[cells] + 0.7 * rng.standard_normal(row_count))
        variances.append(None if kind == "discrete" else scores.var() + 0.49)
    x = levels[states] + (layout == "steps") * rng.random((row_count, 3))
    region = PosteriorRegion.from_posteriors(
        np.ones(len(levels)),
        *moments,
        target_variance=variances[0],
        attribute_variance=variances[1],
        conditional=conditional,
    )
    return np.column_stack([x, rng.standard_normal((row_count, 5))]), *labels, region


def benchmark_frontier(rng: Generator, effort: float = 1.0, row_count: int = 30_000) -> None:
    """Print the error of the estimated V(λ), at λ = 0, 1, 5 and 20, against the true value."""
    names = ("mean error", "largest error", "within 0.01", "covered", "interval ±", "seconds")
    print_header("labels", "X", "tables", *names)
    for layout, setting in product(("levels", "steps"), LABEL_SETTINGS):
        conditional = LABEL_SETTINGS[setting][2]
        results, table_count, seconds = [], max(round(10 * effort), 1), 0.0
        for _ in range(table_count):
            x, y, a, region = draw_posterior_problem(rng, setting, row_count, layout)
            start = time.process_time()
            estimate = estimate_region(x, *encode_labels(y, a), conditional)
            seconds += time.process_time() - start
            for lam in (0, 1, 5, 20):
                expected, (low, high) = (
                    region.optimum(lam).lower,
                    estimate.compute_value_interval(lam),
                )
                error = estimate.region.optimum(lam).lower - expected
                results.append((error, low <= expected <= high, (high - low) / 2))
        errors, covered, half_widths = np.transpose(results)
        print_row(
            setting,
            layout,
            str(table_count),
            f"{errors.mean():+.4f}",
            f"{np.abs(errors).max():.4f}",
            f"{np.mean(np.abs(errors) <= 0.01):.0%}",
            f"{covered.mean():.0%}",
            f"{np.median(half_widths):.4f}",
            f"{seconds / table_count:.1f}",
        )
