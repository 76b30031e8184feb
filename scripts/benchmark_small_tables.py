"""The default encoder against a binned logistic-regression score, on 600 training rows.

    python scripts/benchmark_small_tables.py [--tables 20] [--seed 0] [--lam 10] [--workers 1]

Both are counted on 200,000 fresh rows. The score ignores A, and is cut into 8 quantile bins.
"""

import argparse

import numpy as np
import pandas as pd
from benchmark_budget import (
    FRESH_ROW_COUNT,
    Table,
    count_information,
    draw_discrete,
    draw_shifted,
    draw_skewed,
    encode_rows,
)
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import invrep

ROW_COUNT, BIN_COUNT = 600, 8


def draw_independent(row_count: int, rng: np.random.Generator) -> Table:
    """Y is logistic in X and independent of A, so the logistic score is already optimal."""
    a, x = rng.choice(4, row_count, p=[0.5, 0.28, 0.13, 0.09]), rng.normal(size=(row_count, 8))
    y = x[:, :3] @ [1.5, 1, 0.5] + rng.logistic(size=row_count) > -1
    return np.column_stack([x, np.eye(4)[a]]), y.astype(int), a


def draw_weak(row_count: int, rng: np.random.Generator) -> Table:
    """Y is logistic in 20 features, one of which depends weakly on A."""
    a, x = rng.integers(2, size=row_count), rng.normal(size=(row_count, 20))
    x[:, 0] += 0.5 * a
    return x, (x @ 0.8 ** np.arange(20) + rng.logistic(size=row_count) > 0).astype(int), a


FAMILIES = draw_independent, draw_weak, draw_shifted, draw_skewed, draw_discrete


def run_trial(index: int, seed: int, lam: float) -> dict[str, object]:
    """Fit both methods on table `index`, and count their points on fresh rows."""
    rng, family = np.random.default_rng([seed, index]), FAMILIES[index % len(FAMILIES)]
    (x, y, a), (fresh_x, *labels) = family(ROW_COUNT, rng), family(FRESH_ROW_COUNT, rng)
    encoder = invrep.InvariantEncoder(lam=lam, random_state=index).fit(x, y, a)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x, y)
    edges = np.quantile(model.decision_function(x), np.arange(1, BIN_COUNT) / BIN_COUNT)
    bins = np.digitize(model.decision_function(fresh_x), edges)[:, None]
    utility, leakage, score_utility, score_leakage = (
        count_information(z, label)
        for z in (encode_rows(encoder, fresh_x), bins)
        for label in labels
    )
    return {
        "family": family.__name__.removeprefix("draw_"),
        "utility": utility,
        "leakage": leakage,
        "score_utility": score_utility,
        "score_leakage": score_leakage,
        "dominated": score_utility > utility and score_leakage < leakage,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lam", type=float, default=10.0)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    trials = (delayed(run_trial)(index, args.seed, args.lam) for index in range(args.tables))
    results = pd.DataFrame(Parallel(args.workers)(trials))
    print(results.groupby("family").mean().round(4).to_string())
    print(f"dominated on {results.dominated.sum()} of {len(results)} tables")


if __name__ == "__main__":
    main()
