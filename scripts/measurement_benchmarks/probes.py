"""The accuracy and the cost of probed points."""

import resource
import sys
import time
from collections.abc import Iterator

import numpy as np

from invrep.measurement import (
    Measurement,
    measure,
)
from measurement_benchmarks.common import Generator, estimate_as, print_header, print_row


def draw_rotation(rng: Generator, width: int) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((width, width)))[0]


def generate_nonlinear_cases(
    rng: Generator, row_count: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield representations, each with a uniform bit that is a function of it."""

    def draw_noise(width: int) -> np.ndarray:
        return rng.standard_normal((row_count, width))

    def rotate_columns(z: np.ndarray) -> np.ndarray:
        return z @ draw_rotation(rng, z.shape[1])

    bit = rng.integers(2, size=row_count)
    z = draw_noise(16)
    yield "XOR of two signs, rotated in 16-D", rotate_columns(z), z[:, 0] * z[:, 1] > 0
    z = draw_noise(200)
    yield "XOR of 2 columns among 200", z, z[:, 17] * z[:, 150] > 0
    z = draw_noise(12)
    yield "parity of 3 columns among 12", z, z[:, :3].prod(1) > 0
    z = draw_noise(8)
    yield (
        "inside a circle, rotated in 8-D",
        rotate_columns(z),
        np.hypot(*z.T[:2]) ** 2 < 2 * np.log(2),
    )
    z = rng.random((row_count, 1))
    yield "1,000 stripes on a line", z, np.floor(1000 * z[:, 0]) % 2 == 1
    z = rng.random((row_count, 50))
    yield "200 stripes on 1 column among 50", z, np.floor(200 * z[:, 31]) % 2 == 1
    z = rng.random((row_count, 10))
    yield "6×6 chequerboard among 10 columns", z, np.floor(6 * z[:, :2]).sum(1) % 2 == 1
    z = draw_noise(2)
    yield "rings, 4 to a standard deviation", z, np.floor(4 * np.hypot(*z.T)) % 2 == 1
    angle = 4 * np.pi * rng.random(row_count)
    spiral = (1 + angle) * np.exp(1j * (angle + np.pi * bit))
    yield "two spirals", np.column_stack([spiral.real, spiral.imag]) + 0.2 * draw_noise(2), bit
    z = draw_noise(20)
    z[:, 4] = 1e3 + 1e-9 * (bit + rng.random(row_count))
    yield "a step of 1e-9 on an offset of 1,000", z, bit
    z = draw_noise(8)
    z[:, 0] = 1e-8 * (bit + 0.5 * rng.random(row_count))
    yield "a direction of scale 1e-8, rotated in 8-D", rotate_columns(z), bit
    z = rng.standard_cauchy((row_count, 30))
    yield "size of 1 Cauchy column among 30", z, np.abs(z[:, 9]) > 1
    symbol = rng.integers(8_000, size=row_count)
    lookup = rng.permutation(8_000) % 2
    yield "a random table of 8,000 vectors", rng.standard_normal((8_000, 6))[symbol], lookup[symbol]


def generate_null_cases(
    rng: Generator, row_count: int
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield representations that are independent of the labels, with each row's record."""
    row_indices = np.arange(row_count)
    yield "row identifiers", rng.permutation(row_count), row_indices
    yield "20,000 random symbols", rng.integers(20_000, size=row_count), row_indices
    yield "2,000 random symbols", rng.integers(2_000, size=row_count), row_indices
    for copies in (2, 25):
        record = rng.permutation(row_count) // copies
        yield f"each row {copies} times", rng.standard_normal((row_count, 4))[record], record


def benchmark_hidden(rng: Generator, row_count: int = 50_000) -> None:
    """Print the estimates for A, which is a function of Z, and for Y, which is independent."""
    print_header("representation", "point", "hidden bit", "no bit", "seconds")
    for name, z, a in generate_nonlinear_cases(rng, row_count):
        result, seconds = time_measurement(z, rng.integers(2, size=row_count), a)
        utility, leakage = result.point
        print_row(name, result.point.kind, f"{leakage:.3f}", f"{utility:.4f}", f"{seconds:.1f}")
    for name, z, record in generate_null_cases(rng, row_count):
        y, a = rng.integers(2, size=(2, row_count))[:, record]
        has_copies = record.max() + 1 < row_count
        for suffix, groups in [("", None), (", with groups", record)][: 1 + has_copies]:
            result, seconds = time_measurement(z, y, a, groups)
            kind = result.point.kind + (", with a note" if result.note else "")
            print_row(name + suffix, kind, "none", f"{max(result.point):.4f}", f"{seconds:.1f}")


def benchmark_missed(rng: Generator, row_count: int = 50_000) -> None:
    """Print the estimates for bits that the probes recover only in part."""
    z = rng.standard_normal((row_count, 16))
    wave = np.sin(10 * z[:, 0]) > 0
    print_header("representation", "hidden bit")
    for name, representation, a in [
        ("sign of sin 10x, rotated in 4-D", z[:, :4] @ draw_rotation(rng, 4), wave),
        ("sign of sin 10x, rotated in 8-D", z[:, :8] @ draw_rotation(rng, 8), wave),
        ("parity of 8 columns among 16", z, z[:, :8].prod(1) > 0),
        ("the last bit of a float", z[:, 0], z[:, 0].view(np.int64) % 2),
    ]:
        print_row(name, f"{measure(representation, np.zeros(row_count), a).point.leakage:.3f}")


def benchmark_shortfall(rng: Generator, trial_count: int = 20, rho: float = 0.6) -> None:
    """Print the bias of the probes on a one-column Gaussian Z with unit-variance labels."""
    covariance = np.array([[1, rho], [rho, 1]])
    weights = np.array([1.25, -0.65])  # close to the optimum at λ=5
    truth = (covariance @ weights) ** 2 / (weights @ covariance @ weights)
    names = (f"shortfall in {name} {x:.4f}" for name, x in zip("YA", truth, strict=True))
    print_header("rows", *names, "standard deviation of one run", "seconds")
    for row_count in (20_000, 50_000, 100_000):
        shortfalls, start = [], time.process_time()
        for seed in range(trial_count):
            y, a = rng.multivariate_normal([0, 0], covariance, row_count).T
            shortfalls.append(
                truth - estimate_as(weights @ [y, a], y, a, "regression", seed, covariance)
            )
        seconds, deviations = (
            (time.process_time() - start) / trial_count,
            np.std(shortfalls, axis=0, ddof=1),
        )
        means = zip(np.mean(shortfalls, axis=0), deviations / np.sqrt(trial_count), strict=True)
        cells = (f"{mean:.5f} ± {error:.5f}" for mean, error in means)
        print_row(
            f"{row_count:,}", *cells, f"{deviations[0]:.4f}, {deviations[1]:.4f}", f"{seconds:.2f}"
        )


def benchmark_scaling(rng: Generator) -> None:
    """Print the time by row count, for a discrete and a continuous representation."""
    print_header("representation", "rows", "point", "seconds")
    for name in ("32 symbols", "8 real columns"):
        for row_count in (10_000, 100_000, 1_000_000):
            z = rng.standard_normal((row_count, 8))
            y, a = np.array([z[:, 0], z[:, 1] * z[:, 2]]) + rng.standard_normal((2, row_count)) > 0
            representation = (z[:, :5] > 0) @ 2 ** np.arange(5) if name == "32 symbols" else z
            result, seconds = time_measurement(representation, y, a)
            print_row(name, f"{row_count:,}", result.point.kind, f"{seconds:.2f}")


def benchmark_wide(rng: Generator, row_count: int = 50_000, width: int = 768) -> None:
    """Print the cost for an embedding whose Y is a half-space and whose A is an XOR."""
    z = rng.standard_normal((row_count, width), dtype=np.float32)
    result, seconds = time_measurement(
        z, z @ rng.standard_normal(width) > 0, z[:, 5] * z[:, 700] > 0
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print_header(
        "representation", "utility of 1 bit", "leakage of 1 bit", "seconds", "peak memory, GB"
    )
    bits = (f"{x:.3f}" for x in result.point)
    print_row(f"{row_count:,} × {width}", *bits, f"{seconds:.0f}", f"{gigabytes:.2f}")


def time_measurement(
    z: np.ndarray, y: np.ndarray, a: np.ndarray, groups: np.ndarray | None = None
) -> tuple[Measurement, float]:
    start = time.process_time()
    return measure(z, y, a, groups=groups), time.process_time() - start
