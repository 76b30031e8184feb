"""The posterior solver against reference values, other solvers and the definitions."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy, norm

from invrep.theory import ClassificationRegion, PosteriorRegion, _saddle

SYMMETRIC = np.array([[0.4, 0.1], [0.1, 0.4]])
GRADES = np.array([[0.25, 0.05], [0.15, 0.15], [0.1, 0.3]])


def build_noiseless_joint(table):
    """The state is the cell (y, a)."""
    return np.diag(np.ravel(table)).reshape(-1, *np.shape(table))


def build_noisy_joint(target_noise, attribute_noise=0.0):
    target, attribute = ([[1 - e, e], [e, 1 - e]] for e in (target_noise, attribute_noise))
    return np.einsum("sij,iy,ja->sya", build_noiseless_joint(SYMMETRIC), target, attribute)


def draw_joint(*shape):
    return np.random.default_rng(shape).gamma(0.5, size=shape)


def compute_information(table, values):
    """I(L;Z), or Var E[L|Z] if L has `values`, for masses [Z, L], times their total."""
    mass, by_symbol, by_label = table.sum(), table.sum(axis=1), table.sum(axis=0)
    if not mass:
        return 0.0
    if values is None:
        nats = entropy(by_symbol) + entropy(by_label) - entropy(table.ravel())
        return mass * nats / math.log(2)
    means = (table @ values)[by_symbol > 0] / by_symbol[by_symbol > 0]
    return by_symbol[by_symbol > 0] @ (means - by_label @ values / mass) ** 2


def compute_point(joint, channel, conditional=False, target_values=None, attribute_values=None):
    """A channel's point from the definitions, sharing no code with the solver."""
    masses = np.einsum("sya,sz->yza", joint / joint.sum(), channel)
    tables = masses if conditional else [masses.sum(axis=0)]
    return (
        compute_information(masses.sum(axis=2).T, target_values),
        sum(compute_information(table, attribute_values) for table in tables),
    )


@pytest.mark.parametrize(
    ("joint", "options", "values", "point"),
    [
        (build_noisy_joint(0), {}, [0.508621, 0.432258, 0.414902], (0.4699, 0.0075)),
        (build_noisy_joint(0.1), {}, [0.236457, 0.220848, 0.216462], (0.2300, 0.0018)),
        (build_noisy_joint(0.1, 0.2), {}, [0.339768, 0.240052, 0.224528], (0.2757, 0.0071)),
        (
            build_noisy_joint(0.1),
            {"conditional": True},
            [0.338599, 0.256096, 0.228880],
            (0.3125, 0.0113),
        ),
        (
            build_noiseless_joint(GRADES),
            {"target_values": [-1, 0, 2]},
            [1.355166, 1.215268, 1.170578],
            (1.2896, 0.0149),
        ),
        (
            build_noiseless_joint(GRADES.T),
            {"attribute_values": [-1, 0, 2]},
            [0.637650, 0.613963, 0.606821],
            (0.6287, 0.0029),
        ),
    ],
)
def test_reference_values(joint, options, values, point):
    region = PosteriorRegion(joint, **options)
    for lam, expected in zip((2, 5, 10), values, strict=True):
        best = region.optimum(lam)
        assert_allclose([best.lower, best.upper], expected, rtol=0, atol=1e-5)
    assert_allclose(region.optimum(5), point, rtol=0, atol=2e-4)


def test_sign_labels_keep_two_fifths_of_the_variance_without_leakage():
    values = {"target_values": [-1, 1], "attribute_values": [-1, 1]}
    best = PosteriorRegion(build_noisy_joint(0), **values).e_y
    assert best.lower <= 0.4 <= best.upper <= best.lower + 1e-6


def test_a_gaussian_target_keeps_its_noise_variance_without_leakage():
    noise = norm.ppf((np.arange(100) + 0.5) / 100)
    attribute = np.repeat([0, 1], 100)
    means = 0.6 * (2 * attribute - 1) + 0.8 * np.tile(noise / noise.std(), 2)
    best = PosteriorRegion.from_posteriors(
        np.ones(200), means, np.eye(2)[attribute], target_variance=1
    ).e_y
    assert best.lower <= 0.64 <= best.upper <= best.lower + 1e-4


