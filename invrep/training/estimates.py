"""Utility and leakage of a channel on out-of-sample rows, with leakage's sampling error.

Near independence, leakage is the squared norm of a vector of whitened covariances between Z and A.
Its sampling error is then a weighted sum of χ² variables, whose weights follow from the channel.
All values are in bits or, for a continuous label, fractions of its variance.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtri, ndtri

from invrep.sampling import Samples
from invrep.training.channels import LabelSums
from invrep.variables import TINY, DataSchema


class ChannelEstimate(NamedTuple):
    """A channel's sample utility and leakage, and the moments of the error in leakage.

    Attributes:
        noise_mean: the expected squared norm of the error vector.
        noise_variance: its variance along one direction (Satterthwaite's scale).
    """

    utility: float
    leakage: float
    noise_mean: float
    noise_variance: float

    def compute_upper_bound(self, confidence: float) -> float:
        """Return L + σ²·χ²(ν) + 2z·σ·√L, at the `confidence` quantiles of χ² and the normal.

        The channel was fitted to make L small, so the noise is added to L, never subtracted.
        """
        if self.noise_variance <= 0:
            return self.leakage
        noise = self.noise_variance * chdtri(self.noise_mean / self.noise_variance, 1 - confidence)
        cross_term = 2 * ndtri(confidence) * math.sqrt(self.leakage * self.noise_variance)
        return float(self.leakage + noise + cross_term)


@dataclass(frozen=True)
class LabelStatistics(LabelSums):
    """`LabelSums` of a data set's rows, with what determines the sampling error of leakage.

    Attributes:
        error_weights: [input, condition]: each input's term in the variance of the error vector.
    """

    error_weights: np.ndarray

    @classmethod
    def from_rows(
        cls,
        schema: DataSchema,
        targets: np.ndarray,
        attributes: np.ndarray,
        conditions: np.ndarray,
        groups: np.ndarray,
    ) -> Self:
        """Build one input for each of n rows.

        Args:
            schema: The labels' types.
            targets: The targets of Y [n, columns], or estimates of their mean.
            attributes: The targets of A [n, columns].
            conditions: The index [n] within which leakage is measured.
            groups: Each row's group [n], numbered from 0. A group counts as one sample.
        """
        row_count, indicators = len(groups), np.eye(schema.condition_count)[conditions]
        blocks = indicators[:, :, None] * np.column_stack([np.ones(row_count), attributes])[:, None]
        sums = np.column_stack([np.ones(row_count), targets, blocks.reshape(row_count, -1)])
        prior = LabelSums(schema, sums).priors[1][conditions]
        squares = ((attributes - prior) ** 2 * schema.attribute.compute_curvature(prior)).sum(1)
        weights = squares * np.bincount(groups)[groups] / row_count**2
        return cls(schema, sums / row_count, indicators * weights[:, None])

    def aggregate_inputs(self, indices: np.ndarray, size: int) -> Self:
        """Return the statistics of `size` inputs, where `indices` [input] gives the new input."""
        sums, weights = (_sum_rows(t, indices, size) for t in (self.sums, self.error_weights))
        return replace(self, sums=sums, error_weights=weights)

    def estimate_channel(self, channel: np.ndarray) -> ChannelEstimate:
        """Return the estimate for q(z|input), given as [input, symbol]."""
        sums = channel.T @ self.sums
        utility, leakage = self.compute_terms(sums).sum(0).clip(0)
        masses, trace, square_sum = self.split_labels(sums)[1][..., 0].T, 0.0, 0.0
        for mass, weights, prior in zip(masses, self.error_weights.T, self.priors[1], strict=True):
            used = mass > 1e-12
            whitened = (channel[:, used] - mass[used] / (mass.sum() + TINY)) / np.sqrt(mass[used])
            covariance = whitened.T @ (whitened * weights[:, None])
            trace += covariance.trace()
            square_sum += (covariance**2).sum() / max(np.count_nonzero(prior) - 1, 1)
        return ChannelEstimate(utility, leakage, trace, square_sum / trace if trace > 1e-15 else 0)


def encode_label_matrices(rows: Samples, schema: DataSchema) -> tuple[np.ndarray, np.ndarray]:
    """Return the targets [n, columns] of Y and of A: one-hot, or one standardized column."""
    y, a = rows.y.numpy(), rows.a.numpy()
    return schema.target.encode_targets(y), schema.attribute.encode_targets(a)


def smooth_targets(targets: np.ndarray, scores: np.ndarray, state: np.ndarray) -> np.ndarray:
    """Return an empirical-Bayes estimate [n, columns] of the mean target in each row's state.

    The states' sample means are shrunk towards a linear calibration of their mean `scores`, so that
    a channel does not trade leakage for utility that is only sampling noise.
    """
    index = np.unique(state, return_inverse=True)[1]
    counts = np.bincount(index)[:, None]
    observed, predicted = (
        _sum_rows(values - values.mean(0), index, len(counts)) / counts
        for values in (targets, scores)
    )
    slope = (counts * observed * predicted).sum() / ((counts * predicted**2).sum() + 1e-12)
    prior = max(slope, 0) * predicted
    within = ((targets - targets.mean(0) - observed[index]) ** 2).sum()
    within /= max(len(index) - len(counts), 1)
    degrees = len(counts) - 1  # the residual must exceed its null mean by one standard deviation
    excess = (counts * (observed - prior) ** 2).sum() - within * (degrees + (2 * degrees) ** 0.5)
    between = max(excess, 0) / len(index)
    reliability = (between * counts + 1e-12) / (between * counts + within + 1e-12)
    return (targets.mean(0) + prior + reliability * (observed - prior))[index]


def _sum_rows(values: np.ndarray, indices: np.ndarray, size: int) -> np.ndarray:
    return np.column_stack([np.bincount(indices, column, size) for column in values.T])
