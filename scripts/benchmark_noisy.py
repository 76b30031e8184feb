"""Regret on random problems with noisy labels, mixed label types or conditional leakage.

    python scripts/benchmark_noisy.py --scheme two_stage --seed 1

In each family, half of the problems have a finite table of labels, and half have a posterior or a
mean of Y that varies smoothly with X. A continuous label has variance 1.
"""

import argparse
import time
from collections.abc import Callable

import benchmark_regret
import numpy as np
from benchmark_regret import Problem, draw_joint, draw_lambda

SMOOTH_FRACTION = 0.5


def standardize_values(values: np.ndarray, weights: np.ndarray) -> list[float]:
    """Return `values`, scaled to variance 1 under the distribution `weights`."""
    return (values / np.cov(values, aweights=weights, ddof=0) ** 0.5).tolist()


def draw_table(rng: np.random.Generator, shape: tuple[int, int], min_noise: float) -> Problem:
    """Y is flipped with probability up to 0.25 and, in half of the problems, A with up to 0.2."""
    return {
        "exp": "noisy",
        "lambda": draw_lambda(rng),
        "data.joint": draw_joint(rng, shape),
        "data.noise": rng.uniform(min_noise, 0.25),
        "data.attribute_noise": rng.uniform(0, 0.2) * int(rng.integers(2)),
    }


def draw_smooth(rng: np.random.Generator, group_count: int) -> Problem:
    """Each group has its own intercept and slope."""
    return {
        "exp": "smooth",
        "lambda": draw_lambda(rng),
        "data.group_weights": draw_joint(rng, (1, group_count))[0],
        "data.intercepts": rng.uniform(-2, 2, group_count).tolist(),
        "data.slopes": rng.uniform(0.5, 3, group_count).tolist(),
        "data.attribute_noise": rng.uniform(0, 0.2) * int(rng.integers(2)),
    }


def draw_noisy(rng: np.random.Generator) -> Problem:
    """Y is binary, and A has two or three classes."""
    group_count = int(rng.integers(2, 4))
    if rng.random() < SMOOTH_FRACTION:
        return draw_smooth(rng, group_count)
    return draw_table(rng, (2, group_count), min_noise=0.02)


def draw_conditional(rng: np.random.Generator) -> Problem:
    """A noisy problem with leakage I(A;Z|Y)."""
    return draw_noisy(rng) | {"conditional": True}


def draw_continuous_target(rng: np.random.Generator) -> Problem:
    """Y is a number, and A is binary."""
    if rng.random() >= SMOOTH_FRACTION:
        problem = draw_table(rng, (int(rng.integers(3, 5)), 2), min_noise=0)
        weights = flip_classes(np.sum(problem["data.joint"], 1), problem["data.noise"])
        values = standardize_values(rng.normal(size=len(weights)), weights)
        return problem | {"data.target_values": values}
    problem, residual = draw_smooth(rng, 2), rng.uniform(0, 2)
    weights, intercepts, slopes = (
        np.array(problem[f"data.{key}"]) for key in ("group_weights", "intercepts", "slopes")
    )
    variance = np.cov(intercepts, aweights=weights, ddof=0) + weights @ slopes**2 + residual**2
    coefficients = {"intercepts": intercepts, "slopes": slopes, "residual_std": residual}
    return problem | {f"data.{k}": (v / variance**0.5).tolist() for k, v in coefficients.items()}


def draw_continuous_attribute(rng: np.random.Generator) -> Problem:
    """Y is binary, and A is a number."""
    group_count = int(rng.integers(3, 5))
    if rng.random() < SMOOTH_FRACTION:
        problem = draw_smooth(rng, group_count)
        weights = np.array(problem["data.group_weights"])
    else:
        problem = draw_table(rng, (2, group_count), min_noise=0)
        weights = np.sum(problem["data.joint"], 0)
    weights = flip_classes(weights, problem["data.attribute_noise"])
    values = standardize_values(rng.normal(size=group_count), weights)
    return problem | {"data.attribute_values": values}


def flip_classes(weights: np.ndarray, noise: float) -> np.ndarray:
    """Return the distribution of a class that is replaced by another with probability `noise`."""
    return weights * (1 - noise) + (1 - weights) * noise / (len(weights) - 1)


FAMILIES: dict[str, Callable[[np.random.Generator], Problem]] = {
    "noisy": draw_noisy,
    "continuous_target": draw_continuous_target,
    "continuous_attribute": draw_continuous_attribute,
    "conditional": draw_conditional,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scheme", choices=["two_stage", "end_to_end"], default="two_stage")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--problems", type=int, default=32)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--encoder", default="deterministic")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    benchmark_regret.FAMILIES |= FAMILIES
    settings = {"encoder": options.encoder, "train.scheme": options.scheme}
    print(f"{'family':<21}  median     90th    worst failed")
    for family in options.families:
        start = time.perf_counter()
        runs = benchmark_regret.train_family(
            family, options.problems, options.seed, settings, workers=options.workers
        )
        seconds = time.perf_counter() - start
        print(
            f"{family:<21}{benchmark_regret.format_regrets(runs)}   ({seconds:.0f} s)", flush=True
        )


if __name__ == "__main__":
    main()
