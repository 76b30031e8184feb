"""From a channel q(z|state) to deterministic components.

A component has no random variate. So it splits each state among the symbols by thresholds on a
random projection of X, at quantiles of the reference sample. Where that does not reach the
channel's value, as when X has atoms, the best of a few other partitions on that sample is used.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from invrep.encoders import DiscreteEncoder, Transform
from invrep.tradeoff import solve_mixture_weights
from invrep.training.channels import LabelSums, sum_labels
from invrep.training.model import Selector
from invrep.variables import DataSchema

REPEAT_COUNT = 8  # of the thresholds, for a projection that depends on Y or A within a state
MAX_VALUE_LOSS = 1e-3  # in utility − λ·leakage, relative to the channel
ROUNDING_COUNT = 16
EXCESS_PENALTY = 100.0  # on leakage beyond its target


class Partition(NamedTuple):
    """One deterministic component.

    Attributes:
        thresholds: [state, interval − 1].
        symbols: [state, interval].
        sums: The symbols' `LabelSums.sums`, [symbol, k].
    """

    thresholds: np.ndarray
    symbols: np.ndarray
    sums: np.ndarray


@dataclass(frozen=True)
class ReferenceSample:
    """n training samples, with their states under a frozen network.

    Attributes:
        schema: The labels' types.
        quantizer: The map from X to states.
        state_count: The number of its values.
        directions: Each component's direction of projection, [component, dim].
        projections: [component, n].
        states: [n].
        y: Class indices or standardized values, [n].
        a: Likewise.
    """

    schema: DataSchema
    quantizer: Transform
    state_count: int
    directions: Tensor
    projections: np.ndarray
    states: np.ndarray
    y: np.ndarray
    a: np.ndarray

    @cached_property
    def by_state(self) -> LabelSums:
        """The statistics of each state."""
        sums = sum_labels(self.schema, self.y, self.a, self.states, self.state_count)
        return LabelSums(self.schema, sums)

    def split_states(self, channel: np.ndarray, component: int, repeat_count: int) -> Partition:
        """Give each symbol its fraction of each of `repeat_count` quantile ranges of each state."""
        interval_count = repeat_count * np.count_nonzero(channel, axis=1).max()
        thresholds = np.full((len(channel), interval_count - 1), np.inf, np.float32)
        symbols = np.zeros((len(channel), interval_count), np.int64)
        order, z = np.argsort(self.states, kind="stable"), np.empty(len(self.states), np.intp)
        ends = np.bincount(self.states, minlength=len(channel)).cumsum()
        for state, indices in enumerate(np.split(order, ends[:-1])):
            if len(indices) == 0:
                symbols[state] = channel[state].argmax()
                continue
            used = np.tile(np.flatnonzero(channel[state]), repeat_count)
            projections = self.projections[component, indices]
            levels = channel[state, used].cumsum()[:-1] / repeat_count
            edges = _compute_thresholds(projections, levels)
            thresholds[state, : len(edges)], symbols[state, : len(used)] = edges, used
            z[indices] = used[np.searchsorted(edges, projections)]
        sums = sum_labels(self.schema, self.y, self.a, z, channel.shape[1])
        return Partition(thresholds, symbols, sums)

    def assign_states(self, symbols: np.ndarray, symbol_count: int) -> Partition:
        """Give each state one of `symbol_count` symbols, `symbols` [state]."""
        sums = np.eye(symbol_count)[symbols].T @ self.by_state.sums
        return Partition(np.empty((len(symbols), 0), np.float32), symbols[:, None], sums)


class _Candidate(NamedTuple):
    point: np.ndarray
    partitions: list[Partition]
    weights: np.ndarray


def derandomize_channel(
    channel: np.ndarray,
    reference: ReferenceSample,
    selector: Selector | None,
    lam: float,
    leakage_target: float | None,
) -> DiscreteEncoder:
    """Return the encoder with the given selector that best implements a channel.

    Args:
        channel: q(z|state), as [state, symbol].
        reference: The sample on which thresholds are set and candidates are compared.
        selector: The encoder's selector. With None, the channel is implemented exactly.
        lam: λ for standardized labels.
        leakage_target: The maximum leakage of standardized labels, which then replaces `lam`.
    """
    if selector is None:
        dim = reference.schema.feature_count
        return DiscreteEncoder.from_channel(dim, reference.quantizer, channel)

    def compute_value(point: np.ndarray) -> float:
        if leakage_target is None:
            return point[0] - lam * point[1]
        return point[0] - EXCESS_PENALTY * max(point[1] - leakage_target, 0)

    expected_value = compute_value(reference.by_state.compute_point(channel))
    candidates: list[_Candidate] = []
    for partitions, weights in _generate_partitions(channel, reference, selector):
        sums = np.stack([w * part.sums for w, part in zip(weights, partitions, strict=True)])
        sums = np.concatenate(sums) if selector.reveal else sums.sum(0)
        point = reference.by_state.compute_terms(sums).sum(0)
        candidates.append(_Candidate(point, partitions, weights))
        if compute_value(point) > expected_value - MAX_VALUE_LOSS:
            break
    else:
        if leakage_target is not None and selector.free and selector.reveal:
            # Lemma 4.1: mix the two candidates that bracket the budget.
            weights = solve_mixture_weights(np.stack([c.point for c in candidates]), leakage_target)
            chosen = np.argsort(-weights)[: len(selector.weights)]
            if np.isclose(weights[chosen].sum(), 1):
                mixed = [candidates[i].partitions[component] for component, i in enumerate(chosen)]
                return _build_encoder(reference, mixed, weights[chosen], selector.reveal)
    best = max(candidates, key=lambda candidate: compute_value(candidate.point))
    return _build_encoder(reference, best.partitions, best.weights, selector.reveal)


def _generate_partitions(
    channel: np.ndarray, reference: ReferenceSample, selector: Selector
) -> Iterator[tuple[list[Partition], np.ndarray]]:
    """Yield a partition and a weight for each component, the closest to `channel` first."""
    weights = np.array(selector.weights)
    for count in 1, REPEAT_COUNT:
        yield [reference.split_states(channel, k, count) for k in range(len(weights))], weights
    symbol_count = max(channel.shape[1], reference.schema.target.output_count)
    cumulative = channel.cumsum(1)[:, :-1]
    variates = (np.arange(ROUNDING_COUNT) + 0.5) / ROUNDING_COUNT
    roundings = [(cumulative < variate).sum(1) for variate in variates]
    constant = np.zeros(len(channel), np.int64)
    for symbols in constant, reference.by_state.predict_classes(), *roundings:
        yield [reference.assign_states(symbols, symbol_count)] * len(weights), weights
    if selector.reveal:
        return
    # A hidden selector can replace the channel's random variate.
    options = [weights]
    if selector.free:
        for fractions in np.diff(np.unique(np.append(cumulative, [0, 1]))), *channel:
            largest = -np.sort(-np.append(fractions, np.zeros(len(weights))))[: len(weights)]
            options.append(largest / largest.sum())
    for option in options:
        maps = _apportion_symbols(channel, option)
        yield [reference.assign_states(symbols, symbol_count) for symbols in maps], option


def _apportion_symbols(channel: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return symbols [component, state]: by decreasing weight, each takes the largest remainder."""
    remainder, symbols = channel.copy(), np.zeros((len(weights), len(channel)), np.int64)
    for component in np.argsort(-weights):
        symbols[component] = remainder.argmax(1)
        remainder[np.arange(len(remainder)), symbols[component]] -= weights[component]
    return symbols


def _compute_thresholds(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return values just above the quantiles, so that rounding errors cannot split a tie."""
    indices = np.minimum(levels * len(values), len(values) - 1).astype(int)
    quantiles = np.sort(values)[indices]
    return quantiles + np.float32(1e-5) * (1 + np.abs(quantiles))


def _build_encoder(
    reference: ReferenceSample, partitions: list[Partition], weights: np.ndarray, reveal: bool
) -> DiscreteEncoder:
    interval_count = max(part.symbols.shape[1] for part in partitions)
    pairs = [(part, ((0, 0), (0, interval_count - part.symbols.shape[1]))) for part in partitions]
    thresholds = [np.pad(part.thresholds, pad, constant_values=np.inf) for part, pad in pairs]
    return DiscreteEncoder(
        dim=reference.schema.feature_count,
        weights=torch.from_numpy(weights),
        reveal=reveal,
        state=reference.quantizer,
        symbols=torch.from_numpy(np.stack([np.pad(part.symbols, pad) for part, pad in pairs])),
        cuts=torch.from_numpy(np.stack(thresholds)),
        directions=reference.directions,
    )
