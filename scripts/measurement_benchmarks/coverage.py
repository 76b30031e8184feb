"""The coverage of the intervals of counted points."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from invrep.measurement import (
    Estimate,
    Kind,
    estimate_from_counts,
)
from invrep.measurement._counting import estimate_by_counting
from invrep.measurement._symbols import factorize_column
from invrep.theory import ClassificationRegion, PosteriorRegion, table_point
from invrep.variables import ContinuousVariable, DataSchema, DiscreteVariable
from measurement_benchmarks.common import (
    LABEL_SETTINGS,
    Generator,
    build_schema,
    print_header,
    print_row,
)

TRIAL_COUNT = 500
# Records, the most copies of one, and trials.
SPARSE_DESIGNS = [(300, 1, 500), (300, 6, 500), (2_000, 1, 500), (20_000, 1, 300)]
FAIR = np.array([[0.4, 0.1], [0.1, 0.4]])
SKEWED = np.array([[0.08, 0.17], [0.72, 0.03]])


def generate_channels(
    rng: Generator, row_count: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray, float]]:
    """Yield a name, p(y, a), q(z|y,a) as [Y, A, Z], and the λ of the regret."""
    optimal = ClassificationRegion(FAIR).channel
    for size in (2, 32):
        yield f"independent, {size} symbols", FAIR, np.full((2, 2, size), 1 / size), 5
    for sigmas in (1, 3):
        perturbation = sigmas / np.sqrt(row_count) * np.array([[1, -1], [-1, 1]])
        yield f"leakage {sigmas}σ from 0", FAIR, np.stack([(1 + perturbation) / 2] * 2), 5
    yield "E_Y*, no leakage", FAIR, optimal(np.inf), 20
    for lam in (2, 5, 20):
        yield f"optimum at λ={lam}", FAIR, optimal(lam), lam
    yield "optimum, each symbol split in 10", FAIR, np.repeat(optimal(5), 10, axis=2) / 10, 5
    yield "optimum of a skewed table", SKEWED, ClassificationRegion(SKEWED).channel(10), 10
    for error_count in (0, 2):
        errors = error_count / row_count * (1 - 2 * np.eye(2))
        yield (
            f"Z=Y, {error_count} errors expected",
            FAIR,
            np.stack([np.eye(2) + errors] * 2, axis=1),
            1,
        )
    rare = np.full((2, 2, 100), 1 / row_count)
    common = optimal(5) * (1 - 100 / row_count)
    yield "optimum and 100 rare symbols", FAIR, np.concatenate([common, rare], axis=2), 5
    table = rng.dirichlet(np.full(16, 3.0)).reshape(4, 4)
    yield "4×4, optimum", table, ClassificationRegion(table).channel(5), 5
    yield "4×4, random channel", table, rng.dirichlet(np.full(32, 0.3), (4, 4)), 5


def simulate_table_coverage(
    rng: Generator,
    joint: np.ndarray,
    channel: np.ndarray,
    lam: float,
    row_count: int,
    stratified: bool,
    trial_count: int = TRIAL_COUNT,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the coverage and median width of the three intervals, and each trial's point."""
    utility, leakage = table_point(np.moveaxis(joint[..., None] * channel, 2, 0))
    # Regret is a known V(λ) less this value, so the two are covered together.
    expected = np.array([utility, leakage, utility - lam * leakage])
    intervals, points = [], []
    for _ in range(trial_count):
        sizes = rng.multinomial(row_count, joint.ravel()).reshape(joint.shape)
        draws = rng.multinomial(row_count // joint.size if stratified else sizes, channel)
        p = estimate_from_counts(np.moveaxis(draws, 2, 0), joint if stratified else None)
        intervals.append([p.utility_interval, p.leakage_interval, p.value_interval(lam)])
        points.append(tuple(p))
    low, high = np.moveaxis(np.array(intervals), 2, 0)
    covered = (low <= expected + 1e-14) & (expected <= high)  # a true 0 is computed with rounding
    return covered.mean(0), np.median(high - low, axis=0), np.array(points)


def benchmark_coverage(rng: Generator, effort: float = 1.0) -> None:
    """Print the coverage of the 95% intervals, and the half-width of regret's."""
    print_header("channel", "rows", "sampling", "utility", "leakage", "regret", "regret ±, bits")
    for row_count in (2_000, 250_000):
        for name, joint, channel, lam in generate_channels(rng, row_count):
            for stratified in (True, False):
                covered, widths, _ = simulate_table_coverage(
                    rng, joint, channel, lam, row_count, stratified, round(effort * TRIAL_COUNT)
                )
                sampling = "stratified" if stratified else "independent"
                half_width = widths[2] / 2
                print_row(
                    name,
                    f"{row_count:,}",
                    sampling,
                    *(f"{c:.1%}" for c in covered),
                    f"{half_width:.5f}",
                )


def generate_sparse_channels(
    rng: Generator, row_count: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield a name, p(y, a) and q(z|y,a) as [Y, A, Z], with rare classes or many symbols."""
    for fraction in (0.01, 0.05, 0.5):
        joint = np.outer([0.5, 0.5], [1 - fraction, fraction])
        size = max(row_count // 20, 30)
        uniform = np.full((2, size), 1 / size)
        zipf = 1 / np.arange(1, size + 1)
        partition = np.eye(2)[(np.arange(size) < max(fraction * size, 1)).astype(int)].T
        partition /= partition.sum(1, keepdims=True)
        for name, channel in {
            "Z = A": np.eye(2),
            "Z = A with 1% errors": 0.98 * np.eye(2) + 0.01,
            "Z = A with 20% errors": 0.6 * np.eye(2) + 0.2,
            "independent, 2 symbols": np.full((2, 2), 0.5),
            f"independent, {size:,} symbols": uniform,
            f"independent, {size:,} Zipf symbols": uniform * zipf * size / zipf.sum(),
            f"{size:,} symbols that fix A": partition,
            f"{size:,} symbols that fix A, 1% errors": 0.98 * partition + 0.02 * uniform,
            f"random channel, {size:,} symbols": rng.dirichlet(np.ones(size), 2),
        }.items():
            yield f"P(A=1) = {fraction}, {name}", joint, np.stack([channel] * 2)
    size = 2 * (row_count // 20)
    for error_rate in (0.01, 0.005):
        channel = np.abs(np.eye(2)[np.arange(size) % 2].T - error_rate) * 2 / size
        name = f"P(A=1) = 0.5, 10 rows a symbol, {error_rate:.1%} errors"
        yield name, np.full((2, 2), 0.25), np.stack([channel] * 2)


def simulate_sample_coverage(
    rng: Generator,
    joint: np.ndarray,
    channel: np.ndarray,
    kind: Kind,
    record_count: int,
    max_copies: int,
    trial_count: int,
) -> tuple[float, np.ndarray]:
    """Return the fraction of samples that are counted, and the coverage of their two intervals.

    Each record is repeated 1 to `max_copies` times. The probes are never run.
    """
    table = np.moveaxis(joint[..., None] * channel, 2, 0)
    truth = np.array(table_point(table))
    if kind == "regression":  # of the labels 0 and 1
        masses, positives = table.sum((1, 2)), np.array([table[:, 1].sum(1), table[..., 1].sum(1)])
        truth = (positives**2 / masses).sum(1) - positives.sum(1) ** 2
    covered = []
    for counts in rng.multinomial(record_count, table.ravel(), trial_count):
        groups = np.repeat(np.arange(record_count), rng.integers(max_copies, size=record_count) + 1)
        z, y, a = np.unravel_index(np.repeat(np.arange(table.size), counts)[groups], table.shape)
        schema = build_schema(kind, y, a)
        if point := estimate_by_counting(factorize_column(z), y, a, groups, schema):
            low, high = np.transpose([point.utility_interval, point.leakage_interval])
            covered.append((low <= truth + 1e-14) & (truth <= high + 1e-14))
    return len(covered) / trial_count, np.mean(covered or [[np.nan] * 2], axis=0)


def benchmark_sparse(rng: Generator, effort: float = 1.0) -> None:
    """Print the coverage with rare classes, many symbols, few rows and repeated records."""
    print_header("channel", "records", "copies", "kind", "counted", "utility", "leakage")
    for record_count, max_copies, trial_count in SPARSE_DESIGNS:
        for name, joint, channel in generate_sparse_channels(rng, record_count):
            for kind in get_args(Kind):
                fraction, covered = simulate_sample_coverage(
                    rng, joint, channel, kind, record_count, max_copies, round(effort * trial_count)
                )
                cells = ("" if np.isnan(x) else f"{x:.1%}" for x in (fraction, *covered))
                print_row(name, f"{record_count:,}", f"1 to {max_copies}", kind, *cells)


def simulate_mixed_coverage(
    rng: Generator, setting: str, lam: float, row_count: int, sampling: str, trial_count: int
) -> tuple[np.ndarray, float]:
    """Return the coverage of the three intervals, and the median half-width of regret's.

    The encoder is the optimum at `lam` of a noisy problem with three classes or values of each
    label. `sampling` is "stratified" or "table" for counts, or "rows" or "copies" for rows, in
    which a continuous label has Gaussian noise.
    """
    *kinds, conditional = LABEL_SETTINGS[setting]
    values = [np.array([-1.0, 0, 1.5]) if kind == "continuous" else None for kind in kinds]
    options = {
        "conditional": conditional,
        "target_values": values[0],
        "attribute_values": values[1],
    }
    joint = rng.dirichlet(np.full(54, 0.7)).reshape(6, 3, 3) * (0.2 + np.eye(3))
    joint[np.arange(6), np.arange(6) % 3] *= 6
    region = PosteriorRegion(joint, **options)
    channel = region.channel(lam)
    table = np.tensordot(channel.T, joint / joint.sum(), 1)
    utility, leakage = region.compute_point(channel)
    variables = [DiscreteVariable(3) if v is None else ContinuousVariable() for v in values]

    def estimate_sample() -> Estimate | None:
        if sampling == "stratified":
            counts = rng.multinomial(row_count // 9, np.moveaxis(table / table.sum(0), 0, 2))
            return estimate_from_counts(np.moveaxis(counts, 2, 0), table.sum(0), **options)
        counts = rng.multinomial(row_count, table.ravel())
        if sampling == "table":
            return estimate_from_counts(counts.reshape(table.shape), **options)
        z, *labels = np.unravel_index(np.repeat(np.arange(table.size), counts), table.shape)
        y, a = (
            label if v is None else v[label] + 0.5 * rng.standard_normal(row_count)
            for label, v in zip(labels, values, strict=True)
        )
        groups = np.arange(row_count).repeat(
            rng.integers(1, 7, row_count) if sampling == "copies" else 1
        )
        schema = DataSchema(1, *variables, conditional)
        return estimate_by_counting(
            factorize_column(z)[groups], y[groups], a[groups], groups, schema
        )

    points = filter(None, (estimate_sample() for _ in range(trial_count)))
    intervals = [[p.utility_interval, p.leakage_interval, p.value_interval(lam)] for p in points]
    low, high = np.moveaxis(np.array(intervals), 2, 0)
    expected = np.array([utility, leakage, utility - lam * leakage])
    covered = (low <= expected + 1e-12) & (expected <= high)
    return covered.mean(0), float(np.median(high - low, axis=0)[2] / 2)


def benchmark_mixed(rng: Generator, effort: float = 1.0) -> None:
    """Print the coverage of counted points with mixed labels and with conditional leakage."""
    print_header("labels", "λ", "rows", "sampling", "utility", "leakage", "regret", "regret ±")
    designs = [(500, "rows"), (500, "copies"), (10_000, "rows"), (2_000, "table")]
    designs += [(2_000, "stratified"), (2**21, "stratified")]
    for setting in list(LABEL_SETTINGS)[1:]:
        for lam in (1, 10):
            for row_count, sampling in designs:
                covered, half_width = simulate_mixed_coverage(
                    rng, setting, lam, row_count, sampling, round(effort * TRIAL_COUNT)
                )
                cells = (*(f"{c:.1%}" for c in covered), f"{half_width:.5f}")
                print_row(setting, str(lam), f"{row_count:,}", sampling, *cells)
