"""Measure the posterior solver: its certificates, its speed against cvxpy, and reference values.

    python scripts/benchmark_posterior.py [PART ...] [--seed N] [--count N] [--data-directory DIR]

With no PART it runs every part, on one thread. `fairfront` needs `adult.data` and `adult.test` in
DIR, and is omitted from the default without it. The script exits non-zero if a gap exceeds its
limit or an accuracy is not reproduced. Times are CPU time, and are reported but never asserted.
"""

import argparse
import math
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from invrep.theory import PosteriorRegion, compute_best_accuracy

Array = NDArray[np.float64]
FAMILIES = ("uniform", "skewed", "very skewed", "sparse", "rare values", "smooth", "known A")
MAX_GAP = 1e-4
MAX_THREE_CLASS_GAP = 5e-3
FAIRFRONT_ACCURACIES = {0.0: 0.827881, 0.02: 0.834484, 0.06: 0.845735, 0.15: 0.846449}


def draw_joint(rng: np.random.Generator, family: str, shape: tuple[int, int, int]) -> Array:
    """Draw an unnormalized p(state, y, a) from one of `FAMILIES`."""
    state_count, target_count, attribute_count = shape
    joint = rng.gamma({"skewed": 0.3, "very skewed": 0.05}.get(family, 1.0), size=shape)
    if family == "sparse":
        joint *= rng.random(shape) < rng.uniform(0.1, 0.6)
    elif family == "rare values":
        joint *= np.einsum("s,y,a->sya", *(10 ** rng.uniform(-5, 0, size) for size in shape))
    elif family in ("smooth", "known A"):  # both labels are logistic in a shared latent variable
        latent = rng.normal(size=(state_count, 3))
        target, attribute = (softmax(latent @ rng.normal(size=(3, n)), axis=1) for n in shape[1:])
        if family == "known A":
            attribute = np.eye(attribute_count)[attribute.argmax(axis=1)]
        dependence = rng.gamma(4.0, size=(target_count, attribute_count))
        joint = target[:, :, None] * attribute[:, None] * dependence
    return joint if joint.any() else draw_joint(rng, family, shape)


def draw_problem(
    rng: np.random.Generator, class_count: int | None, max_states: int = 2000
) -> tuple[Array, dict[str, Any]]:
    """Draw the arguments of a region. If `class_count` is None, Y is binary or continuous."""
    state_count = round(math.exp(rng.uniform(math.log(2), math.log(max_states))))
    is_target_continuous = class_count is None and rng.random() < 0.4
    target_count = int(rng.integers(2, 9)) if is_target_continuous else class_count or 2
    shape = (state_count, target_count, int(rng.choice([2, rng.integers(2, 13)], p=[0.25, 0.75])))
    options: dict[str, Any] = {"conditional": not is_target_continuous and rng.random() < 0.4}
    if is_target_continuous:
        options["target_values"] = rng.standard_t(2, shape[1])
    if rng.random() < 0.25:
        options["attribute_values"] = rng.standard_t(2, shape[2])
    return draw_joint(rng, str(rng.choice(FAMILIES)), shape), options


def draw_lambda(rng: np.random.Generator) -> float:
    """Draw ∞ (20%), 1e4 (10%), 0 (2%), or else a log-uniform λ from 0.01 to 1e4."""
    lams = [math.inf, 1e4, 0.0, 10 ** rng.uniform(-2, 4)]
    return float(rng.choice(lams, p=[0.2, 0.1, 0.02, 0.68]))


def measure_gaps(seed: int, count: int, class_count: int | None, limit: float) -> bool:
    """Solve `count` random problems at one λ each, and print their gaps and times."""
    rows = []
    for index in range(count):
        rng = np.random.default_rng([seed, class_count or 0, index])
        joint, options = draw_problem(rng, class_count)
        start = time.process_time()
        region = PosteriorRegion(joint, **options)
        best = region.optimum(draw_lambda(rng))
        scale = region.totals.utility if "target_values" in options else 1.0
        gap = (best.upper - best.lower) / (scale or 1.0)
        rows.append((gap, time.process_time() - start, len(joint)))
    gaps, seconds, state_counts = np.array(rows).T
    certified_count = int(((gaps >= 0) & (gaps <= limit)).sum())
    print(f"  gap at most {limit:g}: {certified_count} of {count} random problems")
    print(
        f"  states: median {np.median(state_counts):.0f}, {(state_counts > 1000).sum()} over 1,000"
    )
    print(f"  gap: median {np.median(gaps):.1e}, worst {gaps.max():.2e}")
    print(f"  time, s: median {np.median(seconds):.3f}, worst {seconds.max():.1f}")
    return certified_count == count


