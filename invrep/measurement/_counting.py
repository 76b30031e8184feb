"""The bias-corrected point of a discrete representation, from rows with labels of any type."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from invrep.measurement._counts import estimate_from_classes
from invrep.measurement._estimate import Estimate
from invrep.measurement._intervals import PSEUDO_COUNT, SECOND_ORDER_FACTOR, widen_for_rare_values
from invrep.measurement._symbols import build_contingency_table, count_records, factorize_rows
from invrep.measurement._table_statistics import InformationStatistic
from invrep.variables import DataSchema, Variable

MAX_TABLE_SIZE = 5_000_000  # cells of the [Z, Y, A] table


class CoordinateEstimate(NamedTuple):
    """An estimate of utility or of leakage."""

    value: float
    mean_squared_error: float
    record_errors: np.ndarray  # [records]: the first-order terms of the error


@dataclass(frozen=True, eq=False)
class LabelCounter(ABC):
    """What a discrete Z reveals about one label. Each attribute is a [rows] array.

    Attributes:
        symbols: The index of each row's value of Z.
        label: The label L.
        conditions: The class that is given: that of Y for conditional leakage, and otherwise 0.
        groups: The index of each row's record.
    """

    symbols: np.ndarray
    label: np.ndarray
    conditions: np.ndarray
    groups: np.ndarray

    @cached_property
    def keys(self) -> np.ndarray:
        """[rows]: the index of each row's pair of symbol and condition."""
        if not self.conditions.any():
            return self.symbols
        return factorize_rows(np.column_stack([self.symbols, self.conditions]))

    def is_countable(self) -> bool:
        """Test whether few records are singletons.

        By the Good–Turing estimate, the fraction of singletons is the mass that was never observed.
        """
        record_count = self.groups.max() + 1
        singleton_count = np.count_nonzero(count_records(self._get_cells(), self.groups) == 1)
        return bool(singleton_count <= max(0.01 * record_count, np.sqrt(record_count)))

    @abstractmethod
    def estimate(self) -> CoordinateEstimate:
        """Estimate the coordinate, in bits or in the label's squared units."""

    @abstractmethod
    def compute_total(self) -> float:
        """Compute the sample's entropy or variance of the label, given the condition."""

    @abstractmethod
    def _get_cells(self) -> np.ndarray:
        """Return the index [rows] of the cell whose statistics each row contributes to."""

    def _sum_record_errors(self, scores: np.ndarray) -> np.ndarray:
        return np.bincount(self.groups, scores - scores.mean()) / len(scores)


class InformationCounter(LabelCounter):
    """I(L;Z), or I(A;Z|Y), for a discrete label."""

    def is_countable(self) -> bool:
        # The jackknife deletes a record from one class, so it must not span several.
        is_grouped = self.groups.max() + 1 < len(self.groups)
        if is_grouped and count_records(self.groups, self.label).max() > 1:
            return False
        return super().is_countable()

    def estimate(self) -> CoordinateEstimate:
        cells = self.symbols, self.conditions, self.label
        point = estimate_from_classes(*cells, self.groups, conditional=True)
        statistic = InformationStatistic(axis=2, conditional=True)
        scores = statistic.compute_scores(build_contingency_table(cells) / len(self.label))
        record_errors = self._sum_record_errors(statistic.unit * scores[cells])
        mean_squared_error = max(point.errors[1], record_errors @ record_errors)
        return CoordinateEstimate(point.leakage, mean_squared_error, record_errors)

    def compute_total(self) -> float:
        counts = build_contingency_table((self.conditions, self.label))
        ratios = counts.sum(1)[self.conditions] / counts[self.conditions, self.label]
        return float(np.log2(ratios).mean())

    def _get_cells(self) -> np.ndarray:
        return self.label * (self.keys.max() + 1) + self.keys


