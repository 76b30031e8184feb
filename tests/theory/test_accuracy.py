import itertools

import numpy as np
import pytest

from invrep import InputError
from invrep.theory import compute_best_accuracy

NOISELESS = np.diag([4, 1, 1, 4]).reshape(4, 2, 2)


@pytest.mark.parametrize(("max_gap", "expected"), [(0, 0.7), (0.2, 0.8), (0.6, 1), (1, 1)])
def test_parity_costs_half_the_excess_gap_with_equal_groups(max_gap, expected):
    assert compute_best_accuracy(NOISELESS, max_gap) == pytest.approx(expected)


def test_a_perfect_classifier_has_equalized_odds():
    assert compute_best_accuracy(NOISELESS, 0, "equalized_odds") == pytest.approx(1)


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds"])
@pytest.mark.parametrize("shape", [(12, 2, 2), (15, 3, 3)])
def test_pairwise_constraints_in_cvxpy_agree(criterion, shape):
    cp = pytest.importorskip("cvxpy")
    p = np.random.default_rng(0).gamma(0.3, size=shape)
    p /= p.sum()
    q = cp.Variable(shape[:2], nonneg=True)
    strata = p.transpose(1, 0, 2) if criterion == "equalized_odds" else [p.sum(axis=1)]
    constraints = [
        (first / first.sum() - second / second.sum()) @ q <= 0.02
        for stratum in strata
        for first, second in itertools.permutations(stratum.T, 2)
    ]
    accuracy = cp.Maximize(cp.sum(cp.multiply(p.sum(axis=2), q)))
    expected = cp.Problem(accuracy, [cp.sum(q, axis=1) == 1, *constraints]).solve(cp.CLARABEL)
    assert expected < p.sum(axis=2).max(axis=1).sum() - 1e-3
    assert compute_best_accuracy(p, 0.02, criterion) == pytest.approx(expected, abs=1e-6)


def test_empty_states_and_groups_are_ignored():
    padded = np.pad(NOISELESS, [(1, 0), (0, 0), (1, 0)])
    assert compute_best_accuracy(padded, 0.2) == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((NOISELESS, -0.1), "max_gap must be between 0 and 1"),
        ((NOISELESS, 0.1, "parity"), "criterion must be demographic_parity or equalized_odds"),
        ((-NOISELESS, 0.1), "joint has a negative entry"),
        ((np.eye(2), 0.1), "joint must be 3-dimensional"),
        ((np.ones((50_001, 2, 1)), 0.1), "100,002 variables"),
        ((np.ones((101, 100, 2)), 0.1, "equalized_odds"), "2,020,000 coefficients"),
    ],
)
def test_invalid_input_is_rejected(arguments, cause):
    with pytest.raises(InputError, match=cause):
        compute_best_accuracy(*arguments)
