import math
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm

from invrep.theory import (
    RegressionRegion,
    gaussian_region,
    linear_code,
    linear_point,
    mix_points,
    region_from_dict,
    revealing_code,
)

SAMPLE_COUNT = 200_000


@pytest.fixture(params=range(5))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def problem(rng):
    """Σ, y and a."""
    root = rng.normal(size=(4, 4))
    return root @ root.T, *rng.normal(size=(2, 4))


def predict_least_squares(z, x):
    """The least-squares prediction of x from z."""
    return z @ np.linalg.lstsq(z, x)[0]


@pytest.mark.parametrize(
    ("rho", "lam", "point", "value"),
    [
        (0.6, 1, (0.9, 0.1), 0.8),
        (0.6, 5, (0.723607, 0.008065), 0.683282),
        (-0.3, 2, (0.958732, 0.009991), 0.938749),
    ],
)
def test_reference_values_to_six_digits(rho, lam, point, value):
    best = RegressionRegion(1, 1, rho).optimum(lam)
    assert_allclose([*best, best.lower, best.upper], [*point, value, value], rtol=0, atol=5e-7)


@pytest.mark.parametrize("lam", [0.1, 1, 30])
def test_an_eigenvalue_computation_agrees(problem, lam):
    cov, y, a = problem
    region, root = gaussian_region(*problem), sqrtm(cov)
    values, vectors = np.linalg.eigh(root @ (lam * np.outer(a, a) - np.outer(y, y)) @ root)
    assert_allclose(region.eigenvalues(lam), values[[-1, 0]])
    assert_allclose(region.optimum(lam), (np.array([y, a]) @ root @ vectors[:, 0]) ** 2)
    assert region.game_value(lam) == pytest.approx(y @ cov @ y - lam * a @ cov @ a + values[0])


def test_a_semidefinite_programme_agrees_under_a_budget(problem):
    cp = pytest.importorskip("cvxpy")
    cov, y, a = problem
    region, m = gaussian_region(*problem), cp.Variable(cov.shape, PSD=True)
    budget = region.e_a.leakage / 3
    programme = cp.Problem(cp.Maximize(y @ m @ y), [m << cov, a @ m @ a <= budget])
    assert programme.solve(cp.CLARABEL) == pytest.approx(region.frontier(budget), rel=1e-5)


def test_noise_follows_theorem_c_3():
    var_y, var_a, rho, lam, noise_y, noise_a = 2, 3, -0.5, 4, 0.7, 0.2
    total = lam * var_a + var_y
    root = math.sqrt(total**2 - 4 * lam * rho**2 * var_y * var_a)
    expected = (total - root) / 2 + noise_y - lam * (var_a + noise_a)
    actual = RegressionRegion(var_y, var_a, rho).game_value(lam, noise_y, noise_a)
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("lam", [10**6, 10**12, 10**15])
def test_no_digits_cancel_at_large_lambda(lam):
    exact = (1 - lam + (Decimal(1 + lam) ** 2 - lam).sqrt()) / 2
    assert RegressionRegion(1, 1, 0.5).optimum(lam).lower == pytest.approx(float(exact), abs=1e-11)


@pytest.mark.parametrize(
    ("moments", "e_y", "e_a"),
    [
        ((2, 3, -0.6), (1.28, 0), (2, 1.08)),
        ((2, 3, 0), (2, 0), (2, 0)),
        ((2, 3, 1), (0, 0), (2, 3)),  # Corollaries 5.1 and 5.2
        ((2, 3, -1), (0, 0), (2, 3)),
        ((0, 3, 0.5), (0, 0), (0, 0)),
        ((2, 0, 0.5), (2, 0), (2, 0)),
    ],
)
def test_the_ends_of_the_frontier(moments, e_y, e_a):
    region = region_from_dict(RegressionRegion(*moments).to_dict())
    assert_allclose([region.e_y, region.e_a], [e_y, e_a], atol=1e-12)
    assert_allclose([region.within(0), region.within(math.inf)], [e_y, e_a], atol=1e-12)
    assert_allclose(region.curve(7)[[0, -1]], [e_y, e_a], atol=1e-12)
    assert all(map(region.contains, region.boundary(7)))


