"""The counterexamples in docs/theory.md, and the cases where the printed forms are right."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from invrep.theory import (
    ClassificationRegion,
    RegressionRegion,
    channel_point,
    gaussian_region,
    linear_point,
    mix_channels,
    printed,
)

PROBLEM = np.diag([4, 1]), [1, 1], [0, 1]


def test_an_encoder_beats_the_polygon():
    region = ClassificationRegion([[4, 1], [1, 4]])
    assert (region.polygon() @ [1, -5]).max() == pytest.approx(0.4)
    utility, leakage = channel_point(region.joint, region.channel(5))
    assert utility - 5 * leakage == pytest.approx(0.432, abs=5e-4)


def test_the_region_is_not_symmetric():
    region = ClassificationRegion([[0.3, 0], [0.2, 0.5]])
    fractions = np.divide([region.e_y.utility, region.transposed.e_y.utility], region.corner)
    assert_allclose(fractions, [0.319, 0.371], atol=5e-4)


def test_a_hidden_selector_leaves_the_segment():
    target_channel = np.eye(2)[:, None].repeat(2, axis=1)
    table, channels = [[4, 1], [1, 4]], [target_channel, target_channel[::-1]]
    revealed, hidden = (mix_channels(channels, [1, 1], reveal=reveal) for reveal in (True, False))
    assert_allclose(channel_point(table, revealed), (1, 0.278072), atol=5e-7)
    assert_allclose(channel_point(table, hidden), (0, 0), atol=1e-12)


def test_theorem_5_1_is_loose():
    problem = np.diag([4, 1]), [0, 1], [1, 1]
    assert printed.theorem_5_1(*problem) == pytest.approx(1.25)
    assert gaussian_region(*problem).e_y.utility == pytest.approx(0.8)


def test_theorem_5_1_is_valid():
    for root, y, a in zip(*np.random.default_rng(0).normal(size=(3, 50, 3, 3)), strict=True):
        problem = root @ root.T, y[0], a[0]
        assert printed.theorem_5_1(*problem) >= gaussian_region(*problem).e_y.utility - 1e-9


def test_theorem_5_2_is_false():
    assert printed.theorem_5_2(*PROBLEM) == pytest.approx(1.25)
    assert_allclose(linear_point(*PROBLEM, matrix=[1, 1]), (5, 0.2))
    assert_allclose(gaussian_region(*PROBLEM).e_a, (5, 0.2))


def test_both_are_right_for_an_isotropic_covariance():
    problem = 3 * np.eye(3), [1, 2, 0], [-2, 0.5, 1]
    region = gaussian_region(*problem)
    assert printed.theorem_5_1(*problem) == pytest.approx(region.e_y.utility)
    assert printed.theorem_5_2(*problem) == pytest.approx(region.e_a.leakage)


def test_theorem_5_3_lacks_a_square():
    problem = np.eye(2), [1, 0], [0.6, 0.8]
    assert printed.theorem_5_3(*problem, 1) == pytest.approx(-0.632, abs=5e-4)
    assert gaussian_region(*problem).game_value(1) == pytest.approx(-0.8)
    unit_covariance = printed.theorem_5_3(*PROBLEM, 2)
    assert unit_covariance == pytest.approx(gaussian_region(*PROBLEM).game_value(2))


@pytest.mark.parametrize(
    ("rho", "alpha", "as_printed", "expected"),
    [(0.6, 0.1, 0.9, 0.9), (-0.6, 0.1, 0.324, 0.9), (0.6, 1, 0.36, 1)],
)
def test_the_posters_curve(rho, alpha, as_printed, expected):
    assert printed.poster_curve(rho, alpha) == pytest.approx(as_printed)
    assert RegressionRegion(1, 1, rho).frontier(alpha) == pytest.approx(expected)


def test_scaling_a_representation_does_not_scale_what_it_explains():
    assert_allclose(linear_point([[1]], [1], [1], matrix=[0.5]), (1, 1))


def test_sign_labels_fall_short_of_the_regression_frontier():
    """With no leakage, a symbol is a posterior on the four cells under which E[A|Z] = 0."""
    # Var E[Y|Z] is convex in the posterior, so its vertices suffice: Y is a function of A.
    posteriors = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 0, 1], [0, 1, 1, 0]]) / 2
    explained = (posteriors @ [-1, -1, 1, 1]) ** 2
    best = linprog(-explained, A_eq=posteriors.T, b_eq=[0.4, 0.1, 0.1, 0.4])
    assert -best.fun == pytest.approx(0.4)
    assert RegressionRegion(1, 1, 0.6).optimum(math.inf).utility == pytest.approx(0.64)
