"""The search over all functions f: A → Y for the constraint that is most violated.

A function's excess, (Σ_y W_y^r − 1)/ε, is a sum of one score for each y, which depends only on the
set of a that f sends to y. The exact maximum is what makes the upper bound a proof.
"""

from functools import cache

import numpy as np

from invrep.theory._checks import Array, Indices
from invrep.theory._interior import Iterate
from invrep.theory._points import TINY
from invrep.theory._solution import TARGET_GAP

CANDIDATE_COUNT = 8


def deduplicate_functions(functions: Indices) -> Indices:
    """Return the distinct rows, compared as bytes, which is much faster than with `axis=0`."""
    rows = np.ascontiguousarray(functions, dtype=np.uint8)
    _, first = np.unique(rows.view(f"V{rows.shape[1]}"), return_index=True)
    return functions[first]


def price_functions(eps: Array, state: Iterate, functions: Indices) -> tuple[Array, Indices]:
    """Return each problem's largest excess [B], and functions [Z, A] to add to `functions`."""
    members = _enumerate_subsets(functions.shape[1])[0]
    scores = compute_scores(eps, state.w @ members, state.nu @ members)
    excess, best_functions = _find_best_partitions(scores)
    candidates, cells = [functions[:0]], state.w[0].size
    for i in np.flatnonzero(excess > TARGET_GAP):
        binding = functions[np.argsort(-state.pi[i])[:cells]]
        candidates += [
            best_functions[i],
            _search_neighbours(scores[i], np.vstack([best_functions[i], binding])),
        ]
    return excess, np.vstack(candidates)


def compute_scores(eps: Array, row_totals: Array, nu: Array) -> Array:
    """Return (W^r − P(set))/ε, from the sums [B, Y, sets] of w and of ν over each set."""
    e = eps[:, None, None]
    return nu + row_totals * np.expm1(e * np.log(np.maximum(row_totals, TINY))) / e


@cache
def _enumerate_subsets(size: int) -> tuple[Array, Indices, Indices, Indices]:
    """Membership [A, 2^A], then every split of a set into a part and the rest, grouped by set."""
    subset = complement = np.zeros(1, dtype=np.intp)
    for bit in 1 << np.arange(size):
        subset, complement = (
            np.hstack([subset, subset | bit, subset]),
            np.hstack([complement, complement, complement | bit]),
        )
    order = np.argsort(subset | complement, kind="stable")
    starts = np.searchsorted((subset | complement)[order], np.arange(2**size))
    members = np.arange(2**size) >> np.arange(size)[:, None] & 1
    return members.astype(np.float64), subset[order], complement[order], starts


def _find_best_partitions(scores: Array) -> tuple[Array, Indices]:
    """The largest excess [B], and the best functions [B, CANDIDATE_COUNT, A], in O(|Y|·3^|A|)."""
    problems, rows, sets = scores.shape
    members, subset, complement, starts = _enumerate_subsets(sets.bit_length() - 1)
    best = [scores[:, 0]]  # best[y][S]: the maximum score of rows 0…y on the set S
    for y in range(1, rows - 1):
        splits = scores[:, y].take(subset, axis=1) + best[-1].take(complement, axis=1)
        best.append(np.maximum.reduceat(splits, starts, axis=1))
    totals = scores[:, -1, ::-1] + best[-1]  # by the set that the last row leaves to the others

    # Backtrack through the rows. Each row that leaves a to earlier rows lowers f(a) by one.
    all_sets, batch = np.arange(sets), np.arange(problems)[:, None, None]
    remaining = np.argsort(-totals, axis=1)[:, :CANDIDATE_COUNT, None]
    decrements = members.T[remaining[..., 0]]
    for y in range(rows - 2, 0, -1):
        splits = scores[:, y, None] + best[y - 1][batch, remaining ^ all_sets]
        remaining = remaining ^ np.where(all_sets & ~remaining, -np.inf, splits).argmax(
            axis=2, keepdims=True
        )
        decrements += members.T[remaining[..., 0]]
    return totals.max(axis=1), rows - 1 - decrements.astype(np.intp)


def _search_neighbours(scores: Array, functions: Indices) -> Indices:
    """Candidate functions near these: the best change to each, the best into each cell, and the
    best of the hill climbs from there. The first two keep the additions varied."""
    _, after = _score_changes(scores, functions)
    cells = np.arange(after.shape[1])
    neighbours = _apply_changes(
        np.vstack([functions, functions[after.argmax(axis=0)]]),
        np.hstack([after.argmax(axis=1), cells]),
    )
    visited = [neighbours]
    while len(visited[-1]) and len(visited) <= functions.shape[1]:
        before, after = _score_changes(scores, visited[-1])
        improves = after.max(axis=1) > before
        visited.append(_apply_changes(visited[-1][improves], after.argmax(axis=1)[improves]))
    unique_functions = deduplicate_functions(np.vstack(visited))
    return np.vstack(
        [
            neighbours,
            unique_functions[
                np.argsort(-_score_changes(scores, unique_functions)[0])[: len(cells)]
            ],
        ]
    )


def _score_changes(scores: Array, functions: Indices) -> tuple[Array, Array]:
    """Each function's excess [F], and its excess [F, Y·A] after f(a) is changed to y."""
    ys, bits = np.arange(len(scores))[:, None], 1 << np.arange(functions.shape[1])
    is_assigned = functions[:, None, :] == ys
    sets = (is_assigned @ bits)[..., None]
    current = scores[ys, sets]
    toggled = scores[ys, sets ^ bits] - current
    gains = np.where(
        is_assigned, -np.inf, toggled + (toggled * is_assigned).sum(axis=1, keepdims=True)
    )
    excess = current.sum(axis=(1, 2))
    return excess, excess[:, None] + gains.reshape(len(functions), -1)


def _apply_changes(functions: Indices, cells: Indices) -> Indices:
    y, a = np.divmod(cells[:, None], functions.shape[1])
    return np.where(np.arange(functions.shape[1]) == a, y, functions)
