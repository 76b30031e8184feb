"""Each baseline attains the point that theory predicts, after serialization."""

from unittest import mock

import numpy as np
import pytest
import torch

import invrep
from invrep import InputError, serialization
from invrep.runs.compose import compose
from invrep.runs.points import measure_encoder
from invrep.runs.specification import RunSpecBuilder

SMALL_TREES = {"encoder.rows": 8000, "encoder.trees": 100, "encoder.folds": 2}


@pytest.fixture
def fit_baseline(tmp_path):
    """Return the deserialized encoder and its task."""

    def fit_baseline(exp, encoder, settings=None):
        spec = RunSpecBuilder()(compose({"exp": exp, "encoder": encoder} | (settings or {})))
        (tmp_path / "weights").write_bytes(
            serialization.serialize(spec.method.fit(spec.task, spec.job))
        )
        return serialization.load_serialized(tmp_path / "weights"), spec.task

    return fit_baseline


@pytest.mark.parametrize(
    "exp", ["fair_atoms", "fair_regression", "diabetes", "continuous_target", "equalized_odds"]
)
def test_a_constant_is_at_the_origin(fit_baseline, exp):
    assert tuple(
        measure_encoder(*fit_baseline(exp, "constant"), seed=0, sample_size_factor=1)
    ) == pytest.approx((0, 0), abs=1e-9)


@pytest.mark.parametrize("exp", ["fair_atoms", "fair_regression"])
def test_the_identity_is_at_the_corner(fit_baseline, exp):
    encoder, task = fit_baseline(exp, "identity")
    assert tuple(measure_encoder(encoder, task, seed=0, sample_size_factor=1)) == pytest.approx(
        task.region.corner
    )


@pytest.mark.parametrize("exp", ["fair_atoms", "fair_regression"])
@pytest.mark.parametrize(
    "tradeoff", [{"lambda": 0}, {"lambda": 5}, {"budget": 0}, {"budget": 0.05}]
)
def test_the_oracle_is_exactly_optimal(fit_baseline, exp, tradeoff):
    encoder, task = fit_baseline(exp, "oracle", tradeoff)
    region, point = task.region, measure_encoder(encoder, task, seed=0, sample_size_factor=1)
    best = (
        region.within(tradeoff["budget"])
        if "budget" in tradeoff
        else region.optimum(tradeoff["lambda"])
    )
    assert point.kind == "exact" and tuple(point) == pytest.approx(tuple(best), abs=1e-5)


def test_the_oracle_inverts_a_warp(fit_baseline):
    encoder, task = fit_baseline("warped", "oracle", {"data.joint": [[4, 1, 2], [1, 4, 3]]})
    assert task.region.regret(
        tuple(measure_encoder(encoder, task, seed=0, sample_size_factor=1)), 5
    ) == pytest.approx(0, abs=0.005)
    encoder, task = fit_baseline("warped_regression", "oracle")
    x, y, a = task.sample(50_000, seed=0)
    fractions = np.corrcoef([encoder.encode(x)[:, 0], y, a])[0, 1:] ** 2
    assert fractions == pytest.approx(tuple(task.region.optimum(5)), abs=0.01)


def test_the_oracle_of_noisy_labels_meets_its_budget(fit_baseline):
    settings = {"data.noise": 0.1, "budget": 0.01}
    utility, leakage = measure_encoder(
        *fit_baseline("fair_atoms", "oracle", settings), seed=0, sample_size_factor=1
    )
    assert utility > 0.24 and 0.008 < leakage <= 0.01 + 1e-9


@pytest.mark.parametrize("exp", ["fair_binary", "diabetes", "continuous_attribute"])
def test_leace_leaves_no_covariance_with_a(fit_baseline, exp):
    encoder, task = fit_baseline(exp, "leace")
    x, y, a = (
        np.asarray(column)
        for column in task.sampler.training_samples or task.sample(100_000, seed=0)
    )

    def compute_max_correlation(z, label):
        return np.abs(np.corrcoef(z.T, label)[-1, :-1]).max()

    z = encoder.encode(x)
    assert (
        compute_max_correlation(x, a) > 0.3
        and compute_max_correlation(z, a) < 0.02
        and compute_max_correlation(z, y) > 0.1
    )


@pytest.mark.parametrize(
    "exp", ["fair_binary", "fair_atoms", "fair_regression", "continuous_target"]
)
def test_ranks_are_uniform_in_each_group_even_with_ties(fit_baseline, exp):
    encoder, task = fit_baseline(exp, "rank", SMALL_TREES)
    x, y, a = task.sample(20_000, seed=0)
    z = encoder.encode(x, seed=0)
    utility, leakage = invrep.measure(z, y, a).point
    assert utility > 0.3 and leakage < 0.02
    assert np.bincount(z[:, 0]) / len(z) == pytest.approx([1 / 16] * 16, abs=0.015)


@pytest.mark.parametrize(
    ("exp", "encoder", "message"),
    [
        ("diabetes", "oracle", "encoder=oracle"),
        ("many_valued", "rank", "3 classes"),
        ("equalized_odds", "rank", "conditional=true"),
    ],
)
def test_a_baseline_refuses_an_unsupported_task(fit_baseline, exp, encoder, message):
    with pytest.raises(InputError, match=message):
        fit_baseline(exp, encoder)


def test_leace_matches_the_reference_implementation(fit_baseline):
    # concept-erasure 0.2.4 decorates two functions with `torch.jit.script`, which torch lacks.
    with mock.patch.object(torch.jit, "script", lambda function: function, create=True):
        from concept_erasure import LeaceEraser

    encoder, task = fit_baseline("diabetes", "leace")
    x, _, a = task.sampler.training_samples
    eraser = LeaceEraser.fit(x.double(), a.double(), svd_tol=1e-6, constrain_cov_trace=False)
    np.testing.assert_allclose(encoder.encode(x), eraser(x.double()), atol=1e-4)


def test_conditional_leace_leaves_no_covariance_with_a_within_each_class(fit_baseline):
    encoder, task = fit_baseline("equalized_odds", "leace")
    x, y, a = task.sample(100_000, seed=0)
    z = encoder.encode(x)
    for label in 0, 1:
        assert np.abs(np.cov(x[y == label].T, a[y == label])[-1, :-1]).max() > 0.05
        assert np.abs(np.cov(z[y == label].T, a[y == label])[-1, :-1]).max() < 0.01
