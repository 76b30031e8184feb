"""Invariance on fresh rows, for encoders that are fitted on small tables."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import invrep
from invrep import records
from invrep.runs.diagnostics import compute_diagnostics
from invrep.runs.evaluation import classify_budget
from invrep.runs.summary import format_run_summary
from invrep.sampling import Sampler, Samples
from invrep.theory import ClassificationRegion
from invrep.tradeoff import BUDGET_TOLERANCE
from invrep.training.estimates import LabelStatistics
from invrep.training.folds import assign_folds, select_holdout
from invrep.training.job import FitResult
from invrep.variables import DataSchema, DiscreteVariable

FRESH_ROW_COUNT = 100_000
REGION = ClassificationRegion(np.array([[0.4, 0.1], [0.1, 0.4]]))


def draw_shifted(row_count, seed):
    rng = np.random.default_rng(seed)
    a, x = rng.integers(2, size=row_count), rng.normal(size=(row_count, 10))
    x[:, 1] += a
    return x, (x[:, 0] + x[:, 1] / 2 + a + rng.normal(size=row_count) / 2 > 0.75).astype(int), a


def draw_rounded(row_count, seed):
    """A linear combination of lattice features can be uncorrelated with A and still reveal it."""
    rng = np.random.default_rng(seed)
    a = rng.integers(2, size=row_count).astype(float)
    score, grade = rng.normal(30 + a, 4).round(), rng.normal(12, 1.6, row_count).round() / 4
    y = score / 10 + grade + rng.normal(size=row_count)
    return np.column_stack([score, grade, a]), y, a


def draw_weak_attribute(row_count, seed):
    """X reveals A, which is independent of Y."""
    rng = np.random.default_rng(seed)
    a, x = rng.choice(4, row_count, p=[0.5, 0.28, 0.13, 0.09]), rng.normal(size=(row_count, 6))
    y = x[:, 0] + rng.normal(size=row_count) > -1
    return np.column_stack([x, np.eye(4)[a]]), y.astype(int), a


def draw_heteroscedastic(row_count, seed):
    """The feature that predicts Y is uncorrelated with A, and its magnitude reveals A."""
    rng = np.random.default_rng(seed)
    a, x = rng.normal(size=row_count), rng.normal(size=(row_count, 3))
    x[:, 0] = np.sign(x[:, 0]) * np.exp(a / 2)
    return x, x[:, 0] + x[:, 1] / 2 + rng.normal(size=row_count) / 2, a


def fit_and_measure(draw, row_count, encoder="deterministic", steps=200, **arguments):
    settings = {"encoder.trees": 40} if encoder == "plugin" else {"train.steps": steps}
    model = invrep.InvariantEncoder(encoder, settings=settings, random_state=0, **arguments)
    model.fit(*draw(row_count, 0))
    x, y, a = draw(FRESH_ROW_COUNT, 1)
    z = model.code_.encode(model.features_(pd.DataFrame(x)), seed=0)
    symbols = pd.factorize(z[:, 0])[0]
    point = invrep.measure(
        symbols, y, a, kind=arguments.get("kind"), conditional=arguments.get("conditional", False)
    ).point
    assert point.kind == "counted"
    return point


def build_statistics(targets, attributes, groups, conditional=False):
    schema = DataSchema(1, DiscreteVariable(2), DiscreteVariable(attributes.shape[1]), conditional)
    conditions = schema.get_conditions(targets.argmax(1))
    return LabelStatistics.from_rows(schema, targets, attributes, conditions, groups)


class LinearModule(nn.Linear):
    def __init__(self, dim):
        super().__init__(dim, 2)


@pytest.mark.parametrize(
    "encoder", ["deterministic", "mixture", "stochastic", "plugin", "continuous", LinearModule]
)
def test_budget_holds_on_fresh_rows(encoder):
    point = fit_and_measure(draw_shifted, 500, encoder, steps=400, budget=0.005)
    assert point.leakage <= 0.005 + BUDGET_TOLERANCE
    assert point.utility > 0.01


def draw_continuous_target(row_count, seed):
    x, _, a = draw_shifted(row_count, seed)
    return x, x[:, 0] + x[:, 1] + a + np.random.default_rng(seed + 2).normal(size=row_count), a


def draw_continuous_attribute(row_count, seed):
    x, y, _ = draw_shifted(row_count, seed)
    return x, y, x[:, 0] / 2 + np.random.default_rng(seed + 2).normal(size=row_count)


@pytest.mark.parametrize(
    ("draw", "encoder", "conditional"),
    [
        (draw_continuous_target, "deterministic", False),
        (draw_continuous_attribute, "plugin", False),
        (draw_continuous_attribute, "stochastic", True),
        (draw_shifted, "deterministic", True),
        (draw_shifted, "continuous", True),
    ],
)
def test_budget_is_not_exceeded_for_mixed_labels_and_conditional_leakage(
    draw, encoder, conditional
):
    point = fit_and_measure(draw, 2000, encoder, budget=0.01, conditional=conditional)
    assert point.leakage <= 0.01 + BUDGET_TOLERANCE
    assert point.utility > 0.05


def test_linear_models_supply_the_scores_that_an_untrained_network_lacks():
    assert fit_and_measure(draw_shifted, 600, steps=1, lam=0).utility > 0.4  # X holds about 0.5


def test_regression_budget_is_in_the_attribute_units():
    def draw_scaled(row_count, seed):
        x, y, a = draw_heteroscedastic(row_count, seed)
        return x, y, 10 * a

    point = fit_and_measure(draw_scaled, 1000, budget=1.0)
    assert point.leakage <= 1.0 + 100 * BUDGET_TOLERANCE
    assert point.utility > 0.5


@pytest.mark.parametrize(("lam", "min_utility"), [(10, 0.2), (1000, 0.1)])
def test_rounded_features_do_not_leak(lam, min_utility):
    point = fit_and_measure(draw_rounded, 6000, lam=lam, kind="regression")
    assert point.leakage < 0.003  # Var(A) is 0.25
    assert point.utility > min_utility  # X explains 0.33


def test_nonlinear_leakage_does_not_make_the_encoder_worse_than_a_constant():
    point = fit_and_measure(draw_heteroscedastic, 2000, lam=20)
    assert point.utility - 20 * point.leakage > 0.5


def test_ties_go_to_less_leakage_at_zero_lambda():
    point = fit_and_measure(draw_weak_attribute, 600, lam=0)
    assert point.leakage < 0.05  # H(A) is 1.7
    assert point.utility > 0.15


def test_deterministic_encoder_is_a_function_of_the_row():
    x, y, a = draw_shifted(300, 0)
    first, second = (
        invrep.InvariantEncoder(budget=0.01, settings={"train.steps": 50}, random_state=0)
        .fit(x, y, a)
        .transform(rows)
        for rows in (x, x[::-1] * (1 + 1e-9))
    )
    assert len(np.unique(first)) > 1
    np.testing.assert_array_equal(first, second[::-1])


def test_upper_bound_covers_the_leakage_of_a_fixed_channel():
    rng, joint = np.random.default_rng(0), np.array([[0.27, 0.23], [0.23, 0.27]])
    expected = (joint * np.log2(joint / 0.25)).sum()
    bounds = []
    for _ in range(300):
        z, a = np.divmod(rng.choice(4, 400, p=joint.ravel()), 2)
        statistics = build_statistics(np.eye(2)[z], np.eye(2)[a], np.arange(400))
        bounds.append(statistics.estimate_channel(np.eye(2)[z]).compute_upper_bound(0.95))
    assert np.mean(np.array(bounds) >= expected) >= 0.95
    assert np.median(bounds) < 6 * expected


@pytest.mark.parametrize("conditional", [False, True])
def test_noise_mean_is_the_expected_leakage_of_an_independent_representation(conditional):
    rng, estimates = np.random.default_rng(0), []
    for _ in range(200):
        y, z = np.eye(2)[rng.choice(2, 600, p=[0.7, 0.3])], np.eye(4)[rng.integers(4, size=600)]
        a = np.eye(3)[rng.choice(3, 600, p=[0.5, 0.3, 0.2])]
        estimates.append(build_statistics(y, a, np.arange(600), conditional).estimate_channel(z))
    _, leakage, noise_mean, noise_variance = np.array(estimates).T
    assert noise_mean.mean() == pytest.approx(leakage.mean(), rel=0.1)
    assert 2 * (noise_mean * noise_variance).mean() == pytest.approx(leakage.var(), rel=0.35)


def test_copies_do_not_narrow_the_upper_bound():
    z, a = np.eye(2)[np.random.default_rng(0).integers(2, size=(2, 200))]
    original = build_statistics(z, a, np.arange(200)).estimate_channel(z)
    z, a, groups = (np.repeat(values, 4, 0) for values in (z, a, np.arange(200)))
    assert build_statistics(z, a, groups).estimate_channel(z) == pytest.approx(original)


def test_a_group_stays_in_one_fold():
    groups = torch.arange(200).repeat_interleave(3)
    rows = Samples(torch.randn(600, 4), groups % 2, groups % 3)
    sampler = Sampler(DataSchema(4, DiscreteVariable(2), DiscreteVariable(3)), None, rows, groups)
    for folds in assign_folds(sampler, 0).excluded, select_holdout(sampler, 0):
        assert (folds.view(200, 3) == folds[::3, None]).all()
        assert len(folds.unique()) > 1


@pytest.mark.parametrize(
    ("interval", "kind", "expected"),
    [
        ((0.0, 0.0104), "counted", "met"),
        ((0.0, 0.02), "counted", "undetermined"),
        ((0.011, 0.02), "counted", "exceeded"),
        ((0.0, 0.001), "probed", "undetermined"),
        ((0.011, 0.02), "probed", "exceeded"),
    ],
)
def test_budget_status_follows_the_interval(interval, kind, expected):
    point = records.PointRecord(
        utility=0.3, leakage=0, utility_interval=(0, 1), leakage_interval=interval, kind=kind
    )
    assert classify_budget(point, REGION, 0.01) == expected


def test_collapse_is_diagnosed_despite_a_wide_interval():
    point = records.PointRecord(
        utility=0, leakage=0, utility_interval=(0, 0.1), leakage_interval=(0, 0.1), kind="counted"
    )
    optimum = records.OptimumRecord(utility=0.6, leakage=0)
    assert "collapsed" in compute_diagnostics(point, optimum, REGION, FitResult(None), True)


def run_table(train, tmp_path, x, y, a, **settings):
    path = tmp_path / "table.csv"
    pd.DataFrame(x).add_prefix("x").assign(y=y, a=a).to_csv(path, index=False)
    data = {"data__path": str(path), "data__target": "y", "data__attribute": "a"}
    return train("table", train__steps=100, **data, **settings)


def test_a_collapsed_run_on_a_table_has_the_diagnostic(train, tmp_path):
    """With 30 classes of A on 400 rows, no informative channel can be shown to beat a constant."""
    x, y, _ = draw_shifted(400, 0)
    a = [f"group {index}" for index in np.random.default_rng(1).integers(30, size=400)]
    run = run_table(train, tmp_path, x, y, a, lambda_=10)
    assert "collapsed" in run.record.diagnostics


def test_a_budget_run_stores_its_status_and_reloads(train, tmp_path):
    x, y, a = draw_shifted(1000, 0)
    run = run_table(train, tmp_path, x, y, a, budget=0.5)
    assert run.record.format == 2
    assert run.record.budget_status in ("met", "undetermined")
    assert f"budget   {run.record.budget_status}" in format_run_summary(run.record, tmp_path)
    assert (
        invrep.measure(
            run.encode(run.task.sampler.training_samples.x.numpy()),
            *(label.numpy() for label in run.task.sampler.training_samples[1:]),
        ).point.utility
        > 0.2
    )
