"""A binary Y, for which |A| + 1 functions are enough.

An optimal channel's symbols are thresholds on P(Y=1|a), and the most violated constraint is a
threshold on w(1,a)/w(0,a). At the optimum the two orders agree.
"""

import numpy as np

from invrep.theory import _pricing
from invrep.theory._checks import Array, Indices
from invrep.theory._points import TINY


def build_functions(p: Array) -> Indices:
    """Return every threshold function on P(Y=1|a), as [A + 1, A]."""
    return _build_thresholds(_compute_log_odds(p))


def pool_violators(p: Array, w: Array, nu: Array) -> tuple[Array, Array]:
    """Return w and ν, with columns pooled until w(1,a)/w(0,a) increases with P(Y=1|a).

    Near-ties can violate that order. Once it is restored, the constraints that were solved imply
    all the others.
    """
    from scipy.optimize import isotonic_regression  # a slow import, seldom needed

    order, p_a = _compute_log_odds(p).argsort(), p.sum(axis=0)
    starts = isotonic_regression(
        _compute_sort_key(w, nu)[order], weights=w.sum(axis=0)[order]
    ).blocks
    block = np.searchsorted(starts, order.argsort(), side="right")
    same_block = block[:, None] == block
    pooling = same_block * p_a / (same_block @ p_a)
    return w @ pooling, nu @ pooling


def compute_excess(eps: float, w: Array, nu: Array) -> float:
    """Return the largest (Σ_y W_y^r − 1)/ε over all 2^|A| functions."""
    high = _build_thresholds(_compute_sort_key(w, nu)).T
    sets = np.stack([1 - high, high])  # [Y, A, thresholds]
    row_totals, nu_totals = (np.einsum("ya,yaf->yf", x, sets) for x in (w, nu))
    return float(_pricing.compute_scores(np.array([eps]), row_totals, nu_totals).sum(axis=1).max())


def _build_thresholds(key: Array) -> Indices:
    return (key.argsort().argsort() >= np.arange(len(key) + 1)[:, None]).astype(np.intp)


def _compute_log_odds(p: Array) -> Array:
    return np.diff(np.log(np.maximum(p / p.sum(axis=0), TINY)), axis=0)[0]


def _compute_sort_key(w: Array, nu: Array) -> Array:
    """Return a key that increases with w(1,a)/w(0,a), and keeps its precision as ε → 0."""
    return (nu[1] - nu[0]) / (w[1] + w[0])