def benchmark_certificates(arguments: argparse.Namespace) -> bool:
    print("Y binary or continuous")
    return measure_gaps(arguments.seed, arguments.count, None, MAX_GAP)


def benchmark_three_classes(arguments: argparse.Namespace) -> bool:
    print("Y with three classes")
    return measure_gaps(arguments.seed, max(arguments.count // 10, 1), 3, MAX_THREE_CLASS_GAP)


def benchmark_many_classes(arguments: argparse.Namespace) -> bool:
    print("Bounds on V(λ) for 300 states, from the family 'known A' with a binary A")
    print("  classes of Y       λ   lower   upper   time, s")
    for class_count in 4, 6, 12:
        rng = np.random.default_rng([arguments.seed, class_count])
        region = PosteriorRegion(draw_joint(rng, "known A", (300, class_count, 2)))
        for lam in 0.5, 5, math.inf:
            start = time.process_time()
            best = region.optimum(lam)
            seconds = time.process_time() - start
            print(f"  {class_count:12}{lam:8g}{best.lower:8.4f}{best.upper:8.4f}{seconds:10.2f}")
    return True


def build_cvxpy_solver(
    joint: Array, covering_radius: float, conditional: bool = False
) -> Callable[[float], float]:
    """Return λ ↦ V(λ) on a fixed grid of predictions, for a binary Y and a discrete A.

    The grid spans only the states' posteriors, and has the fewest points for which the result is
    within `covering_radius` bits below the true V(λ).
    """
    import cvxpy as cp

    p = joint / joint.sum()
    by_target, weights = p.sum(axis=2), p.sum(axis=(1, 2))
    angles = np.arcsin(np.sqrt(by_target[:, 1] / weights))
    grid_size = math.ceil(np.ptp(angles) / math.sqrt(2 * math.log(2) * covering_radius))
    rates = np.sin(angles.min() + np.ptp(angles) * (np.arange(grid_size) + 0.5) / grid_size) ** 2
    gains = (by_target / weights[:, None]) @ np.log(
        np.array([1 - rates, rates]) / by_target.sum(axis=0)[:, None]
    )
    masses, lam = cp.Variable(gains.shape, nonneg=True), cp.Parameter(nonneg=True)
    leakage = 0
    for group in p.transpose(1, 0, 2) if conditional else [p.sum(axis=1)]:
        table, prior = (group / weights[:, None]).T @ masses, group.sum(axis=0) / group.sum()
        independent = prior[:, None] @ cp.sum(table, axis=0, keepdims=True)
        leakage += cp.sum(cp.rel_entr(table, independent))
    problem = cp.Problem(
        cp.Maximize(cp.sum(cp.multiply(gains, masses)) - lam * leakage),
        [cp.sum(masses, axis=1) == weights],
    )

    problem.get_problem_data(cp.CLARABEL)  # compiles the problem, outside the timing

    def compute_value(value: float) -> float:
        lam.value = value
        tolerance = covering_radius / 10
        with warnings.catch_warnings(action="ignore"):  # its accuracy is measured, not trusted
            try:
                problem.solve(cp.CLARABEL, tol_gap_abs=tolerance, tol_gap_rel=tolerance)
            except cp.SolverError:
                return math.nan
        return float(problem.value) / math.log(2)

    return compute_value


def benchmark_speed(arguments: argparse.Namespace) -> bool:
    print("400 states and a binary Y: `optimum` at 50 values of λ, and `curve(50)`")
    print("cvxpy (Clarabel, compiled beforehand) is timed at 3 of the 50 values, and scaled")
    print("  family    A   optima, s  worst gap  curve, s  its gap  cvxpy, s  ratio  cvxpy − lower")
    lams = np.geomspace(0.1, 100, 50)
    PosteriorRegion(np.eye(2)[None]).optimum(1)  # loads SciPy, outside the timing
    for family, attribute_count in [("uniform", 2), ("smooth", 2), ("known A", 2), ("smooth", 12)]:
        rng = np.random.default_rng([arguments.seed, attribute_count])
        joint = draw_joint(rng, family, (400, 2, attribute_count))
        region, start = PosteriorRegion(joint), time.process_time()
        optima = [region.optimum(lam) for lam in lams]
        optima_seconds = time.process_time() - start
        region, start = PosteriorRegion(joint), time.process_time()
        curve = region.curve(50)
        curve_seconds = time.process_time() - start
        solve = build_cvxpy_solver(joint, MAX_GAP)
        start = time.process_time()
        values = [solve(lam) for lam in lams[8::16]]
        cvxpy_seconds = (time.process_time() - start) * len(lams) / len(values)
        differences = np.subtract(values, [best.lower for best in optima[8::16]])
        print(
            f"  {family:8}{attribute_count:3}{optima_seconds:12.2f}"
            f"{max(best.upper - best.lower for best in optima):11.1e}{curve_seconds:10.2f}"
            f"{(region.compute_outer_curve(50) - curve).max():9.1e}{cvxpy_seconds:10.1f}"
            f"{cvxpy_seconds / optima_seconds:6.0f}×"
            f"{max(np.nan_to_num(differences), key=abs):15.1e}"
            + (f"  (cvxpy failed {failures}×)" if (failures := np.isnan(values).sum()) else "")
        )
    return True


def load_fairfront_table(data_directory: Path) -> Array:
    """Return FairFront's counts [state, income, sex] for Adult's White and Black rows."""
    import pandas as pd

    frame = pd.concat(
        pd.read_csv(data_directory / name, header=None, skipinitialspace=True, comment="|")
        for name in ("adult.data", "adult.test")
    )
    frame = frame[frame[8].isin(["White", "Black"])]
    is_male, is_positive = frame[9] == "Male", frame[14].str.startswith(">50K")
    features = [
        np.digitize(frame[0], range(20, 75, 5)),  # age
        frame[4],  # years of education
        np.digitize(frame[12], range(10, 75, 5)),  # hours per week
        frame[5] == "Married-civ-spouse",
        frame[7] == "Husband",
        frame[7] == "Wife",
        is_male,
    ]
    _, states = np.unique(np.column_stack(features), axis=0, return_inverse=True)
    counts = np.zeros((states.max() + 1, 2, 2))
    np.add.at(counts, (states, is_positive.astype(int), is_male.astype(int)), 1)
    return counts


def benchmark_fairfront(arguments: argparse.Namespace) -> bool:
    counts = load_fairfront_table(arguments.data_directory)
    print(f"FairFront on Adult: {counts.sum():.0f} rows in {len(counts)} states")
    print("  equalized-odds gap   published     computed")
    differences = []
    for max_gap, expected in FAIRFRONT_ACCURACIES.items():
        actual = compute_best_accuracy(counts, max_gap, "equalized_odds")
        print(f"  {max_gap:18.2f}{expected:12.6f}{actual:13.8f}")
        differences.append(abs(actual - expected))
    return max(differences) <= 1e-6


PARTS: dict[str, Callable[[argparse.Namespace], bool]] = {
    "certify": benchmark_certificates,
    "three": benchmark_three_classes,
    "many": benchmark_many_classes,
    "speed": benchmark_speed,
    "fairfront": benchmark_fairfront,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=2028)
    parser.add_argument("--count", type=int, default=1000, help="problems in `certify`")
    parser.add_argument("--data-directory", type=Path, help="contains the two Adult files")
    arguments = parser.parse_args()
    has_data = arguments.data_directory is not None
    if "fairfront" in arguments.parts and not has_data:
        parser.error("fairfront needs --data-directory")
    if arguments.count < 1:
        parser.error("--count must be at least 1")
    names = arguments.parts or [name for name in PARTS if has_data or name != "fairfront"]
    with threadpool_limits(1):
        passed = [PARTS[name](arguments) for name in names]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
