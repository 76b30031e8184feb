"""Mixed labels and conditional leakage, counted and probed."""

import numpy as np
import pytest
from measurement_benchmarks.common import LABEL_SETTINGS
from measurement_benchmarks.coverage import simulate_mixed_coverage

import invrep
from invrep.measurement import build_sample_region, encode_labels, estimate_from_counts
from invrep.measurement._probes import ProbeEstimator
from invrep.theory import PosteriorRegion
from invrep.variables import ContinuousVariable, DataSchema, DiscreteVariable

TABLE = np.array([[0.25, 0.05], [0.15, 0.15], [0.1, 0.3]])
VALUES = np.array([-1.0, 0.0, 2.0])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("row_count", "sampling"),
    [(500, "copies"), (3_000, "rows"), (2_000, "table"), (250_000, "stratified")],
)
@pytest.mark.parametrize("setting", list(LABEL_SETTINGS)[1:])
def test_intervals_cover_the_point_and_its_regret(rng, setting, row_count, sampling):
    coverage, half_width = simulate_mixed_coverage(rng, setting, 1, row_count, sampling, 200)
    assert (coverage >= 0.9).all()
    assert half_width < 7 / np.sqrt(row_count)


def test_a_stratified_sample_of_mixed_labels_has_a_narrow_regret_interval():
    states = np.eye(6).reshape(6, 3, 2) * TABLE
    channel = PosteriorRegion(states, target_values=VALUES).channel(5).T.reshape(-1, 3, 2)
    point = estimate_from_counts(np.round(channel * 2**21 / 6), TABLE, target_values=VALUES)
    low, high = point.value_interval(5)
    assert low < 1.215268 < high < low + 0.001


def test_the_errors_of_mixed_labels_are_correlated(rng):
    y = rng.integers(2, size=5_000)
    z = np.where(rng.random(len(y)) < 0.8, y, 1 - y)
    errors = invrep.measure(z, y, y, attribute_kind="continuous").point.errors
    assert errors[2] > 0.8 * np.sqrt(errors[0] * errors[1])


def test_each_label_has_its_own_unit_with_no_option(rng):
    a = rng.integers(2, size=4_000)
    y = 3 * a + rng.standard_normal(len(a))
    result = invrep.measure(a, y, a)
    assert (result.kind, result.region.axis_units) == ("mixed", ("variance", "bits"))
    assert tuple(result.point) == pytest.approx((2.25, 1), rel=0.05)
    assert f"Var(Y) = {y.var():.4g}" in repr(result)
    assert tuple(invrep.measure(a, a, y).point) == pytest.approx(tuple(result.point)[::-1])


def test_the_sample_region_of_mixed_labels_has_the_reference_value():
    y, a = np.unravel_index(
        np.repeat(np.arange(6), np.rint(100 * TABLE).astype(int).ravel()), (3, 2)
    )
    region = build_sample_region(*encode_labels(VALUES[y], a, target_kind="continuous"))
    assert region.optimum(5).lower == pytest.approx(1.215268, abs=2e-5)


def test_the_sample_region_of_many_values_is_a_tight_outer_bound(rng):
    a = np.arange(20_000) % 2
    y = 0.6 * (2 * a - 1) + 0.8 * rng.standard_normal(len(a))
    region = build_sample_region(*encode_labels(y, a))
    assert y.var() <= region.corner.utility < 1.001 * y.var()
    # The mean of the two groups' quantiles is independent of A, and is optimal at no leakage.
    best = ((np.sort(y[a == 0]) + np.sort(y[a == 1])) / 2).var()
    assert best <= region.e_y.upper < best + 0.001


@pytest.mark.parametrize("attribute_kind", ["discrete", "continuous"])
@pytest.mark.parametrize("noise", [0.0, 0.1], ids=["counted", "probed"])
def test_conditional_leakage_is_what_z_adds_to_y(rng, noise, attribute_kind):
    y = rng.integers(2, size=6_000)
    flips = rng.random(len(y)) < 0.2
    a, options = y ^ flips, {"conditional": True, "attribute_kind": attribute_kind}
    offsets = noise * rng.random(len(y))
    assert invrep.measure(y + offsets, y, a, **options).point.leakage < 0.002
    # The flips are independent of A, and determine it given Y.
    result = invrep.measure(flips + offsets, y, a, **options)
    expected = {"discrete": 0.7219, "continuous": 0.16}[attribute_kind]
    assert result.point.kind == ("probed" if noise else "counted")
    assert result.point.leakage == pytest.approx(expected, rel=0.04)
    assert result.region.optimum(5).lower == pytest.approx(1, abs=0.002)


def test_a_rare_class_of_y_is_not_probed(rng):
    y = np.where(np.arange(5_000) < 3, 1, 0)
    z, a = rng.standard_normal((2, len(y)))
    schema = DataSchema(1, DiscreteVariable(2), ContinuousVariable(), conditional=True)
    indices = np.arange(len(y))
    point = ProbeEstimator(z[:, None], y, a, indices, indices, schema, 0).estimate_point(None)
    assert point.leakage < 0.005


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_values": [1, 2, 3]}, "target_values must be 2 finite numbers"),
        ({"target_values": [1, 2], "conditional": True}, "needs a discrete target"),
    ],
)
def test_invalid_values_of_a_table_are_refused(options, message):
    with pytest.raises(invrep.InputError, match=message):
        estimate_from_counts(np.ones((2, 2, 2)), **options)
