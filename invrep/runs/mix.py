"""Mixtures of finished runs, which meet a budget without training (Lemmas 4.1 and 5.1)."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from invrep import ownership
from invrep.config import BaseConfig, NonNegative, Seed
from invrep.data import Task
from invrep.encoders import MixtureEncoder
from invrep.errors import InputError
from invrep.figures import write_report
from invrep.records import RESULT, MethodRecord
from invrep.runs import storage
from invrep.runs.evaluation import evaluate_encoder
from invrep.runs.fingerprints import hash_json, hash_package_source
from invrep.runs.points import measure_encoder
from invrep.runs.recording import build_record
from invrep.runs.run import Run, load_run
from invrep.runs.specification import RunDescription
from invrep.runs.worker import limit_threads
from invrep.tradeoff import Budget, solve_mixture_weights
from invrep.training.job import FitResult

METHOD_NAME = "mixed runs"


class _MixSettings(BaseConfig):
    budget: NonNegative
    seed: Seed


@limit_threads()
def mix(runs: Iterable[Run | str | Path], budget: float, out: str | Path, seed: int = 0) -> Run:
    """Store the revealed mixture of `runs` that has the most utility within `budget`.

    The weights are chosen on validation samples, for the upper end of each run's leakage interval.
    The mixture is then evaluated on test samples like any other run.

    Args:
        runs: Two or more runs of one problem, or their directories.
        budget: The maximum leakage, in the problem's unit of leakage.
        out: The mixture's run directory.
        seed: The seed of the measurements.

    Returns:
        The mixture. Its `regret.infeasible` is true if it exceeds the budget.

    Raises:
        InputError: An argument is invalid, a run has no encoder, or an output would replace an
            input or a user's file.
    """
    settings = _MixSettings.from_settings({"budget": budget, "seed": seed})
    runs = [run if isinstance(run, Run) else load_run(run) for run in runs]
    if len(runs) < 2 or len({run.record.problem.id for run in runs}) > 1:
        raise InputError("runs must be two or more, all of one problem")
    first_record, task, run_directory = runs[0].record, runs[0].task, Path(out).expanduser()
    run_id = hash_json(
        sorted(run.record.id for run in runs), settings.model_dump(), hash_package_source()
    )
    if record := storage.load_completed_record(run_directory, run_id):
        return Run(run_directory, record)
    inputs = [run.folder / RESULT for run in runs] + ownership.list_data_paths(first_record.config)
    storage.check_run_directory(run_directory, run_id, inputs)
    ownership.check_report_outputs(run_directory, inputs, table=False)

    tradeoff = Budget(settings.budget)
    components, weights = _select_components(runs, task, tradeoff, seed)
    encoder = MixtureEncoder(
        dim=task.data_schema.feature_count,
        weights=torch.tensor(weights, dtype=torch.float64),
        parts=[run.encoder for run in components],
    )
    config = {
        "lambda": None,
        **settings.model_dump(),
        "conditional": task.conditional,
        "data": first_record.config["data"],
        "encoder": {"name": METHOD_NAME, "runs": [run.record.id for run in components]},
    }
    result = FitResult(encoder)
    record = build_record(
        RunDescription(run_id, config, task, first_record.problem.id, tradeoff, seed),
        MethodRecord(
            name=METHOD_NAME, adversarial=False, uses_tradeoff=True, weights=weights, reveal=True
        ),
        result,
        evaluate_encoder(encoder, task, tradeoff, seed),
    )
    storage.move_other_run(run_directory, run_id)
    storage.store_run(run_directory, record, result, task)
    write_report(run_directory, {run_directory: record}, table=False)
    return Run(run_directory, record)


def _select_components(
    runs: Sequence[Run], task: Task, tradeoff: Budget, seed: int
) -> tuple[list[Run], list[float]]:
    """Return the one or two runs of the best mixture, and their weights."""
    points = [
        measure_encoder(run.encoder, task, seed, tradeoff.sample_size_factor, "validation")
        for run in runs
    ]
    bounds = np.array([(point.utility, point.leakage_interval[1]) for point in points])
    weights = solve_mixture_weights(bounds, tradeoff.budget)
    return [runs[index] for index in np.flatnonzero(weights).tolist()], weights[
        weights > 0
    ].tolist()
