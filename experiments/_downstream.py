"""Classifiers on a discrete representation, fitted on one sample and scored on another."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

import invrep
from experiments._context import ExperimentContext
from experiments._results import (
    POINT_COLUMNS,
    LineStyle,
    average_seeds,
    load_region,
    zoom_to_frontier,
)
from invrep import figures
from invrep.runs.run import Run

SAMPLE_COUNT = 200_000
Z_AXIS, Y_AXIS, A_AXIS = range(3)  # of a contingency table
SCORE_STYLES: tuple[LineStyle, ...] = (  # two scores, and an optional reference
    {"c": "C1", "marker": "s"},
    {"c": "C2", "marker": "^"},
    {"c": "k", "ls": "-."},
)
ScoreFunction = Callable[[np.ndarray, np.ndarray], dict[str, float]]


def run_application(
    context: ExperimentContext, lambdas: Sequence[float], compute_scores: ScoreFunction, ylabel: str
) -> pd.DataFrame:
    """Train the preset with the experiment's name, and draw its plane beside downstream scores.

    Args:
        context: The experiment.
        lambdas: The values of λ.
        compute_scores: Returns named scores, given the training and test counts [Z, Y, A].
        ylabel: The label of the scores' axis.

    Returns:
        The mean point, regret and scores for each λ.
    """
    runs = context.run_sweep({"exp": context.name, "lambda": lambdas})
    counts = (count_symbols(invrep.load_run(directory)) for directory in runs["folder"])
    scores = pd.DataFrame([compute_scores(training, test) for training, test in counts])
    runs[list(scores)] = scores
    table = average_seeds(runs, ["lambda"], [*POINT_COLUMNS, "regret", *scores])
    with context.create_figure("representation", "classifiers on $Z$", aspect=0.9) as (plane, ax):
        figures.plot(runs, ax=plane)
        zoom_to_frontier(plane, load_region(runs))
        for name, style in zip(scores, SCORE_STYLES, strict=False):
            ax.plot(table[name], mfc="none", mew=0.8, lw=0.8, label=name, **style)
            ax.plot(runs["lambda"], runs[name], ".", c=style["c"], ms=2.6, mew=0)  # each seed
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)
        ax.set_xticks(lambdas, [f"{lam:g}" for lam in lambdas])
        ax.minorticks_off()
        limits = np.array([-0.04, 1.05]) * scores.max(axis=None)
        ax.set(xlabel=r"$\lambda$", ylabel=ylabel, ylim=limits)
    return table


def count_symbols(run: Run) -> np.ndarray:
    """Return the contingency tables [2, Z, Y, A] of training samples and of test samples."""
    task = run.task
    rows = task.sampler.training_samples  # of a data set, whose `sample` gives the test rows
    training = [column.numpy() for column in rows] if rows else task.sample(SAMPLE_COUNT, seed=1)
    samples = training, task.sample(SAMPLE_COUNT, seed=2)
    symbols = [run.encode(x, seed=seed)[:, 0].astype(int) for seed, (x, _, _) in enumerate(samples)]
    class_counts = [variable.output_count for variable in task.data_schema.variables]
    tables = np.zeros((2, max(map(np.max, symbols)) + 1, *class_counts))
    for table, z, (_, y, a) in zip(tables, symbols, samples, strict=True):
        np.add.at(table, (z, y, a), 1)
    return tables


def compute_accuracy(training: np.ndarray, test: np.ndarray, label_axis: int) -> float:
    """Return the test accuracy of predicting each symbol's most frequent training label.

    Ties and unseen symbols get the most frequent label overall. The counts are [Z, Y, A].
    """
    other_axis = Y_AXIS + A_AXIS - label_axis
    training, test = training.sum(other_axis), test.sum(other_axis)
    predictions = (training + training.sum(0) / training.sum()).argmax(1)
    return test[np.arange(len(test)), predictions].sum() / test.sum()


def compute_total_variation(counts: np.ndarray) -> float:
    """Return the total variation between the two groups' distributions, for `counts` [value, A]."""
    return np.ptp(counts / counts.sum(0), axis=1).sum() / 2


def compute_label_accuracies(
    training: np.ndarray, test: np.ndarray, target: str, attribute: str
) -> dict[str, float]:
    """Return the accuracies for Y and A from Z, and for A without Z, under the labels' names."""
    training_labels, test_labels = (c.sum(Z_AXIS, keepdims=True) for c in (training, test))
    return {
        target: compute_accuracy(training, test, Y_AXIS),
        attribute: compute_accuracy(training, test, A_AXIS),
        f"{attribute}, without Z": compute_accuracy(training_labels, test_labels, A_AXIS),
    }
