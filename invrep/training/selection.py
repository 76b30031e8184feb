"""Selection of a channel on out-of-sample rows, for a job's λ or budget.

Each symbol adds sampling error to leakage. So the candidates are the solver's channels at several
λ, each merged down to every smaller alphabet, and the constant channel.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from invrep.tradeoff import BUDGET_TOLERANCE, Lagrangian, solve_mixture_weights
from invrep.training.channels import ChannelSolver, LabelSums, build_revealed_mixture
from invrep.training.estimates import ChannelEstimate
from invrep.training.hashing import HashedSample

BUDGET_CONFIDENCE = 0.997  # nominal: selecting among candidates lowers the actual coverage
CONSTANT_CONFIDENCE = 0.8  # that a channel is no worse than a constant at the job's λ
BUDGET_LAMBDAS = 60.0, 15.0, 5.0, 1.5, 0.4
MAX_SOLVER_LAMBDA = 200.0  # beyond it, λ·leakage on the sample is already negligible
TIE_BREAK_SCALE = 2.0  # over √rows: the least λ, about the sampling error of utility
BUDGET_FRACTIONS = 1.0, 0.95, 0.85, 0.7, 0.5, 0.25
ALPHABET_LIMITS = 2, 3, 5, 8, np.inf
MAX_CANDIDATE_SYMBOLS = 32
SYMBOL_COST = 5e-4  # the fraction of utility that an additional symbol must add
EXCESS_PENALTY = 100.0  # on leakage that hashing adds under a budget


class Selection(NamedTuple):
    """q(z|state) as [state, symbol], the hash offsets [component, state], and their estimate."""

    channel: np.ndarray
    offsets: np.ndarray
    estimate: ChannelEstimate


def select_for_lambda(sample: HashedSample, lam: float, solver: ChannelSolver) -> Selection:
    """Return the channel with the highest expected utility − λ·leakage on fresh rows.

    Args:
        sample: the out-of-sample rows.
        lam: λ for standardized labels. It is raised to `TIE_BREAK_SCALE`/√rows, so that
            differences in utility within sampling error go to less leakage.
        solver: gives the optimal channel on the sample.
    """
    lam = max(lam, TIE_BREAK_SCALE / sample.effective_size**0.5)

    def compute_value(channel: np.ndarray, estimate: ChannelEstimate) -> float:
        if estimate.utility < lam * estimate.compute_upper_bound(CONSTANT_CONFIDENCE):
            return -np.inf
        return _discount_utility(channel, estimate) - lam * (estimate.leakage + estimate.noise_mean)

    channels = list(_generate_candidates(sample, [min(lam, MAX_SOLVER_LAMBDA)], solver))
    values = np.array([compute_value(q, sample.by_state.estimate_channel(q)) for q in channels])
    shortlist = {int(np.where(mask, values, -np.inf).argmax()) for mask in _mask_sizes(channels)}
    selections = [_select_constant(sample)]
    for index in sorted(shortlist):
        channel = sample.by_state.sort_symbols(channels[index])
        selections.append(Selection(channel, *sample.fit_offsets(channel, lam, 0.0)))
    return max(selections, key=lambda s: compute_value(s.channel, s.estimate))


def select_for_budget(sample: HashedSample, budget: float, solver: ChannelSolver) -> Selection:
    """Return the channel with most utility whose upper confidence bound is within `budget`.

    Mixing with the constant channel scales utility and the bound alike (Lemma 4.1), so some
    channel always qualifies. A budget under `BUDGET_TOLERANCE` is raised to it.

    Args:
        sample: the out-of-sample rows.
        budget: the maximum leakage of standardized labels.
        solver: gives the optimal channel on the sample.
    """
    budget = max(budget, BUDGET_TOLERANCE)
    lambdas = [*BUDGET_LAMBDAS, TIE_BREAK_SCALE / sample.effective_size**0.5]
    channels = list(_generate_candidates(sample, lambdas, solver))
    estimates = [sample.by_state.estimate_channel(channel) for channel in channels]
    utilities = list(map(_discount_utility, channels, estimates, strict=True))
    bounds = [estimate.compute_upper_bound(BUDGET_CONFIDENCE) for estimate in estimates]
    points = np.column_stack([utilities, bounds])
    best, best_utility = _select_constant(sample), 0.0
    for fraction in BUDGET_FRACTIONS:
        for mask in _mask_sizes(channels):
            weights = np.zeros(len(channels))
            weights[mask] = solve_mixture_weights(points[mask], fraction * budget * (1 - 1e-6))
            if weights @ points[:, 0] <= best_utility:
                continue
            channel = sample.by_state.sort_symbols(build_revealed_mixture(channels, weights))
            allowance = sample.by_state.estimate_channel(channel).leakage
            offsets, estimate = sample.fit_offsets(channel, EXCESS_PENALTY, allowance)
            is_feasible = estimate.compute_upper_bound(BUDGET_CONFIDENCE) <= budget
            if is_feasible and (utility := _discount_utility(channel, estimate)) > best_utility:
                best, best_utility = Selection(channel, offsets, estimate), utility
    return best


def merge_greedily(channel: np.ndarray, statistics: LabelSums, lam: float) -> Iterator[np.ndarray]:
    """Yield `channel`, then after each merge of two symbols that costs least in eq. 1."""
    sums, coefficients = channel.T @ statistics.sums, np.array([1, -lam])
    values = statistics.compute_terms(sums) @ coefficients

    def compute_costs(symbol: int) -> np.ndarray:
        merged = statistics.compute_terms(sums + sums[symbol]) @ coefficients
        return np.where(np.arange(len(sums)) == symbol, np.inf, values + values[symbol] - merged)

    costs = np.stack([compute_costs(symbol) for symbol in range(len(sums))])
    while len(sums) > 1:
        yield channel
        kept, dropped = sorted(np.unravel_index(costs.argmin(), costs.shape))
        column, row = channel[:, kept] + channel[:, dropped], sums[kept] + sums[dropped]
        channel, sums = np.delete(channel, dropped, 1), np.delete(sums, dropped, 0)
        channel[:, kept], sums[kept] = column, row
        values = statistics.compute_terms(sums) @ coefficients
        costs = np.delete(np.delete(costs, dropped, 0), dropped, 1)
        costs[kept] = costs[:, kept] = compute_costs(int(kept))


def _generate_candidates(
    sample: HashedSample, lambdas: list[float], solver: ChannelSolver
) -> Iterator[np.ndarray]:
    yield np.ones((len(sample.by_state.sums), 1))
    for lam in lambdas:
        merged = merge_greedily(solver(sample.by_state, Lagrangian(lam)), sample.by_state, lam)
        yield from (q for q in merged if q.shape[1] <= MAX_CANDIDATE_SYMBOLS)


def _discount_utility(channel: np.ndarray, estimate: ChannelEstimate) -> float:
    """Prefer a small alphabet, which a test set measures more precisely."""
    return estimate.utility * (1 - SYMBOL_COST * channel.shape[1])


def _mask_sizes(channels: list[np.ndarray]) -> list[np.ndarray]:
    """Hashing a few values of X suits a small alphabet, so each size limit gets a proposal."""
    sizes = np.array([channel.shape[1] for channel in channels])
    return [sizes <= limit for limit in reversed(ALPHABET_LIMITS)]


def _select_constant(sample: HashedSample) -> Selection:
    channel = np.ones((len(sample.by_state.sums), 1))
    return Selection(channel, sample.create_offsets(), ChannelEstimate(0.0, 0.0, 0.0, 0.0))
