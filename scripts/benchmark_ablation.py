"""Regret without each component of end-to-end training, on `benchmark_regret`'s problems.

python scripts/benchmark_ablation.py [SEED]
"""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

from benchmark_regret import FAMILIES, draw_binary, draw_joint, train_family

from invrep.training import BatchLoader, BatchStream, categorical, multiplier

PROBLEM_COUNTS = {"3x3": 16}


def build_unstratified_stream(loader: BatchLoader, stratify: bool) -> BatchStream:
    return BatchStream(loader)


ABLATIONS: dict[str, AbstractContextManager[Any]] = {
    "nothing": nullcontext(),
    "stratified batches": patch.object(categorical, "BatchStream", build_unstratified_stream),
    "the log barrier": patch.object(categorical, "BARRIER_WEIGHT", lambda progress: 0.0),
    "the entropy bonus": patch.object(categorical, "ENTROPY_WEIGHT", lambda progress: 0.0),
    "spare symbols": patch.object(categorical, "SYMBOLS_PER_CLASS_PAIR", 1),
    "dispersed, slow predictions": patch.multiple(
        categorical, PREDICTOR_DEVIATION={"discrete": 0.01}, PREDICTOR_WARMUP=0
    ),
    "the warm-up of λ": patch.object(multiplier, "WARMUP_LAMBDA", 1e6),
}


def main(seed: int = 2) -> None:
    FAMILIES["3x3"] = lambda rng: draw_binary(rng) | {"data.joint": draw_joint(rng, (3, 3))}
    print(f"| Without | {' | '.join(PROBLEM_COUNTS)} |")
    for name, ablation in ABLATIONS.items():
        with ablation:  # in this process, since a worker would import the modules unpatched
            regrets = [
                train_family(family, count, seed, {}, workers=1).scaled_regret
                for family, count in PROBLEM_COUNTS.items()
            ]
        cells = (f"{regret.median():.4f}, {regret.max():.4f}" for regret in regrets)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
