"""Measure the frontier solver: its certificates, its speed against cvxpy, memory and import time.

    python scripts/benchmark_theory.py [certify] [cvxpy] [large] [latency] [import]

With no argument it runs every part, on one thread. It exits non-zero if any result is
uncertified, or if the median difference from cvxpy exceeds 1e-6 bits. Times are CPU time, except
the import's, and are reported and never asserted, since they depend on the machine.
"""

import argparse
import itertools
import subprocess
import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from invrep.theory import CertificationError, ClassificationRegion, verdict

Array = NDArray[np.float64]
TABLE_FAMILIES = ("uniform", "skewed", "very skewed", "sparse", "rare values", "small counts")
MAX_GAP = 1e-6


def draw_shape(rng: np.random.Generator) -> tuple[int, ...]:
    """Up to 10×10 seven times in ten; otherwise binary on one side and up to 100 on the other."""
    if rng.random() < 0.7:
        return tuple(rng.integers(2, 11, 2))
    return tuple(rng.permutation([2, int(rng.integers(2, 101))]))


def draw_table(rng: np.random.Generator, family: str, shape: tuple[int, ...]) -> Array:
    table = rng.gamma({"skewed": 0.3, "very skewed": 0.05}.get(family, 1.0), size=shape)
    if family == "sparse":
        table *= rng.random(shape) < rng.uniform(0.2, 0.7)
    elif family == "rare values":
        table *= np.outer(*(10 ** rng.uniform(-5, 0, size) for size in shape))
    elif family == "small counts":
        table = np.floor(1.5 * table)
    return table if table.any() else draw_table(rng, family, shape)


def draw_lambda(rng: np.random.Generator) -> float:
    """1.01, 1e6 and ∞ half of the time. Otherwise λ − 1 is log-uniform, mostly below 10."""
    return rng.choice([1.01, 1e6, np.inf, *(1 + 10 ** rng.uniform(-2, [1, 1, 6]))])


def benchmark_certificates(table_count: int = 2000) -> bool:
    rng, rows = np.random.default_rng(0), []
    for family in itertools.islice(itertools.cycle(TABLE_FAMILIES), table_count):
        region = ClassificationRegion(draw_table(rng, family, draw_shape(rng)))
        lam = draw_lambda(rng)
        start = time.process_time()
        try:
            best = region.optimum(lam)
            gap = best.upper - best.lower
        except CertificationError as error:
            gap = error.upper - error.lower
        rows.append((gap, time.process_time() - start))
    gaps, seconds = np.array(rows).T
    certified = ((gaps >= 0) & (gaps <= MAX_GAP)).sum()
    print(f"Certified to {MAX_GAP:g} bits: {certified} of {table_count} random tables, one λ each")
    print(f"  gap, bits: median {np.median(gaps):.1e}, worst {gaps.max():.1e}")
    print(f"  time, ms:  median {1e3 * np.median(seconds):.1f}, worst {1e3 * seconds.max():.0f}")
    return certified == table_count


def build_cvxpy_solver(p: Array) -> Callable[[float], float]:
    """λ ↦ V(λ) = H(Y|A) − min [I(A;Z|Y) + (λ − 1)·I(A;Z)], compiled once, over all functions Z."""
    import cvxpy as cp
    from scipy import sparse

    rows, columns = p.shape
    f = np.array(list(itertools.product(range(rows), repeat=columns)))
    z, a = np.indices(f.shape).reshape(2, -1)
    y, p_y, p_a = f.ravel(), p.sum(axis=1), p.sum(axis=0)

    def build_sum_matrix(group: NDArray[np.intp]) -> sparse.csr_array:
        return sparse.csr_array((np.ones(f.size), (group, np.arange(f.size))))

    mass, weight = cp.Variable(f.size), cp.Parameter(nonneg=True)
    by_zy, by_z = build_sum_matrix(z * rows + y), build_sum_matrix(z)
    given_y = cp.rel_entr(mass, cp.multiply(p[y, a] / p_y[y], (by_zy.T @ by_zy) @ mass))
    leakage = cp.rel_entr(mass, cp.multiply(p_a[a], (by_z.T @ by_z) @ mass))
    problem = cp.Problem(
        cp.Minimize(cp.sum(given_y) + weight * cp.sum(leakage)),
        [build_sum_matrix(y * columns + a) @ mass == p.ravel()],
    )

    def compute_value(lam: float) -> float:
        weight.value = lam - 1
        with warnings.catch_warnings(action="ignore"):  # its accuracy is measured, not trusted
            try:
                problem.solve(
                    solver=cp.CLARABEL, tol_gap_abs=MAX_GAP / 10, tol_gap_rel=MAX_GAP / 10
                )
            except cp.SolverError:
                return np.nan
        return float(-(p * np.log(p / p_a)).sum() - problem.value) / np.log(2)

    compute_value(2.0)  # compiles the problem, outside the timing
    return compute_value


