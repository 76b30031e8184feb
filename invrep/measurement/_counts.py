"""The bias-corrected point of a discrete representation, from a [Z, Y, A] table."""

import numpy as np
from numpy.typing import ArrayLike

from invrep.errors import InputError
from invrep.measurement._estimate import Estimate
from invrep.measurement._intervals import PSEUDO_COUNT, widen_for_rare_values
from invrep.measurement._symbols import build_contingency_table, factorize_rows
from invrep.measurement._table_statistics import (
    InformationStatistic,
    TableStatistic,
    VarianceStatistic,
    WeightedTable,
    build_weighted_table,
    divide_or_zero,
)


def estimate_from_counts(
    counts: ArrayLike,
    joint: ArrayLike | None = None,
    *,
    conditional: bool = False,
    target_values: ArrayLike | None = None,
    attribute_values: ArrayLike | None = None,
) -> Estimate:
    """Estimate utility and leakage from a contingency table.

    The estimate is the plug-in value less its bias within each (Y, A) cell. So if Z is a function
    of (Y, A), the estimate is the exact point of the labels' table.

    Args:
        counts: [Z, Y, A], the number of samples of each combination.
        joint: [Y, A], the true p(y, a) of a stratified sample, which then weights each cell. By
            default the samples are independent draws.
        conditional: Whether leakage is measured given Y.
        target_values: [Y], the numbers on the Y axis, which make Y continuous.
        attribute_values: [A], the numbers on the A axis, which make A continuous.

    Returns:
        The counted point: bits for a discrete label, and explained variance for a continuous one.

    Raises:
        InputError: `counts` is not a table of counts, `joint` has a different support, values do
            not match their axis, or `conditional` is combined with a continuous Y.

    >>> counts = [[[400, 100], [0, 0]], [[0, 0], [100, 400]]]  # Z = Y
    >>> [round(x, 4) for x in estimate_from_counts(counts)]
    [1.0, 0.2781]
    >>> [round(x, 4) for x in estimate_from_counts(counts, conditional=True)]
    [1.0, 0.0]
    """
    if conditional and target_values is not None:
        raise InputError("conditional=True needs a discrete target Y, but target_values is given")
    counts, weights = _validate_counts(counts, joint)
    statistics = (
        _build_statistic("target_values", target_values, counts.shape, 1, False),
        _build_statistic("attribute_values", attribute_values, counts.shape, 2, conditional),
    )
    return _estimate_statistics(
        statistics, counts, counts, counts.sum(0), weights, stratified=joint is not None
    )


def estimate_from_classes(
    symbols: np.ndarray,
    y: np.ndarray,
    a: np.ndarray,
    groups: np.ndarray,
    conditional: bool,
    joint: np.ndarray | None = None,
) -> Estimate:
    """Estimate utility and leakage in bits from rows, which may include copies of records.

    Each row keeps its weight. Bias and variance are those of Kish's effective sample size,
    (Σ c)² / Σ c² for records of c rows.

    Args:
        symbols: [rows], the index of each row's value of Z.
        y: [rows], class indices, constant within a group.
        a: [rows], likewise.
        groups: [rows], the index of each row's record.
        conditional: Whether leakage is measured given Y.
        joint: [Y, A], the true p(y, a). It is used if the rows are independent.

    Returns:
        The counted point.
    """
    if groups.max() + 1 == len(groups):
        shape = (y.max() + 1, a.max() + 1) if joint is None else joint.shape
        counts = build_contingency_table((symbols, y, a), (symbols.max() + 1, *shape))
        # A cell that was never drawn cannot be given its true weight.
        is_complete = joint is not None and np.array_equal(counts.any(0), joint > 0)
        return estimate_from_counts(counts, joint if is_complete else None, conditional=conditional)
    counts = build_contingency_table((symbols, y, a)).astype(float)
    # A randomized encoder may give the copies of a record different symbols.
    copies = factorize_rows(np.column_stack([groups, symbols]))
    squares = build_contingency_table((symbols, y, a), weights=np.bincount(copies)[copies])
    cell_squares = build_contingency_table((y, a), weights=np.bincount(groups)[groups])
    return _estimate_statistics(
        (InformationStatistic(1, False), InformationStatistic(2, conditional)),
        counts,
        divide_or_zero(counts**2, squares),
        divide_or_zero(counts.sum(0) ** 2, cell_squares),
        counts.sum(0) / len(symbols),
        stratified=False,
    )


