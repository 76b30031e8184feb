"""The frontier that is estimated from X, against known posteriors."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from measurement_benchmarks.common import LABEL_SETTINGS
from measurement_benchmarks.frontier import draw_posterior_problem

import invrep
from invrep.measurement import encode_labels, estimate_region


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("setting", LABEL_SETTINGS)
def test_the_estimate_is_close_to_the_true_frontier(rng, setting):
    x, y, a, region = draw_posterior_problem(rng, setting, 10_000)
    estimate = estimate_region(x, *encode_labels(y, a), LABEL_SETTINGS[setting][2])
    assert estimate.region.axis_units == region.axis_units
    budget = region.optimum(2).leakage
    for actual, expected, (low, high) in [
        (estimate.region.optimum(5), region.optimum(5), estimate.compute_value_interval(5)),
        (estimate.region.e_y, region.e_y, estimate.compute_value_interval(np.inf)),
        (
            estimate.region.within(budget),
            region.within(budget),
            estimate.compute_frontier_interval(budget),
        ),
    ]:
        assert actual.lower == pytest.approx(expected.lower, abs=0.035)  # 3 standard errors
        assert low < actual.lower < high < low + 0.08


def test_noise_has_no_frontier(rng):
    utilities = []
    for _ in range(5):
        labels = encode_labels(*rng.integers(2, size=(2, 1_000)))
        estimate = estimate_region(rng.standard_normal((1_000, 30)), *labels)
        utilities.append(estimate.region.corner.utility)
        assert estimate.compute_value_interval(0)[0] == 0
    assert np.mean(utilities) < 0.002


def test_copies_of_a_record_stay_in_one_fold(rng):
    groups = np.arange(100).repeat(20)
    x, labels = rng.standard_normal((100, 5))[groups], rng.integers(2, size=(2, 100))[:, groups]
    assert estimate_region(x, *encode_labels(*labels)).region.corner.utility > 0.5
    grouped = estimate_region(x, *encode_labels(*labels), groups=groups)
    assert grouped.compute_value_interval(0)[0] == 0


@pytest.mark.parametrize("kind", ["classification", "regression"])
def test_labels_that_x_determines_give_the_noiseless_frontier(kind):
    y, a = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [400, 100, 100, 400], axis=1)
    estimate = estimate_region(np.column_stack([y, a]), *encode_labels(y, a, kind))
    expected = {"classification": 0.4, "regression": 0.1}[kind]
    assert estimate.region.e_y.utility == pytest.approx(expected, abs=0.01)


def test_many_classes_with_one_that_is_seen_once(rng):
    y = np.append(rng.integers(9, size=599), 9)
    x = np.eye(10)[y] + 0.1 * rng.standard_normal((600, 10))
    estimate = estimate_region(x, *encode_labels(y, rng.integers(2, size=600)), conditional=True)
    assert estimate.region.corner.utility == pytest.approx(np.log2(9), abs=0.1)
    assert pickle.loads(pickle.dumps(estimate)).region.corner == estimate.region.corner


def test_measure_compares_with_the_frontier_of_a_data_frame(rng, tmp_path):
    signal, noise, a = rng.integers(2, size=(3, 2_000))
    y = signal ^ (rng.random(len(a)) < 0.1)
    x = pd.DataFrame({"word": np.array(["no", None])[signal], "number": np.where(a, np.nan, noise)})
    result = invrep.measure(noise, y, a, x=x)
    assert result.region.e_y.utility == pytest.approx(0.531, abs=0.06)
    assert result.outer_region.e_y.utility > 0.9
    assert result.verdict.status == "not_optimal"
    assert "a better model of X can beat it" in repr(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["basis"] == "estimated"
    assert invrep.measure(signal, y, a, x=x).verdict.status == "undecided"
    result.plot(tmp_path / "plane.svg")
    assert "stimated" in (tmp_path / "plane.svg").read_text()
