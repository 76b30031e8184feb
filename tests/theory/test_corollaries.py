import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy

from invrep.theory import (
    ClassificationRegion,
    PosteriorRegion,
    RegressionRegion,
    compute_loss_bounds,
    compute_suboptimality_ratio,
    verdict,
)

TABLE = np.array([[0.30, 0.46], [0.04, 0.20]])
DELTA = 0.20 / 0.66 - 0.04 / 0.34
H_Y, H_A = entropy(TABLE.sum(axis=1), base=2), entropy(TABLE.sum(axis=0), base=2)
H_A_GIVEN_Y = entropy(TABLE.ravel(), base=2) - H_Y


def test_corollary_4_1():
    bounds = compute_loss_bounds(ClassificationRegion(TABLE))
    assert_allclose(bounds, (DELTA * H_A, H_A_GIVEN_Y))


def test_corollary_5_1():
    assert_allclose(compute_loss_bounds(RegressionRegion(2, 3, -0.6)), (0.36 * 2, 0.64 * 3))


def test_loss_bounds_include_the_noise():
    assert_allclose(compute_loss_bounds(PosteriorRegion([TABLE])), (H_Y, H_A))


def test_corollary_4_2():
    region, (utility, leakage) = ClassificationRegion(TABLE), (0.65, 0.02)
    expected = leakage / (H_A - H_A_GIVEN_Y) + (H_Y - utility) / (DELTA * H_A)
    assert expected > 1
    assert compute_suboptimality_ratio(region, (utility, leakage)) == pytest.approx(expected)


def test_corollary_4_2_misses_points_that_the_frontier_proves_suboptimal():
    region = ClassificationRegion(TABLE)
    utility, leakage = region.optimum(5)
    point = (utility - 0.01, leakage)
    assert compute_suboptimality_ratio(region, point) < 1
    assert verdict(region, point, *((x, x) for x in point), "exact").status == "not_optimal"


def test_independent_labels_make_any_shortfall_suboptimal():
    region = ClassificationRegion(np.ones((2, 2)))
    ratios = [compute_suboptimality_ratio(region, p) for p in [(1, 0), (0.9, 0), (1, 0.1)]]
    assert ratios == [0, math.inf, math.inf]
