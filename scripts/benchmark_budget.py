"""How often `budget=` holds on fresh rows, for encoders that are fitted on small tables.

    python scripts/benchmark_budget.py [--encoders NAME ...] [--tables 40] [--seed 0] [--workers 1]

Each table has 300 to 2,000 rows and a budget from 0.002 to 0.02, and comes from one of four
families. Leakage is counted on 200,000 fresh rows of the same distribution. With `--extended`, the
families have mixed label types or conditional leakage.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product, starmap

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import entropy
from scipy.stats.contingency import crosstab

import invrep
from invrep.tradeoff import BUDGET_TOLERANCE

FRESH_ROW_COUNT = 200_000

Table = tuple[np.ndarray | pd.DataFrame, np.ndarray, np.ndarray]


def draw_shifted(row_count: int, rng: np.random.Generator) -> Table:
    """Ten Gaussian features, one of them shifted by a binary A."""
    a, x = rng.integers(2, size=row_count), rng.normal(size=(row_count, 10))
    x[:, 1] += a
    return x, (x[:, 0] + x[:, 1] / 2 + a + rng.normal(size=row_count) / 2 > 0.75).astype(int), a


def draw_skewed(row_count: int, rng: np.random.Generator) -> Table:
    """A has three classes of unequal size, and is a column of X."""
    a = rng.choice(3, size=row_count, p=[0.6, 0.3, 0.1])
    x = rng.normal(size=(row_count, 5)) + 0.5 * a[:, None]
    y = x[:, 0] + x[:, 1] * x[:, 2] / 2 + rng.normal(size=row_count) > 0.5
    return np.column_stack([x, a]), y.astype(int), a


def draw_discrete(row_count: int, rng: np.random.Generator) -> Table:
    """X takes 128 values, so rows repeat."""
    a = rng.integers(2, size=row_count)
    x = rng.binomial(3, 0.4 + 0.2 * a[:, None], size=(row_count, 3))
    y = x @ [1, 0.7, 0.3] + a + rng.normal(size=row_count) > 3.5
    return np.column_stack([x, a]), y.astype(int), a


def draw_continuous(row_count: int, rng: np.random.Generator) -> Table:
    """Regression, in which A has variance 1 and sets the spread of a feature."""
    a, x = rng.normal(size=row_count), rng.normal(size=(row_count, 6))
    x[:, 0] *= np.exp(a / 2)
    x[:, 1] += a
    return x, x[:, 0] + x[:, 1] + x[:, 2] + rng.normal(size=row_count), a


def draw_continuous_target(row_count: int, rng: np.random.Generator) -> Table:
    """Y is continuous, and A is binary."""
    x, _, a = draw_shifted(row_count, rng)
    return x, x[:, 0] + x[:, 1] + a + rng.normal(size=row_count), a


def draw_continuous_attribute(row_count: int, rng: np.random.Generator) -> Table:
    """Y is binary, and A is continuous."""
    x, y, a = draw_continuous(row_count, rng)
    return x, (y > 0).astype(int), a


# Each family, and whether its leakage is conditional.
FAMILIES = [(f, False) for f in (draw_shifted, draw_skewed, draw_discrete, draw_continuous)]
EXTENDED_FAMILIES = [
    (draw_continuous_target, False),
    (draw_continuous_attribute, False),
    (draw_skewed, True),
    (draw_continuous_attribute, True),
]


def encode_rows(model: invrep.InvariantEncoder, x: np.ndarray | pd.DataFrame) -> np.ndarray:
    """Return Z for fresh rows, each with its own random variates."""
    return model.code_.encode(model.features_(pd.DataFrame(x)), seed=model.random_state)


def count_information(z: np.ndarray, label: np.ndarray) -> float:
    """Return the plug-in I(Z; label) in bits, or Var E[label|Z] if the label is continuous."""
    symbols = pd.DataFrame(z).groupby(list(range(z.shape[1]))).ngroup()
    if label.dtype.kind == "f":
        return float(pd.Series(label).groupby(symbols).transform("mean").var())
    counts = crosstab(symbols, label).count
    margins = entropy(counts.sum(0), base=2) + entropy(counts.sum(1), base=2)
    return float(margins - entropy(counts.ravel(), base=2))


def run_trial(encoder: str, index: int, seed: int, is_extended: bool) -> dict[str, object]:
    """Fit `encoder` on table `index`, and measure it on fresh rows."""
    rng = np.random.default_rng([seed, index])
    families = EXTENDED_FAMILIES if is_extended else FAMILIES
    family, conditional = families[index % len(families)]
    draw: Callable[[int], Table] = partial(family, rng=rng)
    row_count = round(np.exp(rng.uniform(np.log(300), np.log(2000))))
    budget = float(np.exp(rng.uniform(np.log(0.002), np.log(0.02))))
    model = invrep.InvariantEncoder(
        encoder, budget=budget, conditional=conditional, random_state=index
    )
    model.fit(*draw(row_count))
    x, y, a = draw(FRESH_ROW_COUNT)
    z = encode_rows(model, x)
    masks = [y == label for label in np.unique(y)] if conditional else [np.ones(len(y), bool)]
    leakage = sum(mask.mean() * count_information(z[mask], a[mask]) for mask in masks)
    return {
        "encoder": encoder,
        "family": family.__name__.removeprefix("draw_") + ("|Y" if conditional else ""),
        "rows": row_count,
        "budget": budget,
        "utility": count_information(z, y) / (y.var() if y.dtype.kind == "f" else 1),
        "leakage": leakage,
        "is_met": leakage <= budget + BUDGET_TOLERANCE,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--encoders", nargs="+", default=["deterministic", "plugin"])
    parser.add_argument("--tables", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--extended", action="store_true")
    args = parser.parse_args()
    trials = []
    arguments = product(args.encoders, range(args.tables), [args.seed], [args.extended])
    parallel = Parallel(args.workers, return_as="generator_unordered")
    for trial in parallel(starmap(delayed(run_trial), arguments)):
        trials.append(trial)
        print(*(f"{v:.4f}" if isinstance(v, float) else v for v in trial.values()), flush=True)
    results = pd.DataFrame(trials).eval("ratio = leakage / budget")
    summary = results.groupby("encoder").agg(
        tables=("is_met", "size"),
        met=("is_met", "sum"),
        median_ratio=("ratio", "median"),
        max_ratio=("ratio", "max"),
        mean_utility=("utility", "mean"),
    )
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main()
