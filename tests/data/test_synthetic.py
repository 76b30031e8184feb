"""The samples of each synthetic task follow its settings."""

import numpy as np
import pytest
import torch

from invrep import InputError
from invrep.data import CellTask, GaussianTask, LogisticTask, find_task_class
from invrep.runs.fingerprints import hash_json

JOINT = np.array([[3, 0, 1], [1, 2, 1], [2, 1, 1], [1, 1, 1], [0, 2, 3]]) / 20


def build_cell_task(**settings):
    defaults = {"joint": JOINT, "carrier": "bins", "dim": 8, "warp": 0, "noise": 0.0, "seed": 0}
    return CellTask.from_settings(defaults | settings | {"name": "test"}, "data.")


def build_gaussian_task(**settings):
    defaults = {"rho": -0.4, "var_y": 2.0, "var_a": 0.5, "dim": 6, "warp": 0, "noise": 0.0}
    return GaussianTask(name="test", seed=0, **defaults | settings)


def build_logistic_task(**settings):
    defaults = {"group_weights": [2, 3], "intercepts": [-1.5, 1], "slopes": [2, -2.5], "warp": 1}
    settings = defaults | settings | {"name": "test", "seed": 0, "dim": 4}
    return LogisticTask.from_settings(settings, "data.")


@pytest.mark.parametrize("warp", [0, 2])
@pytest.mark.parametrize("carrier", ["bins", "rings", "parity", "atoms"])
def test_labels_are_functions_of_x_and_follow_the_joint(carrier, warp):
    task = build_cell_task(carrier=carrier, warp=warp)
    x, y, a = task.sample(40_000, seed=0)
    decoded = task.decode_classes(torch.from_numpy(x))
    assert np.array_equal(decoded[0], y) and np.array_equal(decoded[1], a)
    assert np.bincount(3 * y + a, minlength=15) / len(y) == pytest.approx(JOINT.ravel(), abs=0.007)


def test_no_single_feature_determines_a_label():
    x, y, a = build_cell_task(joint=[[4, 1], [1, 4]]).sample(20_000, seed=0)
    assert np.abs(np.corrcoef(np.column_stack([x, y, a]).T)[:-2, -2:]).max() < 0.8


def test_noise_flips_each_label_independently():
    task = build_cell_task(joint=[[4, 1], [1, 4]], noise=0.1, attribute_noise=0.2)
    x, *labels = task.sample(40_000, seed=0)
    flips = np.array(task.decode_classes(torch.from_numpy(x))) != labels
    assert [*flips.mean(1), flips.all(0).mean()] == pytest.approx([0.1, 0.2, 0.02], abs=0.006)
    assert task.outer_region.joint == pytest.approx(np.array([[0.322, 0.178], [0.178, 0.322]]))


@pytest.mark.parametrize("settings", [{}, {"warp": 2}, {"noise": 0.3, "attribute_noise": 0.2}])
def test_gaussian_samples_have_the_stated_moments(settings):
    task = build_gaussian_task(**settings)
    x, y, a = task.sample(200_000, seed=0)
    assert np.cov(y, a) == pytest.approx(task.label_distribution, rel=0.02)
    latent, labels = task.decode_latent(torch.from_numpy(x)).numpy(), np.column_stack([y, a])
    means = latent @ np.linalg.lstsq(latent, labels)[0]
    assert means.var(0) == pytest.approx(task.region.corner, rel=0.015)
    assert np.corrcoef(means.T)[0, 1] == pytest.approx(task.region.rho, abs=0.007)


def test_the_linear_model_describes_the_samples():
    task = build_gaussian_task()
    x, y, a = task.sample(100_000, seed=0)
    covariance, target_weights, attribute_weights = task.compute_linear_model()
    assert np.cov(x.T) == pytest.approx(covariance, abs=0.1)
    assert np.abs(x @ target_weights - y).max() < 1e-3
    assert np.abs(x @ attribute_weights - a).max() < 1e-3


def test_a_logistic_stratum_has_its_own_state_and_weight():
    task = build_logistic_task()
    strata, states = task.strata, torch.arange(512).repeat(20)
    x = strata.draw(states, torch.Generator().manual_seed(0))
    assert (task.decode_states(x) == states).float().mean() > 0.999
    actual = task.decode_states(torch.from_numpy(task.sample(100_000, seed=0)[0])).numpy()
    expected = strata.weights.reshape(16, -1).sum(1)
    assert np.bincount(actual // 32) / len(actual) == pytest.approx(expected, abs=0.004)


def test_the_problem_seed_and_the_sample_seed_are_separate():
    first = build_cell_task().sample(5, seed=1)[0]
    assert np.array_equal(first, build_cell_task().sample(5, seed=1)[0])
    assert not np.allclose(first, build_cell_task().sample(5, seed=2)[0])
    assert not np.allclose(first, build_cell_task(seed=1).sample(5, seed=1)[0])


@pytest.mark.parametrize("build_task", [build_cell_task, build_gaussian_task])
@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_a_format_1_run_is_the_same_problem_only_if_it_has_the_same_frontier(build_task, noise):
    task = build_task(noise=noise)
    stored_settings = task.model_dump(mode="json", exclude_defaults=True)  # format 1's fields
    stored = type(task).from_record(stored_settings)
    assert hash_json(stored.describe_identity()) == hash_json(stored_settings)
    assert (stored.describe_identity() == task.describe_identity()) == (noise == 0)
    assert (task.basis, stored.basis) == ("attainable", "outer_bound" if noise else "attainable")
    assert stored.region.to_dict() == (task.outer_region or task.region).to_dict()
    assert (
        type(task).from_record(task.model_dump(mode="json")).describe_identity()
        == task.describe_identity()
    )


def test_a_format_1_module_path_names_its_class():
    paths = ["cells.CellTask", "gaussian.GaussianTask", "table.FileTable", "public.Adult"]
    for path in [*paths, "public.Diabetes", "digits.RotatedDigits"]:
        assert find_task_class(f"invrep.data.{path}").__name__ == path.split(".")[1]
    assert find_task_class("invrep.data.cells.Samples") is find_task_class(3) is None


@pytest.mark.parametrize(
    ("build_task", "settings", "message"),
    [
        (build_cell_task, {"target_values": [0, 1]}, "data.target_values .* 5 classes, not 2"),
        (build_cell_task, {"attribute_values": [2, 2, 2]}, "data.attribute_values must differ"),
        (build_cell_task, {"attribute_noise": 1}, "data.attribute_noise must be less than 1"),
        (build_cell_task, {"target_values": [*range(5)], "conditional": True}, "discrete target"),
        (build_gaussian_task, {"conditional": True}, "needs a discrete target"),
        (build_logistic_task, {"slopes": [1]}, "one number for each group, not 2, 2 and 1"),
        (build_logistic_task, {"group_weights": [1, 0]}, "data.group_weights must be greater"),
    ],
)
def test_invalid_settings_are_refused_before_training(build_task, settings, message):
    with pytest.raises(InputError, match=message):
        build_task(**settings).describe_identity()