@pytest.mark.parametrize(("class_count", "max_gap", "count"), [(None, 1e-4, 40), (3, 5e-3, 6)])
def test_random_problems_are_certified_and_attained(
    posterior_benchmark, class_count, max_gap, count
):
    rng = np.random.default_rng(0)
    for _ in range(count):
        joint, options = posterior_benchmark.draw_problem(rng, class_count, max_states=80)
        region, lam = PosteriorRegion(joint, **options), posterior_benchmark.draw_lambda(rng)
        best, channel = region.optimum(lam), region.channel(lam)
        scale = region.totals.utility or 1 if "target_values" in options else 1
        assert 0 <= best.upper - best.lower <= max_gap * scale
        assert_allclose(compute_point(joint, channel, **options), best, rtol=1e-9, atol=1e-12)
        assert_allclose(region.compute_point(channel), best, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize(("attribute_count", "conditional"), [(2, False), (4, False), (3, True)])
def test_cvxpy_agrees(posterior_benchmark, attribute_count, conditional):
    pytest.importorskip("cvxpy")
    joint = draw_joint(9, 2, attribute_count)
    compute_value = posterior_benchmark.build_cvxpy_solver(joint, 1e-4, conditional)
    region = PosteriorRegion(joint, conditional=conditional)
    for lam in 0.5, 4:
        best = region.optimum(lam)
        assert best.lower - 1e-4 <= compute_value(lam) <= best.upper + 1e-5


@pytest.mark.parametrize(
    ("shape", "max_gap"), [((2, 2), 1e-6), ((2, 6), 1e-6), ((3, 3), 5e-4), ((5, 3), 1e-3)]
)
@pytest.mark.parametrize("lam", [0, 0.5, 3, 1e4, 1e12, math.inf])
def test_the_noiseless_solver_agrees(shape, max_gap, lam):
    table = draw_joint(*shape)
    expected = ClassificationRegion(table).optimum(lam)
    actual = PosteriorRegion(build_noiseless_joint(table)).optimum(lam)
    assert actual.lower <= expected.upper
    assert expected.lower <= actual.upper <= actual.lower + max_gap


@pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (2, {}),
        (2, {"conditional": True}),
        (2, {"conditional": True, "attribute_values": np.array([0, 1, 5])}),
        (3, {"target_values": np.array([-1, 0, 4])}),
        (3, {}),
        (5, {}),
    ],
)
def test_no_random_channel_exceeds_the_upper_bound(class_count, options):
    joint, rng = draw_joint(10, class_count, 3), np.random.default_rng(0)
    region = PosteriorRegion(joint, **options)
    best, upper = region.channel(2), region.optimum(2).upper
    # An arbitrary channel is far from optimal, so most are perturbations of the optimum.
    for distance in [1, 0.1, 1e-3, 1e-5] * 10:
        noise = rng.dirichlet(np.full(best.shape[1] + 1, 0.2), len(joint))
        channel = distance * noise + (1 - distance) * np.pad(best, [(0, 0), (0, 1)])
        utility, leakage = compute_point(joint, channel, **options)
        assert utility - 2 * leakage <= upper
        assert_allclose(region.compute_point(channel), (utility, leakage), atol=1e-12)


@pytest.mark.parametrize("lam", [0.5, 5, math.inf])
def test_the_many_class_bounds_contain_the_value_of_an_equivalent_problem(lam):
    """Splitting a class at random changes no information, but selects the many-class method."""
    joint = draw_joint(20, 3, 2)
    expected = PosteriorRegion(joint).optimum(lam)
    region = PosteriorRegion(np.concatenate([joint / 2, joint / 2], axis=1))
    actual = region.optimum(lam)
    assert expected.lower - 2e-3 <= actual.lower <= expected.upper
    assert expected.lower <= actual.upper < region.corner.utility - 0.01


def test_ties_at_lambda_zero_go_to_least_leakage():
    region = PosteriorRegion(build_noisy_joint(0.1))
    assert_allclose(region.channel(0), [[1, 0], [1, 0], [0, 1], [0, 1]])
    assert_allclose(region.e_a, (region.corner.utility, 0.278072), atol=5e-7)
    assert region.corner.leakage == pytest.approx(1)


def test_conditional_invariance_costs_nothing_without_noise():
    region = PosteriorRegion(build_noisy_joint(0), conditional=True)
    assert_allclose([region.e_y, region.optimum(3), *region.curve(3)], [(1, 0)] * 5, atol=1e-12)


@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_the_units_of_continuous_labels_only_rescale_the_result(factor):
    joint, values = draw_joint(8, 3, 3), np.array([-1.0, 0, 2])
    expected = PosteriorRegion(joint, target_values=values, attribute_values=values).optimum(3)
    rescaled = factor * (values + 1e6)
    actual = PosteriorRegion(joint, target_values=rescaled, attribute_values=rescaled).optimum(3)
    assert_allclose(np.divide([actual.lower, actual.upper], factor**2), expected.lower, atol=1e-6)


@pytest.mark.parametrize(
    ("joint", "options"),
    [
        (np.ones((1, 1, 1)), {}),
        (draw_joint(1, 2, 2), {}),
        (draw_joint(5, 1, 3), {}),
        (draw_joint(5, 3, 1), {}),
        (np.ones((4, 2, 2)), {"conditional": True}),
        (draw_joint(5, 2, 2), {"target_values": [3, 3]}),
        (draw_joint(5, 2, 2), {"attribute_values": [0.1, 0.1]}),
    ],
)
def test_a_degenerate_problem_has_no_tradeoff(joint, options):
    region = PosteriorRegion(joint, **options)
    points = [region.e_y, region.optimum(1), region.e_a, region.within(0.1), *region.curve(3)]
    assert_allclose(points, [(region.corner.utility, 0)] * 7, atol=1e-12)
    assert_allclose(region.channel(budget=0).sum(axis=1), 1)
    assert region.contains(region.corner)


@pytest.mark.parametrize("class_count", [2, 3, 4])
def test_the_step_limit_widens_the_bounds_and_does_not_raise(monkeypatch, class_count):
    joint = draw_joint(6, class_count, 2)
    expected = PosteriorRegion(joint).optimum(4)
    monkeypatch.setattr(_saddle, "MAX_STEPS", 2)
    region = PosteriorRegion(joint)
    actual, utility = region.optimum(4), region.frontier(expected.leakage)
    assert actual.lower < expected.lower <= expected.upper < actual.upper
    assert utility.lower <= expected.utility <= utility.upper


@pytest.mark.parametrize("lam", [0.5, 5, math.inf])
def test_damped_steps_converge_where_mehrotra_steps_stall(monkeypatch, lam):
    def keep_gap(system):
        return system.iterate.x * system.iterate.z

    monkeypatch.setattr(_saddle._SaddleNewtonSystem, "compute_mehrotra_target", keep_gap)
    best = PosteriorRegion(draw_joint(5, 2, 3)).optimum(lam)
    assert 0 <= best.upper - best.lower <= 1e-6
