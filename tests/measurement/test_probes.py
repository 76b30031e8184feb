"""Probed points: tight lower bounds that rare or repeated values do not inflate."""

import numpy as np
import pytest
from measurement_benchmarks.common import estimate_as
from scipy.special import entr, expit

from invrep.measurement._probes import _generate_splits

COVARIANCE = np.array([[4.0, 0.6], [0.6, 0.25]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_gaussian_representation_is_measured_in_the_labels_units(rng):
    labels, weights = rng.multivariate_normal([10, -3], COVARIANCE, 50_000), np.array([1, -1.0])
    truth = (COVARIANCE @ weights) ** 2 / (weights @ COVARIANCE @ weights)
    point = estimate_as(np.exp(labels @ weights), *labels.T, "regression", truth=COVARIANCE)
    assert (np.abs(np.array(point) - truth) < 0.01 * np.diag(COVARIANCE)).all()


def test_small_leakage_survives_model_selection(rng):
    leakages = []
    for seed in range(8):
        z, noise = rng.standard_normal((2, 50_000))
        a = 0.1 * z + np.sqrt(0.99) * noise
        leakages.append(estimate_as(z, z, a, "regression", seed, [[1, 0.1], [0.1, 1]]).leakage)
    assert np.mean(leakages) == pytest.approx(0.01, rel=0.05)


def test_a_noisy_bit_is_measured_in_bits(rng):
    y, a = rng.integers(2, size=(2, 50_000))
    z = 2 * y - 1 + rng.standard_normal(len(y))
    posterior = expit(2 * (1 + rng.standard_normal(1_000_000)))
    truth = 1 - (entr(posterior) + entr(1 - posterior)).mean() / np.log(2)
    point = estimate_as(z, y, a, "classification")
    assert point.utility == pytest.approx(truth, abs=0.02)
    assert point.leakage < 0.001


def test_intervals_of_a_good_probe_cover_the_truth(rng):
    covered = []
    for seed in range(40):
        z, noise = rng.standard_normal((2, 5_000))
        point = estimate_as(z, z + noise, np.zeros(len(z)), "regression", seed)
        covered.append(point.utility_interval[0] <= 1 <= point.utility_interval[1])
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e200])
def test_the_scale_of_a_representation_does_not_matter(rng, scale):
    y, a = rng.integers(2, size=(2, 5_000))
    z = np.column_stack([y + rng.random(len(y)) / 2, scale * (a + rng.random(len(a)) / 2)])
    assert min(estimate_as(z, y, a, "classification")) > 0.98


def test_many_classes_with_one_that_is_seen_once(rng):
    y = rng.integers(6, size=5_000)
    a = np.where(np.arange(len(y)) == 0, 2, rng.integers(2, size=len(y)))
    point = estimate_as(y + rng.random(len(y)) / 2, y, a, "classification")
    assert point.utility == pytest.approx(np.log2(6), abs=0.03)
    assert point.leakage < 0.005


NEAR_UNIQUE = {
    "identifiers": lambda rng, row_count: rng.permutation(row_count),
    "two rows a symbol": lambda rng, row_count: rng.integers(row_count // 2, size=row_count),
    "rounded numbers": lambda rng, row_count: rng.standard_normal(row_count).round(3),
    "a common symbol and a long tail": lambda rng, row_count: np.maximum(
        rng.permutation(row_count), 5_600
    ),
}


@pytest.mark.parametrize("kind", ["classification", "regression"])
@pytest.mark.parametrize("name", NEAR_UNIQUE)
def test_near_unique_values_do_not_inflate_leakage(rng, name, kind):
    y, a = rng.integers(2, size=(2, 6_000))
    point = estimate_as(NEAR_UNIQUE[name](rng, len(y)), y, a, kind)
    assert point.kind == "probed"
    assert max(point) < 0.005 * (1 if kind == "classification" else a.var())


@pytest.mark.parametrize("copies", [2, 20])
def test_copies_of_a_row_do_not_inflate_leakage(rng, copies):
    record_count = 6_000 // copies
    z, (y, a) = rng.standard_normal(record_count), rng.integers(2, size=(2, record_count))
    groups = np.repeat(np.arange(record_count), copies)
    point = estimate_as(*(np.repeat(x, copies) for x in (z, y, a)), "classification", groups=groups)
    assert point.kind == "probed"
    assert max(point) < 0.02


def test_a_well_sampled_discrete_representation_is_counted(rng):
    z = rng.integers(200, size=10_000)
    vectors = rng.standard_normal((200, 5))[z]
    point = estimate_as(vectors, z % 2, rng.integers(2, size=len(z)), "classification")
    assert point.kind == "counted"
    assert tuple(point) == pytest.approx((1, 0), abs=0.005)


@pytest.mark.parametrize("record_count", [100, 20_000])
def test_probes_are_fitted_selected_and_scored_on_disjoint_records(rng, record_count):
    groups = np.repeat(np.arange(record_count), 2)
    scored = []
    for splits in _generate_splits(groups, rng):
        assert all(len(split) for split in splits)
        assert sum(len(set(groups[split])) for split in splits) == record_count
        scored += list(splits[2])
    assert len(scored) == len(set(scored))


def test_the_seed_determines_the_result(rng):
    z, noise = rng.standard_normal((2, 5_000, 2))
    first, repeated, other = (
        estimate_as(z, *(z + noise).T, "regression", seed) for seed in (0, 0, 1)
    )
    assert first == repeated != other
