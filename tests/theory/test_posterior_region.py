"""The `Region` interface of `PosteriorRegion`, and its input validation."""

import json
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from invrep import InputError
from invrep.theory import (
    ClassificationRegion,
    PosteriorRegion,
    RegressionRegion,
    region_from_dict,
    verdict,
)

JOINT = np.random.default_rng(0).gamma(0.5, size=(40, 2, 3))
OPTIONS = {
    "discrete": {},
    "conditional": {"conditional": True},
    "continuous target": {"target_values": [-1, 2]},
    "continuous attribute": {"attribute_values": [0, 1, 4], "conditional": True},
}
EYE = np.eye(2)


@pytest.fixture(scope="module", params=OPTIONS.values(), ids=OPTIONS)
def region(request):
    return PosteriorRegion(JOINT, **request.param)


def compute_verdict(region, point):
    return verdict(region, point, *((x, x) for x in point), "exact")


def test_each_axis_has_its_unit():
    mixed = PosteriorRegion(JOINT, target_values=[-1, 2])
    assert (mixed.axis_units, mixed.units) == (("variance", "bits"), "mixed")
    assert mixed.transposed.axis_units == ("bits", "variance")
    for region, unit in (
        (ClassificationRegion(EYE), "bits"),
        (RegressionRegion(1, 1, 0), "variance"),
    ):
        assert (region.axis_units, region.units) == ((unit, unit), unit)
    text = compute_verdict(mixed, mixed.corner / np.float64(2)).text
    assert "bits with no less utility" in text
    assert "bits with no more leakage" not in text


def test_the_budget_channel_attains_the_frontier(region):
    best = region.optimum(3)
    bounded = region.within(best.leakage)
    assert best.utility <= bounded.upper <= bounded.lower + 1.2e-4 * max(region.totals.utility, 1)
    point = region.compute_point(region.channel(budget=best.leakage))
    assert point.utility == pytest.approx(bounded.utility, abs=1e-12)
    assert point.leakage <= best.leakage + 1e-12
    assert_allclose([region.within(0), region.within(math.inf)], [region.e_y, region.e_a])


@pytest.mark.parametrize("tradeoff", [{"lam": 0}, {"lam": 3}, {"lam": math.inf}, {"budget": 0.01}])
def test_symbols_are_used_and_distinct(region, tradeoff):
    masses = region.channel(**tradeoff).T @ JOINT.sum(axis=2)
    assert masses.sum(axis=1).min() > 0
    assert np.diff(masses[:, 1] / masses.sum(axis=1)).min() > 0


def test_the_curve_is_concave_and_close_to_its_outer_bound(region):
    curve, outer = region.curve(40), region.compute_outer_curve(40)
    assert_allclose(curve[[0, -1]], [region.e_y, region.e_a])
    rise, run = np.diff(curve, axis=0).T
    assert min(rise.min(), run.min()) > 0
    assert np.diff(rise / run).max() <= 1e-6
    assert_array_equal(outer[:, 1], curve[:, 1])
    assert 0 <= (outer - curve).min() <= (outer - curve).max() <= 5e-4 * region.totals.utility


def test_verdicts(region):
    utility, leakage = region.optimum(3)
    statuses = [
        compute_verdict(region, (factor * utility, leakage)).status for factor in (0.8, 1, 1.05)
    ]
    assert statuses == ["not_optimal", "on_frontier", "outside"]


def test_a_point_between_wide_bounds_is_undecided():
    region = PosteriorRegion(np.random.default_rng(0).gamma(0.5, size=(8, 6, 2)))
    best = region.e_y
    assert best.upper - best.lower > 0.01 * region.corner.utility
    result = compute_verdict(region, best)
    assert result.status == "undecided"
    assert "bounds are too far apart" in result.text


def test_the_outline_matches_the_noiseless_region():
    table = np.array([[5, 1], [2, 4]])
    actual = PosteriorRegion(np.diag(table.ravel()).reshape(4, 2, 2))
    assert_allclose(actual.polygon(), ClassificationRegion(table).polygon(), atol=1e-6)
    assert not actual.contains((0, actual.corner.leakage))


def test_without_a_transpose_the_boundary_is_outer_and_the_polygon_inner():
    region = PosteriorRegion(JOINT, conditional=True)
    utility, leakage = region.corner
    assert region.transposed is None
    assert_allclose(
        region.boundary(3)[-5:-1].T, [[utility, utility, utility / 2, 0], [leakage] * 4]
    )
    assert_allclose(region.polygon()[1:], [region.e_y, region.e_a, *[region.corner] * 2, *0 * EYE])
    assert all(map(region.contains, region.boundary(3)))
    assert not any(map(region.contains, [(utility / 2, 1.01 * leakage), (-0.01, 0), (utility, 0)]))


def test_results_do_not_depend_on_earlier_calls():
    used, fresh = PosteriorRegion(JOINT), PosteriorRegion(JOINT)
    used.curve(6)[:] = 0
    used.channel(2)[:] = 0
    assert used.frontier(0.02) == fresh.frontier(0.02)
    assert_array_equal(used.channel(2), fresh.channel(2))
    assert_array_equal(used.curve(4), fresh.curve(4))


