"""Synthetic tasks have their true frontier, an oracle on it, and accurately measured points."""

import math

import numpy as np
import pytest
import torch

from invrep.data import find_task_class
from invrep.encoders import MLP, SoftmaxEncoder
from invrep.runs.compose import compose
from invrep.runs.points import measure_encoder
from invrep.serialization import load_serialized, serialize
from invrep.tradeoff import Budget, Lagrangian

PRESETS = ["noisy", "equalized_odds", "continuous_target", "continuous_attribute"]


def build_task(preset, **data):
    config = compose({"exp": preset})
    settings = config["data"] | data | {"conditional": config["conditional"]}
    return find_task_class(settings["_target_"]).from_settings(settings)


def build_softmax_encoder(feature_count, component_count=1, scale=1.0):
    generator = torch.Generator().manual_seed(0)
    matrix = scale * torch.randn(3, feature_count, generator=generator)
    widths = torch.full((component_count,), 1 / component_count, dtype=torch.float64)
    return SoftmaxEncoder(
        dim=feature_count,
        weights=widths,
        logits=MLP([matrix], [torch.zeros(3, 1)]),
        key=100 * torch.randn(feature_count, generator=generator, dtype=torch.float64),
        offsets=widths.cumsum(0) - widths,
        widths=widths,
        symbols=torch.arange(3),
    )


def compute_sample_information(z, label):
    """The plug-in I(L;Z) of class indices, or Var E[L|Z] of floats."""
    if label.dtype.kind == "f":
        return (np.bincount(z, label) / np.bincount(z).clip(1))[z].var()
    entropies = []
    for values in z, label, z * 100 + label:
        masses = np.unique(values, return_counts=True)[1] / len(z)
        entropies.append(-masses @ np.log2(masses))
    return entropies[0] + entropies[1] - entropies[2]


@pytest.mark.parametrize(
    ("preset", "data", "expected"),
    [
        ("noisy", {}, [0.236457, 0.220848, 0.216462]),
        ("noisy", {"attribute_noise": 0.2}, [0.339768, 0.240052, 0.224528]),
        ("equalized_odds", {}, [0.338599, 0.256096, 0.228880]),
        ("continuous_target", {}, [1.355166, 1.215268, 1.170578]),
        ("continuous_attribute", {}, [0.637650, 0.613963, 0.606821]),
    ],
)
def test_presets_have_the_reference_frontier(preset, data, expected):
    task = build_task(preset, **data)
    assert task.basis == "attainable"
    for lam, value in zip([2, 5, 10], expected, strict=True):
        interval = task.compute_optimum_interval(Lagrangian(lam))
        assert interval == pytest.approx((value, value), abs=2e-5)


def test_the_smooth_frontier_has_a_small_certified_discretization_error():
    lower, upper = build_task("smooth").compute_optimum_interval(Lagrangian(5))
    assert 0 < upper - lower < 2e-4


def test_a_shifted_gaussian_target_has_its_closed_form():
    task = build_task(
        "smooth", group_weights=[1, 1], intercepts=[-0.6, 0.6], slopes=[0.8, 0.8], residual_std=0
    )
    lower, upper = task.compute_optimum_interval(Lagrangian(math.inf))
    assert 0.6398 < lower <= 0.64 <= upper < 0.6403


@pytest.mark.parametrize("tradeoff", [Lagrangian(5), Budget(0.01)])
@pytest.mark.parametrize("preset", PRESETS)
def test_the_oracle_attains_the_frontier_exactly_on_atoms(preset, tradeoff):
    task = build_task(preset, carrier="atoms", warp=1)
    point = measure_encoder(task.build_oracle(tradeoff), task, 0, 1)
    assert point.kind == "exact"
    assert tuple(point) == pytest.approx(tuple(tradeoff.find_optimum(task.region)), abs=1e-6)


@pytest.mark.parametrize("preset", [*PRESETS, "smooth"])
def test_a_stored_oracle_is_counted_on_the_frontier(preset, tmp_path):
    task, path = build_task(preset), tmp_path / "oracle.safetensors"
    path.write_bytes(serialize(task.build_oracle(Lagrangian(5))))
    point = measure_encoder(load_serialized(path), task, 0, 1)
    (lower, upper), expected = point.value_interval(5), task.region.optimum(5).lower
    assert point.kind == "counted" and upper - lower < 0.01 * task.region.totals.utility
    assert (lower + upper) / 2 == pytest.approx(expected, abs=upper - lower)


@pytest.mark.parametrize("warp", [0, 1])
def test_the_noisy_gaussian_oracle_attains_the_frontier(warp):
    task = build_task("fair_regression", noise=0.3, attribute_noise=0.4, warp=warp)
    x, y, a = task.sample(200_000, seed=0)
    z = task.build_oracle(Lagrangian(2)).encode(x)[:, 0]
    actual = [np.cov(z, label)[0, 1] ** 2 / z.var() for label in (y, a)]
    assert actual == pytest.approx(tuple(task.region.optimum(2)), abs=0.006)


@pytest.mark.parametrize(
    ("preset", "data"),
    [
        *((preset, {"attribute_noise": 0.1}) for preset in PRESETS),
        ("smooth", {"attribute_noise": 0.1, "attribute_values": [0, 2]}),
        ("smooth", {"residual_std": 0.5}),
    ],
)
def test_a_stratified_point_agrees_with_independent_samples(preset, data):
    task = build_task(preset, **data)
    encoder = build_softmax_encoder(task.data_schema.feature_count, scale=2)
    x, y, a = task.sample(200_000, seed=0)
    z = encoder.encode(x)[:, 0]
    conditions = [y == 0, y == 1] if task.conditional else [np.full(len(y), True)]
    leakage = sum(mask.mean() * compute_sample_information(z[mask], a[mask]) for mask in conditions)
    expected = compute_sample_information(z, y), leakage
    assert tuple(measure_encoder(encoder, task, 0, 1)) == pytest.approx(
        expected, rel=0.05, abs=1e-3
    )


def test_stratified_intervals_cover_the_true_point():
    task = build_task("equalized_odds")
    encoder, expected = task.build_oracle(Lagrangian(5)), task.region.optimum(5)
    points = [measure_encoder(encoder, task, seed, 0.05) for seed in range(60)]
    for name, value in ("utility", expected.utility), ("leakage", expected.leakage):
        lower, upper = np.array([getattr(point, f"{name}_interval") for point in points]).T
        assert np.mean((lower <= value) & (value <= upper)) >= 0.87


def test_the_exact_point_of_1024_hidden_components_is_that_of_their_softmax():
    task = build_task("noisy", carrier="atoms", joint=(np.arange(36).reshape(3, 12) + 1).tolist())
    encoder = build_softmax_encoder(task.data_schema.feature_count, 1024)
    atoms = task.strata.draw(torch.arange(36), torch.Generator())
    expected = task.region.compute_point(encoder.logits(atoms).double().softmax(1).numpy())
    assert task.compute_exact_point(encoder) == pytest.approx(expected, abs=5e-4)
