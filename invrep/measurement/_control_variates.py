"""The mean gain of probes, with control variates for the sampling of the labels."""

import numpy as np

from invrep.measurement._counting import subtract_class_means
from invrep.measurement._estimate import Estimate
from invrep.measurement._probe_scores import build_score
from invrep.variables import DataSchema


def compute_controls(
    y: np.ndarray, a: np.ndarray, schema: DataSchema, truth: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Compute functions [rows, controls] of the labels, and their means if `truth` gives them."""
    match schema.target.kind, schema.attribute.kind:
        case "discrete", "discrete":
            return _compute_surprisal_controls(y, a, truth)
        case "continuous", "continuous":
            return _compute_moment_controls(y, a, truth)
    if schema.conditional:
        a = subtract_class_means(a, y)
    scores = build_score(schema.target, y), build_score(schema.attribute, a)
    perfect_gains = [score.compute_gains(score.values, np.arange(len(y))) for score in scores]
    return np.column_stack(perfect_gains), None


def _compute_surprisal_controls(
    y: np.ndarray, a: np.ndarray, joint: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Compute −log p(y), −log p(a) and −log p(y, a) by row, and their means under `joint`."""
    table = np.zeros((y.max() + 1, a.max() + 1)) if joint is None else joint.copy()
    if joint is None:
        np.add.at(table, (y, a), 1)
    table /= table.sum()
    marginals = np.broadcast_arrays(table.sum(1, keepdims=True), table.sum(0, keepdims=True), table)
    surprisals = -np.log(np.where(table > 0, marginals, 1.0))
    return surprisals[:, y, a].T, None if joint is None else (table * surprisals).sum((1, 2))


def _compute_moment_controls(
    y: np.ndarray, a: np.ndarray, covariance: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Compute standardized y², a² and y·a by row, and their means under `covariance`."""
    labels = np.column_stack([y, a])
    scales = np.where(labels.std(0) > 0, labels.std(0), 1.0)
    labels = (labels - labels.mean(0)) / scales
    left, right = [0, 1, 0], [0, 1, 1]
    control_means = (
        None if covariance is None else (covariance / np.outer(scales, scales))[left, right]
    )
    return labels[:, left] * labels[:, right], control_means


def estimate_mean_gain(
    gains: np.ndarray, groups: np.ndarray, controls: np.ndarray, control_means: np.ndarray | None
) -> Estimate:
    """Estimate the mean test gain, with control variates that depend only on the labels.

    Much of the variance of a mean gain comes from the sampling of the labels. Regressing on the
    `controls` adjusts the estimate to `control_means` or, if that is None, to their means over all
    rows, which are those of the sample's region.
    """
    is_scored = ~np.isnan(gains[:, 0])
    gain, control = gains[is_scored], controls[is_scored]
    centred = control - control.mean(0)
    # The ridge penalty suppresses a control that is constant up to noise, as −log p(y) is
    # for balanced classes.
    slopes = np.linalg.solve(centred.T @ centred + np.eye(control.shape[1]), centred.T @ gain)
    centre = controls.mean(0) if control_means is None else control_means
    point = gain.mean(0) - (control.mean(0) - centre) @ slopes
    errors = _compute_covariance_of_mean(gain - control @ slopes, groups[is_scored])
    if control_means is None:
        errors += _compute_covariance_of_mean(controls @ slopes, groups)
    return Estimate.from_errors(point, errors, "probed", len(gain))


def _compute_covariance_of_mean(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Compute the cluster-robust covariance of the mean of `values`, clustered by `groups`."""
    sums = np.array([np.bincount(groups, column) for column in (values - values.mean(0)).T])
    return sums @ sums.T / len(values) ** 2
