"""Channels q(z|input) on a finite table: their utility and leakage, merging, and mixing.

All values are in bits or, for a continuous label, fractions of its variance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from invrep.tradeoff import Tradeoff, solve_mixture_weights
from invrep.variables import TINY, DataSchema

MIN_CHANNEL_PROBABILITY = 1e-5  # a smaller one is set to 0
MAX_MERGE_COST = 1e-5  # in utility − λ·leakage
MIN_MERGE_LAMBDA = 1e-3  # so that ties go to the channel that leaks less
LEAKAGE_TOLERANCE = 1e-4  # by which a channel may exceed its leakage target
MIN_MIXING_GAIN = 2e-3  # in utility

type ChannelSolver = Callable[[LabelSums, Tradeoff], np.ndarray]  # gives [input, symbol]


@dataclass(frozen=True)
class LabelSums:
    """Sufficient statistics of the inputs of a channel: states, or single samples.

    Attributes:
        schema: The labels' types.
        sums: [input, k], which is linear in the inputs. A block is a mass, then the mass times a
            label's mean targets. Y has the first block, and A has one for each condition.
    """

    schema: DataSchema
    sums: np.ndarray

    def split_labels(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return Y's block [..., 1 + Y] and A's [..., condition, 1 + A] of `sums` [..., k]."""
        boundary, shape = 1 + self.schema.target.output_count, sums.shape[:-1]
        attribute = sums[..., boundary:].reshape(*shape, self.schema.condition_count, -1)
        return sums[..., :boundary], attribute

    @cached_property
    def priors(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean targets of Y [Y], and of A given each condition [condition, A]."""
        target, attribute = self.split_labels(self.sums.sum(0))
        return target[1:] / target[0], attribute[:, 1:] / (attribute[:, :1] + TINY)

    def compute_terms(self, sums: np.ndarray) -> np.ndarray:
        """Return each symbol's terms [..., 2] of utility and leakage, from its `sums` [..., k]."""
        labels = zip(self.schema.variables, self.split_labels(sums), self.priors, strict=True)
        utility, leakage = (
            variable.compute_information(block[..., :1], block[..., 1:], prior)
            for variable, block, prior in labels
        )
        return np.stack([utility, leakage.sum(-1)], -1)

    def compute_point(self, channel: np.ndarray) -> np.ndarray:
        """Return the utility and leakage [2] of `channel` [input, symbol]."""
        return self.compute_terms(channel.T @ self.sums).sum(0)

    def predict_classes(self) -> np.ndarray:
        """Return each input's most probable class of Y [input], which is 0 if Y is continuous."""
        return self.split_labels(self.sums)[0][:, 1:].argmax(1)

    def sort_symbols(self, channel: np.ndarray) -> np.ndarray:
        """Return `channel` [input, symbol] with its symbols in the order of their mean Y."""
        target = self.split_labels(channel.T @ self.sums)[0]
        means = target[:, 1:] @ np.arange(1, target.shape[1]) / (target[:, 0] + TINY)
        return channel[:, np.argsort(means, kind="stable")]


def sum_labels(
    schema: DataSchema, y: np.ndarray, a: np.ndarray, indices: np.ndarray, size: int
) -> np.ndarray:
    """Return `LabelSums.sums` [size, k] of n samples, each of mass 1/n.

    Args:
        schema: The labels' types.
        y: Class indices or standardized values, [n].
        a: Likewise.
        indices: Each sample's input [n], below `size`.
        size: The number of inputs.
    """
    indices, count = indices.astype(np.intp), schema.condition_count
    pairs = indices * count + schema.get_conditions(y)
    masses = np.bincount(pairs, minlength=size * count)
    attribute = np.column_stack([masses, schema.attribute.sum_targets(a, pairs, size * count)])
    target = masses.reshape(size, -1).sum(1), schema.target.sum_targets(y, indices, size)
    return np.column_stack([*target, attribute.reshape(size, -1)]) / len(indices)


def build_revealed_mixture(channels: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the revealed mixture of `channels` (Lemma 4.1), in which each has its own symbols."""
    return np.hstack([weight * q for weight, q in zip(weights, channels, strict=True) if weight])


def merge_symbols(
    channel: np.ndarray, states: LabelSums, lam: float, max_cost: float = MAX_MERGE_COST
) -> np.ndarray:
    """Merge the symbols that eq. 1 does not distinguish, and sort the others by their mean Y.

    A smaller alphabet is easier to interpret, to derandomize and to measure.

    Args:
        channel: q(z|state), as [state, symbol].
        states: The states' statistics.
        lam: λ for standardized labels.
        max_cost: The loss of utility − λ·leakage below which two symbols are merged.
    """
    channel = np.where(channel < MIN_CHANNEL_PROBABILITY, 0, channel)
    channel /= channel.sum(1, keepdims=True)
    sums, is_used = channel.T @ states.sums, channel.sum(0) > 0
    coefficients = np.array([1, -max(lam, MIN_MERGE_LAMBDA)])
    values = states.compute_terms(sums) @ coefficients
    for symbol in np.argsort(sums[:, 0]):  # the rarest first
        if not is_used[symbol]:
            continue
        is_used[symbol] = False
        merged = states.compute_terms(sums + sums[symbol]) @ coefficients
        costs = np.where(is_used, values + values[symbol] - merged, np.inf)
        if costs[kept := costs.argmin()] < max_cost:
            channel[:, kept] += channel[:, symbol]
            sums[kept] += sums[symbol]
            values[kept] = merged[kept]
        else:
            is_used[symbol] = True
    return states.sort_symbols(channel[:, is_used])


def enforce_budget(channel: np.ndarray, states: LabelSums, leakage_target: float) -> np.ndarray:
    """Mix `channel` with a constant or the predicted Y (Lemma 4.1), if it misses `leakage_target`.

    Where the frontier is straight, the optimum is discontinuous in λ, and no λ meets the budget.
    """
    prediction = np.eye(states.schema.target.output_count)[states.predict_classes()]
    channels = [channel, np.ones((len(channel), 1)), prediction]
    points = np.stack([states.compute_point(q) for q in channels])
    limit = leakage_target + LEAKAGE_TOLERANCE
    weights = solve_mixture_weights(points, limit)
    if points[0, 1] <= limit and weights @ points[:, 0] < points[0, 0] + MIN_MIXING_GAIN:
        return channel
    return build_revealed_mixture(channels, weights)
