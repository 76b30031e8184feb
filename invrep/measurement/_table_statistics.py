"""Utility or leakage as a statistic of a [Z, Y, A] table, with the terms of its error."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from invrep.measurement._intervals import SECOND_ORDER_FACTOR


class WeightedTable(NamedTuple):
    """Counts in which each (Y, A) cell has its own weight."""

    masses: np.ndarray  # [Z, Y, A]: the estimate of p(z, y, a)
    channel: np.ndarray  # [Z, Y, A]: the estimate of p(z | y, a)
    cell_counts: np.ndarray  # [Y, A]
    row_weight: np.ndarray  # [Y, A]: the mass of one sample


def build_weighted_table(counts: np.ndarray, weights: np.ndarray) -> WeightedTable:
    """Give each (Y, A) cell of `counts` [Z, Y, A] its probability in `weights` [Y, A]."""
    cell_counts = counts.sum(0)
    channel = divide_or_zero(counts, cell_counts)
    return WeightedTable(
        channel * weights, channel, cell_counts, divide_or_zero(weights, cell_counts)
    )


@dataclass(frozen=True, eq=False)
class TableStatistic(ABC):
    """What Z reveals about one label L. The methods' results are in units of `unit`.

    Attributes:
        axis: The axis of L: 1 for Y, and 2 for A.
        conditional: Whether the other label is given. If not, it is summed out.
    """

    unit: ClassVar[float]  # converts a result to bits, or to the label's squared units
    axis: int
    conditional: bool

    @abstractmethod
    def compute_scores(self, q: np.ndarray) -> np.ndarray:
        """Compute the best predictor's gain in each cell of `q`. Their mean is the statistic."""

    @abstractmethod
    def estimate_bias(self, counts: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        """Estimate the bias of the plug-in value, and the error of that estimate."""

    @abstractmethod
    def compute_second_order_error(self, table: WeightedTable) -> float:
        """Compute the error that remains where the first-order term vanishes."""

    @abstractmethod
    def compute_label_table_bias(self, table: WeightedTable) -> float:
        """Compute the leading bias from estimating p(y, a) on the same samples."""

    @abstractmethod
    def compute_max_influence(self, table: WeightedTable) -> float:
        """Compute the largest change in the statistic from one more record."""

    def _sum_to_pairs(self, q: np.ndarray) -> np.ndarray:
        return q if self.conditional else q.sum(3 - self.axis, keepdims=True)

    def _sum_to_symbols(self, q: np.ndarray) -> np.ndarray:
        return self._sum_to_pairs(q).sum(self.axis, keepdims=True)


class InformationStatistic(TableStatistic):
    """I(L;Z), or I(A;Z|Y), in nats. If conditional, a "symbol" is a pair (z, y)."""

    unit = 1 / np.log(2)

    def compute_scores(self, q: np.ndarray) -> np.ndarray:
        pair, symbol, label = self._compute_marginals(q)
        return np.broadcast_to(_log_or_zero(divide_or_zero(pair, symbol * label)), q.shape)

    def estimate_bias(self, counts: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        table = build_weighted_table(counts, weights)
        q, channel, _, row_weight = table
        pair, symbol, _ = self._compute_marginals(q)
        jackknife = _compute_jackknife_bias(table, pair) - _compute_jackknife_bias(table, symbol)
        # The leading term of the bias. The jackknife departs from it only where counts are too
        # small for either to be accurate.
        leading_bias = (row_weight * (1 - channel) * self._compute_leverages(q)).sum() / 2
        # A singleton symbol predicts its labels perfectly even if Z is independent of them.
        is_singleton = self._sum_to_symbols(counts) == 1
        singleton_bias = (q * self.compute_scores(q) * is_singleton).sum()
        sparse_bias = self._estimate_sparse_bias(counts * ~is_singleton, q)
        error = abs(jackknife - leading_bias) + singleton_bias + sparse_bias
        return jackknife + singleton_bias + sparse_bias, error

    def compute_second_order_error(self, table: WeightedTable) -> float:
        return SECOND_ORDER_FACTOR * table.row_weight.max() / 2

    def compute_label_table_bias(self, table: WeightedTable) -> float:
        q, channel, cell_counts, _ = table
        degrees_of_freedom = self._count_degrees_of_freedom(q)
        chi_square_mean = (channel * self._compute_leverages(q)).sum()
        return (chi_square_mean - degrees_of_freedom) / (2 * cell_counts.sum())

    def compute_max_influence(self, table: WeightedTable) -> float:
        q, _, cell_counts, row_weight = table
        if not self._count_degrees_of_freedom(q):  # a second class may not have been drawn at all
            return np.log(cell_counts.sum()) / cell_counts.sum()
        scores = self.compute_scores(q) * row_weight
        class_sums, class_masses = (self._sum_to_pairs(x).sum(0) for x in (q * scores, q))
        # The lowest score is that of a rare exception to a symbol's usual class. It is doubled,
        # since an exception that was observed is usually much rarer than its observed frequency.
        return max(divide_or_zero(class_sums, class_masses).max(), -2 * scores.min())

    def _estimate_sparse_bias(self, counts: np.ndarray, q: np.ndarray) -> float:
        """Estimate the bias that the jackknife leaves where a class is spread over many symbols.

        A pair (z, l) that is seen once, with expected count μ, leaves about log(1 + 1/μ) − log 2.
        For each class, μ is the Good–Turing estimate 2·f₂/f₁ from the pairs seen once and twice,
        with f₂ + 1 for f₂ as in Chao's bias-corrected estimator.
        """
        pair_counts = self._sum_to_pairs(counts)
        singletons, doubletons = pair_counts == 1, (pair_counts > 1) & (pair_counts <= 2)
        inverse_mean = singletons.sum(0) / (2 * (doubletons.sum(0) + 1))
        biases = np.log((1 + inverse_mean) / 2).clip(0)
        return float((self._sum_to_pairs(q) * singletons * biases).sum())

    def _count_degrees_of_freedom(self, q: np.ndarray) -> int:
        label = self._compute_marginals(q)[2]
        return int(np.count_nonzero(label) - np.count_nonzero(label.sum(self.axis)))

    def _compute_leverages(self, q: np.ndarray) -> np.ndarray:
        pair, symbol, _ = self._compute_marginals(q)
        return divide_or_zero(q, pair) - divide_or_zero(q, symbol)

    def _compute_marginals(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compute p(z, l), p(z) and p(l) or, if conditional, p(z, y, a), p(z, y) and p(a | y)."""
        pair = self._sum_to_pairs(q)
        symbol = pair.sum(self.axis, keepdims=True)
        return pair, symbol, divide_or_zero(pair.sum(0), symbol.sum(0))[None]


@dataclass(frozen=True, eq=False)
class VarianceStatistic(TableStatistic):
    """Var E[L|Z], or E Var(E[A|Z,Y] | Y).

    Attributes:
        values: The label's value at each index of `axis`.
    """

    unit = 1.0
    values: np.ndarray

    def compute_scores(self, q: np.ndarray) -> np.ndarray:
        label, means = self._compute_deviations(q)
        return np.broadcast_to(means * (2 * label - means), q.shape)

    def estimate_bias(self, counts: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
        q, channel, _, row_weight = build_weighted_table(counts, weights)
        leading_bias = (row_weight * (1 - channel) * self._compute_leverages(q)).sum()
        # A symbol that is seen c times has residuals that are too small by a factor (c − 1)/c.
        sizes = self._sum_to_symbols(counts)
        missed = (row_weight * (1 - channel) ** 2 * self._compute_leverages(q)) / (sizes - 1).clip(
            1
        )
        sparse_bias = missed.sum() + (q * self.compute_scores(q) * (sizes == 1)).sum()
        return leading_bias + sparse_bias, sparse_bias

    def compute_second_order_error(self, table: WeightedTable) -> float:
        label, _ = self._compute_deviations(table.masses)
        return SECOND_ORDER_FACTOR * (table.masses * table.row_weight * label**2).sum()

    def compute_label_table_bias(self, table: WeightedTable) -> float:
        q, channel, cell_counts, _ = table
        label, _ = self._compute_deviations(q)
        variances = divide_or_zero(*(self._sum_to_symbols(x).sum(0) for x in (q * label**2, q)))
        return ((channel * self._compute_leverages(q)).sum() - variances.sum()) / cell_counts.sum()

    def compute_max_influence(self, table: WeightedTable) -> float:
        q = table.masses
        scores = self.compute_scores(q)
        return (np.abs(scores - (q * scores).sum()) * table.row_weight)[q > 0].max()

    def _compute_leverages(self, q: np.ndarray) -> np.ndarray:
        label, means = self._compute_deviations(q)
        return divide_or_zero(q, self._sum_to_symbols(q)) * (label - means) ** 2

    def _compute_deviations(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute L and E[L|Z], each less the best prediction without Z."""
        label = np.expand_dims(self.values, (0, 3 - self.axis))
        masses = self._sum_to_symbols(q)
        label = label - divide_or_zero(self._sum_to_symbols(q * label).sum(0), masses.sum(0))
        return label, divide_or_zero(self._sum_to_symbols(q * label), masses)


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide elementwise, giving 0 where `denominator` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _compute_jackknife_bias(table: WeightedTable, marginal: np.ndarray) -> float:
    """Compute the bias of Σ m·log m over a marginal m, deleting one sample of a cell at a time."""
    q, channel, cell_counts, row_weight = table
    remaining_counts = np.maximum(cell_counts - 1, 0)
    # The marginal if the deleted sample had another symbol, and if it had this one.
    mass_if_other = marginal + divide_or_zero(q, remaining_counts)
    mass_if_same = mass_if_other - divide_or_zero(row_weight * cell_counts, remaining_counts)
    other, same, full = (m * _log_or_zero(m) for m in (mass_if_other, mass_if_same, marginal))
    return float((remaining_counts * ((1 - channel) * other + channel * same - full)).sum())


def _log_or_zero(x: np.ndarray) -> np.ndarray:
    return np.log(np.where(x > 0, x, 1.0))