def test_serialization_is_lossless_and_compact(region):
    text = json.dumps(region.to_dict(), indent=2, allow_nan=False)
    assert len(text) < 400 + 11 * (JOINT.size + 3 * len(JOINT))
    for restored in region_from_dict(json.loads(text)), pickle.loads(pickle.dumps(region)):
        assert restored.to_dict() == region.to_dict()
        assert restored.optimum(3) == region.optimum(3)


def test_posteriors_and_means_give_the_region_of_the_joint():
    p, values = JOINT / JOINT.sum(), np.array([0, 1, 4])
    weights, by_target = p.sum(axis=(1, 2)), p.sum(axis=2)
    target, attribute = by_target / weights[:, None], p / by_target[..., None]
    group_means = p.sum(axis=0) @ values / by_target.sum(axis=0)
    variance = (p * (values - group_means[:, None]) ** 2).sum()
    for options, moments, variances in [
        ({}, attribute.astype(np.float32), {}),
        ({"attribute_values": values}, attribute @ values, {"attribute_variance": variance}),
    ]:
        expected = PosteriorRegion(JOINT, conditional=True, **options)
        actual = PosteriorRegion.from_posteriors(
            7 * weights, target, moments, conditional=True, **variances
        )
        assert_allclose(actual.totals, expected.totals, rtol=1e-6)
        assert actual.optimum(2).lower == pytest.approx(expected.optimum(2).lower, abs=1e-4)


def test_empty_states_and_classes_change_nothing():
    padded = PosteriorRegion(np.pad(JOINT, 1), conditional=True)
    expected = PosteriorRegion(JOINT, conditional=True).optimum(2)
    assert padded.optimum(2).lower == pytest.approx(expected.lower, abs=1e-9)
    channel = padded.channel(2)
    assert_allclose(channel[0], padded.weights @ channel)


@pytest.mark.parametrize(
    ("joint", "options", "cause"),
    [
        ([[[1, 2], [3]]], {}, "joint is ragged"),
        (-JOINT, {}, "joint has a negative entry"),
        ([[[]]], {}, "joint is empty"),
        (0 * JOINT, {}, "joint is all zero"),
        (math.nan * JOINT, {}, "joint must be finite"),
        (EYE, {}, "joint must be 3-dimensional"),
        (JOINT, {"target_values": [1, 2, 3]}, r"target_values must have shape \(2,\)"),
        (JOINT, {"attribute_values": [1, 2]}, r"attribute_values must have shape \(3,\)"),
        (JOINT, {"target_values": [0, math.inf]}, "target_values must be finite"),
        (JOINT, {"target_values": [0, 1e200]}, "target_values has an entry of size"),
        (JOINT, {"target_values": [0, 1], "conditional": True}, "needs a discrete target"),
        (JOINT, {"conditional": "no"}, "must be True or False"),
        (np.ones((5001, 1, 1)), {}, "too many states: 5,001"),
        (np.ones((2, 2, 201)), {}, "too many classes of the attribute"),
        (np.ones((2, 13, 100)), {"conditional": True}, "too many pairs of classes"),
        (np.ones((1001, 10, 100)), {"conditional": True}, "too many entries"),
    ],
)
def test_invalid_joint_is_rejected(joint, options, cause):
    with pytest.raises(InputError, match=cause):
        PosteriorRegion(joint, **options)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"weights": [1, -1]}, "weights has a negative entry"),
        ({"target": 2 * EYE}, "target must sum to 1"),
        ({"target": [0, 1]}, "target_variance is not given"),
        ({"target": [0, 1], "target_variance": 0.2}, "below the variance of the means, 0.25"),
        ({"attribute_variance": 1}, "attribute_variance is given"),
        ({"attribute": np.eye(3)}, "must have shape"),
        ({"conditional": True}, "must be 3-dimensional"),
    ],
)
def test_invalid_posteriors_are_rejected(arguments, cause):
    valid = {"weights": [1, 1], "target": EYE, "attribute": EYE}
    with pytest.raises(InputError, match=cause):
        PosteriorRegion.from_posteriors(**valid | arguments)


INVALID_CALLS = {
    "give either": lambda region: region.channel(),
    "lambda must be at least 0": lambda region: region.channel(-1),
    "channel must have shape": lambda region: region.compute_point(EYE),
    "channel must sum to 1": lambda region: region.compute_point(np.ones((40, 2))),
    "points must be an integer": lambda region: region.compute_outer_curve(1),
    "stored posterior region is invalid": lambda region: region_from_dict(
        region.to_dict() | {"weights": {"shape": [40], "data": "AAAA"}}
    ),
}


@pytest.mark.parametrize("cause", INVALID_CALLS)
def test_invalid_call_is_rejected(cause):
    with pytest.raises(InputError, match=cause):
        INVALID_CALLS[cause](PosteriorRegion(JOINT))
