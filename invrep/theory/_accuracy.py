"""The best accuracy of any classifier under a group-fairness constraint: a linear programme."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from invrep.errors import InputError
from invrep.theory import _checks

Criterion = Literal["demographic_parity", "equalized_odds"]
MAX_VARIABLES = 100_000  # states × classes of Y
MAX_COEFFICIENTS = 2_000_000  # states × classes of Y × the groups whose rates are constrained


def compute_best_accuracy(
    joint: ArrayLike, max_gap: float, criterion: Criterion = "demographic_parity"
) -> float:
    """Compute the best accuracy of any randomized classifier Ŷ of the state, at a fairness gap.

    This maximizes Σ p(s, y)·q(y|s) over q(ŷ|s). The demographic-parity gap is the largest
    difference in P(Ŷ=ŷ | A=a) between two classes of A, for any ŷ. The equalized-odds gap is the
    same for P(Ŷ=ŷ | Y=y, A=a), for any ŷ and y: for a binary Y, the larger of the differences in
    true-positive and false-positive rate. Groups of probability 0 are ignored.

    Args:
        joint: p(state, y, a) or counts, as [S, Y, A]. S·Y may be up to 100,000. S·Y·A, multiplied
            by Y for equalized odds, may be up to 2,000,000.
        max_gap: The largest gap allowed, from 0 to 1.
        criterion: "demographic_parity" or "equalized_odds".

    Returns:
        The accuracy P(Ŷ = Y).

    Raises:
        InputError: If `joint` is not a distribution with three axes or exceeds a limit, if
            `max_gap` is outside [0, 1], or if `criterion` is unknown.
        ArithmeticError: If HiGHS does not solve the programme.

    >>> joint = np.diag([4, 1, 1, 4]).reshape(4, 2, 2)  # the state is (Y, A)
    >>> round(compute_best_accuracy(joint, max_gap=0.1), 6)
    0.75
    """
    from scipy import optimize, sparse  # imported on first use, because they are slow to load

    if criterion not in get_args(Criterion):
        raise InputError(f"criterion must be {' or '.join(get_args(Criterion))}, not {criterion!r}")
    max_gap = _checks.check_number("max_gap", max_gap, 0, 1)
    p = _checks.check_distribution("joint", joint, None, None, None)
    state_count, class_count, _ = p.shape
    # Groups are compared within each stratum: a class of Y, or the whole population.
    strata = p if criterion == "equalized_odds" else p.sum(axis=1, keepdims=True)
    for description, size, limit in [
        ("variables", state_count * class_count, MAX_VARIABLES),
        ("coefficients", strata.size * class_count, MAX_COEFFICIENTS),
    ]:
        if size > limit:
            raise InputError(
                f"joint of shape {p.shape} needs {size:,} {description}; the limit is {limit:,}"
            )

    # The variables are q [Y, S], then for each ŷ and stratum an offset within max_gap of the rates.
    stratum_indices, group_indices = np.nonzero(strata.sum(axis=0))
    groups = strata[:, stratum_indices, group_indices]
    identity = sparse.eye_array(class_count)
    rates = sparse.kron(identity, sparse.csr_array((groups / groups.sum(axis=0)).T))
    offsets = sparse.kron(identity, sparse.eye_array(strata.shape[1]).tocsr()[stratum_indices])
    row_sums = sparse.kron(np.ones((1, class_count)), sparse.eye_array(state_count))
    # The objective is scaled, so that the solver's absolute tolerance is small beside each term.
    accuracies = np.append(p.sum(axis=2).T, np.zeros(offsets.shape[1])) * state_count
    is_rate = np.arange(rates.shape[0] + state_count) < rates.shape[0]
    constraint = optimize.LinearConstraint(
        sparse.block_array([[rates, -offsets], [row_sums, None]], format="csr"),
        np.where(is_rate, 0.0, 1.0),
        np.where(is_rate, max_gap, 1.0),
    )
    result = optimize.milp(-accuracies, constraints=constraint)  # with no integer variable
    if not result.success:
        raise ArithmeticError(f"the accuracy programme was not solved: {result.message}")
    return float(-result.fun / state_count)