def test_perfect_correlation_leaves_only_the_diagonal():
    region = RegressionRegion(2, 4, -1)
    assert_allclose([region.optimum(0.49), region.optimum(0.51)], [(2, 4), (0, 0)], atol=1e-12)
    assert [region.contains((0.5, c)) for c in (0.99, 1, 1.01)] == [False, True, False]


def test_the_frontier_is_concave_and_monotone(problem):
    region = gaussian_region(*problem)
    utilities = [region.frontier(c) for c in np.linspace(0, region.var_a, 200)]
    assert np.diff(utilities).min() >= 0
    assert np.diff(utilities, 2).max() <= 1e-12


def test_no_linear_encoder_leaves_the_region(problem, rng):
    region = gaussian_region(*problem)
    points = [
        linear_point(*problem, rng.normal(size=(size, 4)), noise)
        for size in (1, 2, 3, 4) * 5
        for noise in (0, 0.5)
    ]
    assert all(map(region.contains, [*points, mix_points(points, rng.random(40))]))


def test_the_optimal_linear_encoder_attains_its_point(problem, rng):
    cov, y, a = problem
    region, x = gaussian_region(*problem), rng.multivariate_normal(np.zeros(4), cov, SAMPLE_COUNT)
    budget = region.e_a.leakage / 2
    cases = [({"lam": lam}, region.optimum(lam)) for lam in (0, 2, math.inf)]
    for setting, point in [*cases, ({"budget": budget}, region.within(budget))]:
        w = linear_code(*problem, **setting)
        assert_allclose(linear_point(*problem, w), point, atol=1e-9)
        sampled = predict_least_squares(x @ w[:, None], x @ np.array([y, a]).T).var(axis=0)
        assert_allclose((sampled - point) / region.corner, 0, atol=5 * math.sqrt(2 / SAMPLE_COUNT))


def test_a_linear_encoder_dilutes_a_target_that_is_the_attribute():
    problem = np.diag([1, 2]), [2, 0], [-1, 0]
    assert_allclose(linear_point(*problem, linear_code(*problem, budget=0.25)), (1, 0.25))


def test_noise_units_and_repeats_in_a_linear_encoder():
    assert_allclose(linear_point([[1]], [1], [2], [1], noise=2), (0.2, 0.8))
    cov, y, a = np.diag([1e12, 1e-12]), [1e-6, 0], [0, 1e6]
    assert_allclose(linear_point(cov, y, a, np.eye(2)), (1, 1))
    assert_allclose(linear_point(cov, y, a, [[1, 0], [3, 0], [0, 0]]), (1, 0), atol=1e-12)


@pytest.mark.parametrize("rank", [3, 2])
def test_the_revealing_encoder_explains_any_matrix_below_the_covariance(rng, rank):
    root, rotation = rng.normal(size=(3, rank)), np.linalg.qr(rng.normal(size=(rank, rank)))[0]
    cov, explained = root @ root.T, root @ (rotation * rng.random(rank)) @ rotation.T @ root.T
    x = rng.normal(size=(SAMPLE_COUNT, rank)) @ root.T
    z = revealing_code(cov, explained).encode(x, rng)
    # X is Gaussian, so E[X|Z] is linear once the pattern of revealed directions is fixed.
    patterns, means = z[:, rank:] @ 2 ** np.arange(rank), np.empty_like(x)
    for pattern in np.unique(patterns):
        rows = patterns == pattern
        means[rows] = predict_least_squares(z[rows, :rank], x[rows])
    scale = np.sqrt(np.outer(cov.diagonal(), cov.diagonal()))
    assert_allclose((np.cov(means.T) - explained) / scale, 0, atol=5 * math.sqrt(2 / SAMPLE_COUNT))
