"""Metrics against scikit-learn and fairlearn, and on held-out rows."""

import numpy as np
import pytest
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from scipy.stats import norm
from sklearn.metrics import accuracy_score, roc_auc_score

import invrep
from invrep.measurement import compute_metrics, compute_quantile_bins, compute_table_metrics
from invrep.measurement._symbols import build_contingency_table
from invrep.variables import ContinuousVariable, DataSchema, DiscreteVariable

BINARY = DataSchema(1, DiscreteVariable(2), DiscreteVariable(2))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_rows(rng, y_count, a_count):
    masses = rng.dirichlet(np.ones(12 * y_count * a_count))
    return np.unravel_index(rng.choice(len(masses), 3_000, p=masses), (12, y_count, a_count))


@pytest.mark.parametrize(("y_count", "a_count"), [(2, 2), (2, 4), (3, 3)])
def test_table_metrics_match_scikit_learn_and_fairlearn(rng, y_count, a_count):
    z, y, a = draw_rows(rng, y_count, a_count)
    table = build_contingency_table((z, y, a))
    schema = DataSchema(1, DiscreteVariable(y_count), DiscreteVariable(a_count))
    metrics = compute_table_metrics(table, schema)
    predicted = table.sum(2).argmax(1)[z]
    posteriors = (table.sum(1) / table.sum((1, 2))[:, None])[z]
    classes = range(y_count)
    assert metrics.to_dict() == pytest.approx(
        {
            "accuracy": accuracy_score(y, predicted),
            "demographic_parity_gap": max(
                demographic_parity_difference(y == c, predicted == c, sensitive_features=a)
                for c in classes
            ),
            "equalized_odds_gap": equalized_odds_difference(y, predicted, sensitive_features=a)
            if y_count == 2
            else max(
                demographic_parity_difference(
                    y[y == k], predicted[y == k] == c, sensitive_features=a[y == k]
                )
                for k in classes
                for c in classes
            ),
            "attacker_accuracy": accuracy_score(a, posteriors.argmax(1)),
            "attacker_auc": roc_auc_score(
                a, posteriors[:, 1] if a_count == 2 else posteriors, multi_class="ovr"
            ),
            "quantile_leakage": None,
        }
    )


def test_a_table_is_scored_with_the_classifier_of_fit_masses():
    z_is_y = np.array([[[4, 1], [0, 0]], [[0, 0], [1, 4]]])
    assert compute_table_metrics(z_is_y, BINARY, fit_masses=z_is_y[::-1]).accuracy == 0
    with pytest.raises(invrep.InputError, match="masses must be a"):
        compute_table_metrics(-z_is_y, BINARY)


def test_counted_metrics_are_not_scored_on_the_rows_that_they_were_fitted_on(rng):
    z, y, a = rng.integers([[500], [2], [2]], size=(3, 8_000))
    in_sample = compute_table_metrics(build_contingency_table((z, y, a)), BINARY)
    assert in_sample.attacker_auc > 0.6
    result = invrep.measure(z, y, a)
    assert result.point.kind == "counted"
    assert result.metrics.accuracy == pytest.approx(0.5, abs=0.02)
    assert result.metrics.attacker_auc == pytest.approx(0.5, abs=0.02)
    groups = np.arange(len(z)).repeat(5)
    copied = compute_metrics(z[groups], y[groups], a[groups], BINARY, groups=groups)
    assert copied == result.metrics


def test_a_constant_has_no_gap_and_an_auc_of_one_half(rng):
    y, a = rng.random((2, 200)) < 0.3
    metrics = invrep.measure(np.zeros(200), y, a).metrics
    assert (metrics.accuracy, metrics.attacker_auc) == pytest.approx((1 - y.mean(), 0.5))
    assert metrics.demographic_parity_gap == metrics.equalized_odds_gap == 0


def test_probed_metrics_are_those_of_the_bayes_classifiers(rng):
    y, a = rng.integers(2, size=(2, 30_000))
    result = invrep.measure(2 * y + a + rng.standard_normal(len(y)), y, a)
    assert result.point.kind == "probed"
    assert result.metrics.accuracy == pytest.approx(norm.cdf([0.5, 1.5]).mean(), abs=0.015)
    expected_gap = norm.cdf(1.5) - norm.cdf(0.5)
    assert result.metrics.demographic_parity_gap == pytest.approx(expected_gap, abs=0.03)
    expected_auc = norm.cdf(np.array([1, 1, 3, -1]) / np.sqrt(2)).mean()
    assert result.metrics.attacker_auc == pytest.approx(expected_auc, abs=0.02)
    assert f"AUC {result.metrics.attacker_auc:.4f}" in repr(result)
    assert result.to_dict()["metrics"]["accuracy"] == result.metrics.accuracy


@pytest.mark.parametrize("noise", [0.0, 0.1], ids=["counted", "probed"])
def test_quantile_leakage_finds_an_attribute_in_the_spread(rng, noise):
    a, y = rng.standard_normal((2, 6_000))
    is_extreme = np.isin(compute_quantile_bins(a), [0, 3])
    result = invrep.measure(is_extreme + noise * rng.random(len(a)), y, a)
    assert result.point.leakage < 0.01
    metrics = result.metrics.to_dict()
    assert metrics.pop("quantile_leakage") == pytest.approx(1, abs=0.02)
    assert set(metrics.values()) == {None}


def test_a_table_of_quartiles_gives_quantile_leakage():
    schema = DataSchema(1, DiscreteVariable(1), ContinuousVariable())
    metrics = compute_table_metrics([[[1, 0, 0, 1]], [[0, 1, 1, 0]]], schema)
    assert metrics.quantile_leakage == pytest.approx(1)
    assert metrics.attacker_auc is metrics.demographic_parity_gap is None