class VarianceCounter(LabelCounter):
    """Var E[L|Z], or E Var(E[A|Z,Y] | Y), for a continuous label.

    It is Σ p(z)·(m(z) − m)², less the part Σ p(z)·(1 − p(z))·Var m(z) that is noise in the means
    m(z). Variances are cluster-robust: the residuals of a record are summed before squaring.
    """

    def is_countable(self) -> bool:
        # If the label is constant, nothing bounds a rare value that was never drawn.
        return bool(np.ptp(self.label)) and super().is_countable()

    def estimate(self) -> CoordinateEstimate:
        keys, groups, row_count = self.keys, self.groups, len(self.keys)
        sizes, record_weight = np.bincount(keys), np.bincount(groups)[groups].mean() / row_count
        masses, copies = sizes / row_count, factorize_rows(np.column_stack([groups, keys]))
        # p(z), or p(z | y).
        fractions = np.bincount(keys, 1 / np.bincount(self.conditions)[self.conditions])
        # The ordered pairs of a symbol's rows that come from different records.
        pair_counts = sizes**2 - np.bincount(keys, np.bincount(copies)[copies])
        label = subtract_class_means(self.label, self.conditions)
        means = np.bincount(keys, label) / sizes
        residuals = label - means[keys]
        squares = np.bincount(keys, residuals * np.bincount(copies, residuals)[copies])
        noise = squares / np.where(pair_counts > 0, pair_counts, np.inf)
        singleton_bias = (masses * means**2)[pair_counts == 0].sum()
        value = masses @ (means**2 - (1 - fractions) * noise) - singleton_bias

        scores = means[keys] * (2 * label - means[keys])
        record_errors = self._sum_record_errors(scores)
        # The variance of a label with a rare value or a heavy tail is itself often too low.
        variance = label.var() + PSEUDO_COUNT * record_weight * np.square(label).max()
        second_order_error = SECOND_ORDER_FACTOR * variance * record_weight
        error = record_errors @ record_errors + singleton_bias**2 + second_order_error**2
        influence = np.abs(scores - scores.mean()).max() * record_weight
        error = widen_for_rare_values(np.array([[error]]), [influence]).item()
        return CoordinateEstimate(value, error, record_errors)

    def compute_total(self) -> float:
        return float(subtract_class_means(self.label, self.conditions).var())

    def _get_cells(self) -> np.ndarray:
        return self.keys


_COUNTER_TYPES = {"discrete": InformationCounter, "continuous": VarianceCounter}


def build_counter(variable: Variable, *columns: np.ndarray) -> LabelCounter:
    """Build the counter for a label of type `variable`, from the attributes of `LabelCounter`."""
    return _COUNTER_TYPES[variable.kind](*columns)


def estimate_by_counting(
    symbols: np.ndarray,
    y: np.ndarray,
    a: np.ndarray,
    groups: np.ndarray,
    schema: DataSchema,
    truth: np.ndarray | None = None,
) -> Estimate | None:
    """Estimate the point of a discrete representation, if the sample supports its counts.

    Args:
        symbols: [rows], the index of each row's value of Z.
        y: [rows], the target.
        a: [rows], the attribute.
        groups: [rows], the index of each row's record.
        schema: The labels' types, and whether leakage is conditional.
        truth: As in `estimate_point`. Only a true p(y, a) is used.

    Returns:
        The counted point, or None if the representation must be probed.
    """
    counters = (
        build_counter(schema.target, symbols, y, np.zeros_like(symbols), groups),
        build_counter(schema.attribute, symbols, a, schema.get_conditions(y), groups),
    )
    if (symbols.max() + 1) * schema.stratum_count > MAX_TABLE_SIZE:
        return None
    if not all(counter.is_countable() for counter in counters):
        return None
    if all(isinstance(counter, InformationCounter) for counter in counters):
        # One table gives both coordinates, and their biases are correlated too.
        return estimate_from_classes(symbols, y, a, groups, schema.conditional, truth)
    values, variances, record_errors = zip(*(c.estimate() for c in counters), strict=True)
    errors = np.inner(record_errors, record_errors)
    np.fill_diagonal(errors, variances)
    return Estimate.from_errors(np.array(values), errors, "counted", len(symbols))


def subtract_class_means(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return `values` [rows] less their mean within each of the `classes` [rows]."""
    centred = values - values.mean()  # so that a large offset causes no rounding error
    return centred - (np.bincount(classes, centred) / np.bincount(classes).clip(1))[classes]