def _build_statistic(
    name: str, values: ArrayLike | None, shape: tuple[int, ...], axis: int, conditional: bool
) -> TableStatistic:
    if values is None:
        return InformationStatistic(axis, conditional)
    numbers = np.asarray(values, dtype=float)
    if numbers.shape != (shape[axis],) or not np.isfinite(numbers).all():
        raise InputError(f"{name} must be {shape[axis]} finite numbers, one for each index")
    return VarianceStatistic(axis, conditional, numbers)


def _estimate_statistics(
    statistics: tuple[TableStatistic, TableStatistic],
    counts: np.ndarray,
    record_counts: np.ndarray,
    cell_sizes: np.ndarray,
    weights: np.ndarray,
    stratified: bool,
) -> Estimate:
    """Estimate the point from the rows' `counts` [Z, Y, A] and the cells' `weights` [Y, A].

    `record_counts` [Z, Y, A] and `cell_sizes` [Y, A] count independent records, not rows.
    """
    channel = divide_or_zero(counts, counts.sum(0))
    table, masses = build_weighted_table(channel * cell_sizes, weights), channel * weights
    point = np.array([(masses * s.compute_scores(masses)).sum() for s in statistics])
    bias, bias_error = np.array([s.estimate_bias(record_counts, weights) for s in statistics]).T

    pseudo_counts = PSEUDO_COUNT * (weights > 0) / (len(counts) * np.count_nonzero(weights))
    smoothed_table = build_weighted_table(channel * cell_sizes + pseudo_counts, weights)
    errors = _compute_covariance(statistics, smoothed_table, stratified)
    # Singletons cause both the sampling error and the bias, so their errors add linearly.
    errors += np.diag(2 * np.sqrt(np.diag(errors)) * bias_error + bias_error**2)
    errors += np.diag([s.compute_second_order_error(table) ** 2 for s in statistics])
    if not stratified:
        label_table_bias = [s.compute_label_table_bias(table) for s in statistics]
        errors += np.outer(label_table_bias, label_table_bias)
        errors = widen_for_rare_values(errors, [s.compute_max_influence(table) for s in statistics])
    units = np.array([s.unit for s in statistics])
    return Estimate.from_errors(
        (point - bias) * units, errors * np.outer(units, units), "counted", round(counts.sum())
    )


def _validate_counts(counts: ArrayLike, joint: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the counts of the symbols that occur, and each (Y, A) cell's weight."""
    table = np.asarray(counts, dtype=float)
    is_count = np.isfinite(table) & (table >= 0) & (table == np.round(table))
    if table.ndim != 3 or not is_count.all() or not table.any():
        raise InputError("counts must be a [Z, Y, A] table of integers ≥ 0, not all of them 0")
    cell_counts = table.sum(0)
    weights = cell_counts if joint is None else np.asarray(joint, dtype=float)
    if weights.shape != cell_counts.shape or not np.array_equal(
        np.sign(weights), np.sign(cell_counts)
    ):
        raise InputError("joint must be a [Y, A] table, positive in exactly the cells with samples")
    return table[table.any((1, 2))], weights / weights.sum()


def _compute_covariance(
    statistics: tuple[TableStatistic, TableStatistic], table: WeightedTable, stratified: bool
) -> np.ndarray:
    """Compute the delta method's covariance, Σ weight²·(i − ī)(i − ī)ᵀ over the samples.

    The scores i are themselves estimates. Their noise adds twice the variance of the second-order
    term, which is all that remains at zero leakage and at an optimum.
    """
    q, channel, _, row_weight = table
    scores = np.stack([statistic.compute_scores(q) for statistic in statistics])
    if stratified:
        scores -= (channel * scores).sum(1, keepdims=True)
    else:
        scores -= (q * scores).sum((1, 2, 3), keepdims=True)
    return (scores * q * row_weight).reshape(2, -1) @ scores.reshape(2, -1).T
