"""Accuracy, fairness gaps and an attacker's scores, from predictions of the labels."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from invrep.errors import InputError
from invrep.measurement._symbols import build_contingency_table, factorize_column
from invrep.measurement._table_statistics import InformationStatistic, divide_or_zero
from invrep.variables import DataSchema, DiscreteVariable

QUANTILE_COUNT = 4
FOLD_COUNT = 5


@dataclass(frozen=True)
class Metrics:
    """The scores of a classifier Ŷ(Z) and of an attacker that predicts A from Z alone.

    Each predicts the most probable class. A metric that needs a discrete label is None if that
    label is continuous.

    Attributes:
        accuracy: P(Ŷ = Y).
        demographic_parity_gap: The largest |P(Ŷ=c | a) − P(Ŷ=c | a′)|.
        equalized_odds_gap: The largest |P(Ŷ=c | y, a) − P(Ŷ=c | y, a′)|.
        attacker_accuracy: P(Â = A).
        attacker_auc: The area under the attacker's ROC curve, averaged one class against the rest.
        quantile_leakage: For a continuous A, the leakage in bits of its quartile. Explained
            variance misses leakage through the spread, and this does not.
    """

    accuracy: float | None = None
    demographic_parity_gap: float | None = None
    equalized_odds_gap: float | None = None
    attacker_accuracy: float | None = None
    attacker_auc: float | None = None
    quantile_leakage: float | None = None

    def to_dict(self) -> dict[str, float | None]:
        """Return each metric by name."""
        return asdict(self)


class PredictedSamples(NamedTuple):
    """Weighted samples, each with predictions from models that were not fitted on it."""

    y: np.ndarray  # [samples]: the class, or 0 for a continuous label
    a: np.ndarray  # [samples]
    target_posteriors: np.ndarray | None  # [samples, Y], or None for a continuous label
    attribute_posteriors: np.ndarray | None  # [samples, A]
    weights: np.ndarray  # [samples]
    folds: np.ndarray  # [samples]: the index of the models that made the predictions


def compute_table_metrics(
    masses: ArrayLike, schema: DataSchema, *, fit_masses: ArrayLike | None = None
) -> Metrics:
    """Compute the metrics of a discrete representation from its joint distribution with the labels.

    Args:
        masses: [Z, Y, A], probabilities or weighted counts. The axis of a continuous A holds its
            `compute_quantile_bins`, or has length 1 if they are unknown.
        schema: The labels' types, and whether `quantile_leakage` is conditional.
        fit_masses: [Z, Y, A], the table that the classifiers are fitted on. The default, `masses`,
            gives the Bayes classifiers. If `masses` is a sample, pass an independent one.

    Returns:
        The metrics.

    Raises:
        InputError: A table is not nonnegative with three axes, or the tables differ in shape.

    >>> schema = DataSchema(1, DiscreteVariable(2), DiscreteVariable(2))
    >>> metrics = compute_table_metrics([[[4, 1], [0, 0]], [[0, 0], [1, 4]]], schema)  # Z = Y
    >>> metrics.accuracy, round(metrics.demographic_parity_gap, 6), round(metrics.attacker_auc, 6)
    (1.0, 0.6, 0.8)
    """
    table = _normalize_table(masses, "masses")
    fit_table = table if fit_masses is None else _normalize_table(fit_masses, "fit_masses")
    if fit_table.shape != table.shape:
        raise InputError(f"fit_masses has shape {fit_table.shape}, but masses has {table.shape}")
    z, y, a = np.nonzero(table)
    has_target, has_attribute = find_discrete_labels(schema)
    samples = PredictedSamples(
        y,
        a,
        _compute_posteriors(fit_table.sum(2))[z] if has_target else None,
        _compute_posteriors(fit_table.sum(1))[z] if has_attribute else None,
        table[z, y, a],
        np.zeros_like(z),
    )
    if has_attribute or table.shape[2] == 1:
        return score_predictions(samples)
    statistic = InformationStatistic(axis=2, conditional=schema.conditional)
    bits = statistic.unit * (table * statistic.compute_scores(table)).sum()
    return score_predictions(samples, max(float(bits), 0.0))


def compute_quantile_bins(values: np.ndarray) -> np.ndarray:
    """Return the quartile [rows], from 0, of each of `values` [rows]. Ties share a quartile."""
    _, indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    mid_ranks = (counts.cumsum() - counts / 2) / len(values)
    return (QUANTILE_COUNT * mid_ranks).astype(np.int64)[indices]


def find_discrete_labels(schema: DataSchema) -> tuple[bool, ...]:
    """Return whether Y, and whether A, has classes for a classifier to predict."""
    return tuple(isinstance(variable, DiscreteVariable) for variable in schema.variables)


def predict_from_counts(
    symbols: np.ndarray, y: np.ndarray, a: np.ndarray, folds: np.ndarray, schema: DataSchema
) -> PredictedSamples:
    """Predict each fold's labels by their frequencies, given the symbol, in the other folds.

    Args:
        symbols: [rows], the index of each row's value of Z.
        y: [rows], the target.
        a: [rows], the attribute.
        folds: [rows], each row's fold.
        schema: The labels' types.

    Returns:
        One weighted sample for each distinct combination of fold, symbol and classes.
    """
    columns = [folds, symbols, schema.target.get_strata(y), schema.attribute.get_strata(a)]
    shape = [int(column.max()) + 1 for column in columns]
    cells, weights = np.unique(np.ravel_multi_index(columns, shape), return_counts=True)
    folds, symbols, y, a = np.unravel_index(cells, shape)

    def predict_label(label: np.ndarray) -> np.ndarray:
        posteriors = np.empty((len(label), label.max() + 1))
        for fold in np.unique(folds):
            counts = build_contingency_table((symbols, label), weights=weights * (folds != fold))
            posteriors[folds == fold] = _compute_posteriors(counts)[symbols[folds == fold]]
        return posteriors

    target_posteriors, attribute_posteriors = (
        predict_label(label) if is_discrete else None
        for label, is_discrete in zip((y, a), find_discrete_labels(schema), strict=True)
    )
    return PredictedSamples(y, a, target_posteriors, attribute_posteriors, weights, folds)


def score_predictions(samples: PredictedSamples, quantile_leakage: float | None = None) -> Metrics:
    """Compute the metrics that the posteriors in `samples` allow, and add `quantile_leakage`."""
    y, a, target_posteriors, attribute_posteriors, weights, _ = samples
    metrics = {"quantile_leakage": quantile_leakage}
    if attribute_posteriors is not None:
        is_correct = attribute_posteriors.argmax(1) == a
        metrics["attacker_accuracy"] = float(np.average(is_correct, weights=weights))
        metrics["attacker_auc"] = _compute_mean_auc(attribute_posteriors, samples)
    if target_posteriors is not None:
        predicted = target_posteriors.argmax(1)
        metrics["accuracy"] = float(np.average(predicted == y, weights=weights))
        if attribute_posteriors is not None:
            table = build_contingency_table((y, a, predicted), weights=weights)
            metrics["demographic_parity_gap"] = _compute_rate_gap(table.sum(0))
            metrics["equalized_odds_gap"] = max(_compute_rate_gap(t) for t in table if t.any())
    return Metrics(**metrics)


def _normalize_table(masses: ArrayLike, name: str) -> np.ndarray:
    table = np.asarray(masses, dtype=float)
    if table.ndim != 3 or not (np.isfinite(table) & (table >= 0)).all() or not table.any():
        raise InputError(f"{name} must be a [Z, Y, A] table of numbers ≥ 0, not all of them 0")
    return table / table.sum()


def _compute_posteriors(counts: np.ndarray) -> np.ndarray:
    """Compute p(l | z) from `counts` [Z, L]. A symbol that never occurs is given p(l)."""
    counts = np.where(counts.any(1, keepdims=True), counts, counts.sum(0))
    return divide_or_zero(counts, counts.sum(1, keepdims=True))


def _compute_rate_gap(table: np.ndarray) -> float:
    """Compute the largest range of P(Ŷ=c | a) over the classes a that occur in `table` [A, Ŷ]."""
    table = table[table.any(1)]
    return float(np.ptp(table / table.sum(1, keepdims=True), axis=0).max())


def _compute_mean_auc(posteriors: np.ndarray, samples: PredictedSamples) -> float | None:
    """Compute the one-against-the-rest AUC, or None if no fold has two classes of A.

    Only samples of one fold are compared. A fold's class frequencies are negatively correlated
    with those that its model was fitted on, so pooling the folds would bias the AUC downwards.
    """
    concordant, total = np.zeros((2, posteriors.shape[1]))
    for fold in np.unique(samples.folds):
        is_member = samples.folds == fold
        a, weights = samples.a[is_member], samples.weights[is_member]
        for index, scores in enumerate(posteriors[is_member].T):
            ranks = factorize_column(scores)
            positives = np.bincount(ranks, weights * (a == index))
            negatives = np.bincount(ranks, weights * (a != index))
            concordant[index] += positives @ (negatives.cumsum() - negatives / 2)
            total[index] += positives.sum() * negatives.sum()
    return float(np.mean(concordant[total > 0] / total[total > 0])) if total.any() else None
