"""A target with more than three classes, where a mesh over its posteriors would be too large.

The lower bound comes from a set of predictions that is improved in rounds. The upper bound is
computed separately, and need not meet it.

Shapes: S states, K symbols and C classes of Y.
"""

import math

import numpy as np

from invrep.theory import _classification
from invrep.theory._adversaries import DualAdversary
from invrep.theory._checks import Array
from invrep.theory._envelopes import build_class_envelope, solve_envelope
from invrep.theory._moments import DiscreteMoments, LabelMoments
from invrep.theory._points import TINY
from invrep.theory._saddle import SaddlePoint, solve_saddle_point
from invrep.theory._solution import CertificationError

MAX_ROUNDS = 10
PREDICTION_COUNT_RANGE = (48, 600)
PREDICTION_BUDGET = 0.05  # within that range, the fraction of `max_symbols` that each round uses
MIN_IMPROVEMENT = 1e-4  # bits; the search ends at the first round that gains less
CLASS_TOLERANCE = 3e-4  # bits; the gap of each class's own problem
MIN_PROBABILITY = 1e-9  # keeps the log loss of every prediction finite
NOISELESS_FRACTION = 0.8  # of H(Y); with less utility, the noiseless bound is too loose to help


def solve_many_classes(
    target: LabelMoments, attribute: LabelMoments, lam: float, max_symbols: int
) -> tuple[Array, float]:
    """Bound V(λ) for a discrete target with any number of classes.

    Args:
        target: The posteriors of Y.
        attribute: The moments of A.
        lam: The Lagrange multiplier, above 0.
        max_symbols: The largest number of symbols that fits the memory limit of one solve.

    Returns:
        The best joint distribution [K, S] of symbols and states, and an upper bound on V(λ).
    """
    adversary = attribute.build_adversary(lam)
    noiseless_predictions, upper = _solve_noiseless(target, attribute, lam)
    predictions = np.vstack([noiseless_predictions, _build_initial_predictions(target, attribute)])
    count = min(int(np.clip(PREDICTION_BUDGET * max_symbols, *PREDICTION_COUNT_RANGE)), max_symbols)
    masses, lower = _generate_columns(target, adversary, predictions, count, upper)
    if upper - lower > CLASS_TOLERANCE:
        upper = min(upper, _bound_by_class(target, attribute, lam, max_symbols))
    return masses, upper


def _build_initial_predictions(target: LabelMoments, attribute: LabelMoments) -> Array:
    """Return the posteriors, alone and without their least-squares regression on A's moments."""
    posteriors, features = target.moments[:, 0], attribute.independence_constraint.features
    residuals = posteriors - features.T @ (features * target.weights @ posteriors)
    order = np.argsort(-target.weights, kind="stable")
    interleaved = np.stack([residuals[order], posteriors[order]], axis=1)
    return np.vstack([target.prior, interleaved.reshape(-1, posteriors.shape[1])])


def _generate_columns(
    target: LabelMoments,
    adversary: DualAdversary,
    predictions: Array,
    max_symbols: int,
    upper: float,
) -> tuple[Array, float]:
    """Return the best joint distribution [K, S] found from `predictions`, and its value."""
    weights, posteriors = target.weights, target.moments[:, 0]
    rng = np.random.default_rng(0)
    best_masses, lower = weights[None], 0.0

    def is_converged(result: SaddlePoint) -> bool:
        return result.upper - result.value <= MIN_IMPROVEMENT

    for round_index in range(MAX_ROUNDS):
        predictions = _deduplicate_predictions(predictions)[:max_symbols]
        gains = np.log2(predictions / target.prior) @ posteriors.T
        masses, _, penalty, *_ = solve_saddle_point(weights, gains, adversary, is_converged)
        improvement = target.compute_information(masses) - penalty - lower
        if improvement > 0:
            best_masses, lower = masses, lower + improvement
        if upper - lower <= MIN_IMPROVEMENT or (round_index > 1 and improvement < MIN_IMPROVEMENT):
            break
        predictions = _propose_predictions(target, masses, max_symbols, rng)
    return best_masses, lower


