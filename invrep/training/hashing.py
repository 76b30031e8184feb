"""The effect of replacing a channel's random variate by a hash of X.

Over values of X that never repeat, a hash acts as independent noise, and the encoder has the
channel's distribution. A value that repeats always gets one symbol, so it is evaluated with that
symbol, and each state's hash offset is chosen to keep the objective.
"""

import numpy as np

from invrep.training.estimates import ChannelEstimate, LabelStatistics

OFFSETS = np.arange(32) / 32
SWEEP_COUNT = 3


class HashedSample:
    """Out-of-sample rows, as inputs of a channel on their states.

    Args:
        statistics: one input for each of n rows.
        state: each row's state [n], below `state_count`.
        state_count: the number of states.
        groups: each row's group [n], numbered from 0.

    Attributes:
        state: each row's state [n].
        by_state: the statistics of each state.
        effective_size: the number of independent rows that would give the same precision.
    """

    def __init__(
        self, statistics: LabelStatistics, state: np.ndarray, state_count: int, groups: np.ndarray
    ) -> None:
        self._statistics, self.state, self._state_count = statistics, state, state_count
        self.by_state = statistics.aggregate_inputs(state, state_count)
        self.effective_size = len(groups) ** 2 / float((np.bincount(groups) ** 2).sum())
        self.set_hashes(np.zeros((1, len(state))), np.ones(1), np.zeros(len(state), bool))

    def set_hashes(self, hashes: np.ndarray, weights: np.ndarray, is_repeated: np.ndarray) -> None:
        """Evaluate the rows where `is_repeated` [n] by `hashes` [component, n] from now on.

        `weights` [component] are the selector's. Estimates take the selector as revealed, which
        bounds the leakage of a hidden one.
        """
        pairs = np.column_stack([self.state, hashes[0]])[is_repeated]
        _, first, inverse = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
        indices = self.state.copy()
        indices[is_repeated] = self._state_count + inverse
        # The inputs are each state's unrepeated rows, then the repeated values, sorted by state.
        self._inputs = self._statistics.aggregate_inputs(indices, self._state_count + len(first))
        self._value_states = self.state[is_repeated][first]
        self._hashes, self._weights = hashes[:, is_repeated][:, first], weights

    def create_offsets(self) -> np.ndarray:
        """Return zero offsets [component, state]."""
        return np.zeros((len(self._weights), self._state_count))

    def fit_offsets(
        self, channel: np.ndarray, lam: float, allowance: float
    ) -> tuple[np.ndarray, ChannelEstimate]:
        """Return the offsets [component, state] and the estimate of the hashed `channel`.

        Coordinate ascent maximizes utility − `lam`·max(leakage − `allowance`, 0).
        """
        offsets, estimates = self.create_offsets(), []
        cumulative, identity = compute_cumulative(channel), np.eye(channel.shape[1])
        for hashes, component_offsets in zip(self._hashes, offsets, strict=True):
            component_offsets[:] = self._search_offsets(channel, hashes, lam, allowance)
            variates = (hashes + component_offsets[self._value_states]) % 1
            symbols = (cumulative[self._value_states] <= variates[:, None]).sum(1)
            estimates.append(self._inputs.estimate_channel(np.vstack([channel, identity[symbols]])))
        return offsets, ChannelEstimate(*self._weights @ np.array(estimates))

    def _search_offsets(
        self, channel: np.ndarray, hashes: np.ndarray, lam: float, allowance: float
    ) -> np.ndarray:
        cumulative, symbol_count = compute_cumulative(channel), channel.shape[1]
        unrepeated, repeated = np.split(self._inputs.sums, [self._state_count])
        options, current = {}, {}  # by state: sums [offset, symbol, k], and those now chosen
        for state in np.unique(self._value_states):
            members = self._value_states == state
            variates = (hashes[members] + OFFSETS[:, None]) % 1
            symbols = np.searchsorted(cumulative[state], variates, "right")
            indicators = symbols[:, None] == np.arange(symbol_count)[:, None]
            options[state] = indicators @ repeated[members]
            current[state] = np.outer(channel[state], repeated[members].sum(0))
        sums, offsets = channel.T @ unrepeated + sum(current.values()), np.zeros(len(channel))
        for state in list(options) * SWEEP_COUNT:
            candidates = sums - current[state] + options[state]
            candidates[np.abs(candidates) < 1e-14] = 0  # the residue of the subtraction
            utility, leakage = self._inputs.compute_terms(candidates).sum(1).T
            best = (utility - lam * (leakage - allowance).clip(0)).argmax()
            sums, current[state] = candidates[best], options[state][best]
            offsets[state] = OFFSETS[best]
        return offsets


def compute_cumulative(channel: np.ndarray) -> np.ndarray:
    """Return the CDF [state, symbol − 1] of q(z|state), without its final 1."""
    return channel.cumsum(1)[:, :-1].round(12)
