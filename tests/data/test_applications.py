"""The preset of each application in §2.2 has the properties that the application assumes."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from invrep.data._grouping import declare_groups
from invrep.runs.compose import compose
from invrep.runs.specification import RunSpecBuilder


def build_spec(exp, **data):
    return RunSpecBuilder()(compose({"exp": exp} | {f"data.{k}": v for k, v in data.items()}))


def compute_positive_rates(y, a):
    return np.array([y[a == group].mean() for group in np.unique(a)])


def test_fairness_has_a_minority_with_a_lower_rate():
    _, y, a = build_spec("fairness").task.sample(50_000, seed=0)
    assert (a == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert compute_positive_rates(y, a) == pytest.approx([0.2, 0.55], abs=0.015)


def test_privacy_has_a_target_that_predicts_the_identity():
    task = build_spec("privacy").task
    joint = task.region.joint
    assert joint.shape == (2, 6) and task.attainable
    assert joint.max(1).sum() > 1.5 * joint.sum(0).max()  # the accuracy with Y, and without


def test_domains_differ_in_label_rates_and_in_x_given_y():
    x, y, a = build_spec("domain_adaptation").task.sample(50_000, seed=0)
    assert compute_positive_rates(y, a) == pytest.approx([0.3, 0.7], abs=0.015)
    for label in 0, 1:
        source, target = (x[(y == label) & (a == domain)] for domain in (0, 1))
        assert np.linalg.norm(source.mean(0) - target.mean(0)) > 1


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_the_bottlenecks_attribute_is_its_finite_x(noise):
    task = build_spec("information_bottleneck", noise=noise).task
    x, y, a = task.sample(20_000, seed=0)
    values, value = np.unique(x.round(4), axis=0, return_inverse=True)
    assert len(values) == len(set(a)) == len(set(zip(value, a, strict=True))) == 8
    assert (y != a % 2).mean() == pytest.approx(noise, abs=0.01)
    assert task.attainable


def test_the_bottlenecks_preset_compresses_x_and_keeps_y():
    preset = build_spec("information_bottleneck")
    region = preset.task.region
    assert region.corner == pytest.approx((1, 3))
    assert region.optimum(preset.tradeoff.lam) == pytest.approx((1, 1))
    assert region.frontier(0.4) == pytest.approx(0.4, abs=1e-6)


def test_digits_are_the_bundled_images_rotated_by_their_attribute():
    examples, digits = build_spec("group_invariance").task.load_examples(), load_digits()
    images = examples.x.to_numpy().reshape(-1, 8, 8)
    for rotation in range(4):
        mask = (examples.a == rotation).to_numpy()
        assert np.array_equal(np.rot90(images[mask], -rotation, (1, 2)), digits.images)
        assert np.array_equal(examples.y[mask], digits.target)


@pytest.mark.parametrize("seed", [0, 1])
def test_no_image_is_in_two_splits_under_any_rotation(seed):
    task = build_spec("group_invariance", seed=seed).task
    examples = task.load_examples()
    images = examples.x.to_numpy().reshape(-1, 8, 8)
    orbit = np.array([min(np.rot90(image, k).tobytes() for k in range(4)) for image in images])
    splits = task.split_rows(declare_groups(examples.groups, len(images), "groups"), None)
    orbits_by_split = {name: set(orbit[rows]) for name, rows in splits.items()}
    assert sum(map(len, orbits_by_split.values())) == len(set(orbit)) == len(load_digits().images)
    assert (
        len(splits["training"])
        == len(task.sampler.training_samples.x)
        == 4 * len(orbits_by_split["training"])
    )
    for name in "validation", "test":  # once each, so that the rows are independent
        rows = task.get_split(name)
        assert len(rows.x) == len(orbits_by_split[name])
        assert torch.equal(
            rows.x, torch.from_numpy(task.preprocessor(examples.x.iloc[splits[name]]))
        )
        assert (rows.a.bincount() / len(rows.a)).tolist() == pytest.approx([0.25] * 4, abs=0.1)