def _propose_predictions(
    target: LabelMoments, masses: Array, count: int, rng: np.random.Generator
) -> Array:
    """Return the next round's predictions, in order of priority.

    Each used symbol moves to its own posterior, which cannot lower the value. In an unused symbol,
    the interior-point method leaves a small mass on the states of highest reduced gain, so the same
    move is a pricing step. Further candidates split a used symbol towards one of its states.
    """
    posteriors, totals = target.moments[:, 0], masses.sum(axis=1)
    centroids = masses @ posteriors / totals[:, None]
    order = np.argsort(-totals, kind="stable")
    used_count = int(np.searchsorted(totals[order].cumsum(), 0.999)) + 1
    losses = (masses * target.compute_divergences(posteriors, centroids).T).clip(TINY)
    split_count = min(max((count - used_count) // 2, 0), 2 * len(posteriors) + 100)
    pairs = rng.choice(losses.size, split_count, p=losses.ravel() / losses.sum())
    symbols, states = np.unravel_index(pairs, losses.shape)
    steps = rng.uniform(-0.3, 1, (split_count, 1))
    splits = centroids[symbols] + steps * (posteriors[states] - centroids[symbols])
    return np.vstack([centroids[order[:used_count]], splits, centroids[order[used_count:]]])


def _deduplicate_predictions(predictions: Array) -> Array:
    """Return positive, normalized predictions in their order, without near-duplicates."""
    positive = predictions.clip(MIN_PROBABILITY)
    positive /= positive.sum(axis=1, keepdims=True)
    _, first_indices = np.unique(np.sqrt(positive).round(2), axis=0, return_index=True)
    return positive[np.sort(first_indices)]


def _bound_by_class(
    target: LabelMoments, attribute: LabelMoments, lam: float, max_symbols: int
) -> float:
    """Return Σ_y V_y(λ_y) ≥ V(λ), where Σ_y λ_y = λ.

    I(Y;Z) is a sum of one term for each class y, which depends on p(y|Z) alone. V_y maximizes that
    term less λ_y·leakage over a channel of its own, which is a one-dimensional problem.
    """
    weights, posteriors = target.weights, target.moments[:, 0]
    utilities = weights @ (posteriors * np.log2(posteriors / target.prior + TINY))
    fractions = utilities.clip(CLASS_TOLERANCE) / utilities.clip(CLASS_TOLERANCE).sum()
    upper = 0.0
    for probabilities, utility, fraction in zip(posteriors.T, utilities, fractions, strict=True):
        if utility > CLASS_TOLERANCE:
            envelope = build_class_envelope(weights, probabilities[:, None], is_binary=False)
            adversary = attribute.build_adversary(lam * fraction)
            _, bound = solve_envelope(weights, envelope, adversary, CLASS_TOLERANCE, max_symbols)
            utility = min(utility, bound)
        upper += utility
    return upper


def _solve_noiseless(
    target: LabelMoments, attribute: LabelMoments, lam: float
) -> tuple[Array, float]:
    """Return the optimal predictions [K, C] and the bound on V(λ) of an encoder that sees (Y, A).

    Where that problem does not apply, there are no predictions and the bound is infinite.
    """
    posteriors = target.moments[:, 0]
    joint = (posteriors.T * target.weights) @ attribute.moments[:, 0]
    if (
        not isinstance(attribute, DiscreteMoments)
        or len(attribute.prior) > 1
        or not _classification.is_within_size_limit(joint.shape)
        or target.compute_information() < NOISELESS_FRACTION * target.total
    ):
        return posteriors[:0], math.inf
    region = _classification.ClassificationRegion(joint)
    try:
        upper = region.optimum(lam).upper
    except CertificationError as error:
        return posteriors[:0], error.upper
    masses = np.einsum("ya,yaz->zy", joint, region.channel(lam))
    return masses / masses.sum(axis=1, keepdims=True), upper