def time_frontier(table: Array) -> float:
    start = time.process_time()
    ClassificationRegion(table).curve(100)
    return time.process_time() - start


def benchmark_cvxpy() -> bool:
    print("A 100-point frontier, against cvxpy with Clarabel and its problem compiled beforehand")
    print("  table   invrep, s   cvxpy, s   ratio   cvxpy within 1e-6   worst difference")
    ClassificationRegion([[4, 1], [1, 4]]).optimum(2)  # loads SciPy, outside the timing
    agree = True
    for size, table_count, stride in [(2, 3, 1), (3, 3, 1), (4, 3, 4), (5, 2, 20)]:
        solver_seconds, cvxpy_seconds, differences = [], [], []
        for table in np.random.default_rng(size).dirichlet(np.ones(size**2), table_count):
            region = ClassificationRegion(table.reshape(size, size))
            solver_seconds.append(np.median([time_frontier(region.joint) for _ in range(3)]))
            # cvxpy gets the slopes of our curve, clipped because it is least accurate at the ends.
            rise, run = np.diff(region.curve(101), axis=0).T
            lams = (rise / run).clip(1.01, 1e3)[stride // 2 :: stride]
            solve, start = build_cvxpy_solver(region.joint), time.process_time()
            values = [solve(lam) for lam in lams]
            cvxpy_seconds.append((time.process_time() - start) * stride)
            differences += [
                abs(v - region.optimum(lam).lower) for v, lam in zip(values, lams, strict=True)
            ]
        close = np.sum(np.array(differences) <= MAX_GAP)
        agree &= bool(np.nanmedian(differences) <= MAX_GAP)
        print(
            f"  {size}×{size}   {np.mean(solver_seconds):11.3f}{np.mean(cvxpy_seconds):11.2f}"
            f"{np.sum(cvxpy_seconds) / np.sum(solver_seconds):7.0f}×"
            f"{f'{close} of {len(differences)}':>20}"
            f"{np.nanmax(differences):19.1e}"
            + (f"   (cvxpy timed at one λ in {stride}, and scaled)" if stride > 1 else "")
        )
    return agree


def run_in_subprocess(code: str) -> list[float]:
    """The numbers printed by a new interpreter, in which nothing has been imported or cached."""
    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    return [float(word) for word in process.stdout.split()]


def benchmark_large_tables() -> bool:
    print("A 100-point frontier at 10×10, each in a new interpreter")
    rng = np.random.default_rng(10)
    for family in TABLE_FAMILIES:
        seconds, peak = run_in_subprocess(
            "import time, threadpoolctl\n"
            "from invrep.theory import ClassificationRegion\n"
            "threadpoolctl.threadpool_limits(1)\n"
            "start = time.process_time()\n"
            f"ClassificationRegion({draw_table(rng, family, (10, 10)).tolist()}).curve(100)\n"
            # getrusage would report this script's own peak, which a child inherits. Linux only.
            "peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0]\n"
            "print(time.process_time() - start, peak)"
        )
        print(f"  {family:13}{seconds:5.1f} s, {peak / 1024:.0f} MB at the peak")
    return True


def benchmark_latency(call_count: int = 1000) -> bool:
    table, rng = [[4, 1], [1, 4]], np.random.default_rng(0)
    region, leakages = ClassificationRegion(table), 0.278 * rng.random(call_count) ** 2
    reference_region = ClassificationRegion(table)
    points = [(reference_region.frontier(c) - 10 ** rng.uniform(-5, -1), c) for c in leakages]
    calls = {
        "optimum": lambda u, c: region.optimum(1 / c),
        "verdict": lambda u, c: verdict(region, (u, c), (u, u), (c, c), "exact"),
        "within": lambda u, c: region.within(c),
    }
    print(f"Mean time of {call_count} different calls on one 2×2 region")
    for name, call in calls.items():
        region, start = ClassificationRegion(table), time.process_time()
        for point in points:
            call(*point)
        print(f"  {name:8}{1e3 * (time.process_time() - start) / call_count:6.2f} ms")
    return True


def benchmark_import() -> bool:
    code = (
        "import time\n"
        "start = time.perf_counter()\n"
        "from invrep.theory import ClassificationRegion\n"
        "print(time.perf_counter() - start)\n"
        "ClassificationRegion([[4, 1], [1, 4]]).optimum(5)\n"
        "print(time.perf_counter() - start)"
    )
    loaded, solved = np.median([run_in_subprocess(code) for _ in range(5)], axis=0)
    print(f"import invrep.theory: {loaded:.2f} s; with a first result: {solved:.2f} s")
    return True


PARTS: dict[str, Callable[[], bool]] = {
    "certify": benchmark_certificates,
    "cvxpy": benchmark_cvxpy,
    "large": benchmark_large_tables,
    "latency": benchmark_latency,
    "import": benchmark_import,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    names = parser.parse_args().parts or PARTS
    if unknown := set(names) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    with threadpool_limits(1):
        passed = [PARTS[name]() for name in names]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
