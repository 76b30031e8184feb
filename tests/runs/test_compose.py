import os
from dataclasses import dataclass

import hydra
import pytest
from hydra import version
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

from invrep import InputError
from invrep.runs import compose as compose_module
from invrep.runs.compose import compose

GLOBAL = "# @package _global_\n"
FILES = {
    "exp/base_a.yaml": GLOBAL + "lambda: 1\nseed: 1\ntrain: {steps: 11}",
    "exp/base_b.yaml": GLOBAL + "lambda: 2\ndata: {dim: 12}",
    "exp/two_bases.yaml": GLOBAL + "defaults: [base_a, base_b]",
    "exp/self_first.yaml": GLOBAL + "defaults: [_self_, base_a]\nlambda: 9",
    "exp/other_group.yaml": GLOBAL + "defaults:\n  - /train: long",
    "train/long.yaml": "steps: 7000",
}


@pytest.fixture
def config_directory(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "lam", "steps"),
    [("two_bases", 2, 11), ("self_first", 1, 11), ("other_group", 5, 7000)],
)
def test_a_preset_is_composed_as_stock_hydra_composes_it(config_directory, name, lam, steps):
    overrides = [f"hydra.searchpath=['file://{config_directory}']", f"+exp={name}"]
    with hydra.initialize_config_module("invrep.configs", version_base="1.3"):
        expected = OmegaConf.to_container(hydra.compose("config", overrides))
    actual = compose({"exp": config_directory / f"exp/{name}.yaml"})
    assert actual == expected
    assert (actual["lambda"], actual["train"]["steps"]) == (lam, steps)


def test_hydra_composes_once_until_a_file_changes(config_directory, monkeypatch):
    calls, compose_files = [], compose_module.compose_files
    monkeypatch.setattr(
        compose_module, "compose_files", lambda choices: calls.append(1) or compose_files(choices)
    )
    settings = {"exp": config_directory / "exp/other_group.yaml"}
    for seed in range(5):
        config = compose(settings | {"seed": seed})
        assert (config["seed"], config["train"]["steps"]) == (seed, 7000)
        config["train"]["steps"] = 0
    assert len(calls) == 1

    path = config_directory / "train/long.yaml"
    status = path.stat()
    path.write_text("steps: 8000")  # the same size and modification time
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert compose(settings)["train"]["steps"] == 8000


@pytest.mark.parametrize("name", ["mi año (1).yml", "fair_regression.yaml"])
def test_a_file_can_have_any_name_and_directory(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text("defaults: [fair_regression, base]\nseed: 4")
    (tmp_path / "base.yaml").write_text(GLOBAL + "lambda: 3")
    (tmp_path / "wide.yaml").write_text("defaults: [continuous]\ncolumns: ${seed}")
    config = compose({"exp": name, "encoder": "wide.yaml"})
    assert (config["lambda"], config["data"]["name"]) == (3, "fair_regression")
    assert (config["encoder"]["name"], config["encoder"]["columns"]) == ("continuous", 4)


def test_objects_mappings_and_list_indices():
    @dataclass
    class Penalty:
        scale: float = 1.0

        def __call__(self, z, y, a): ...

    penalty = Penalty()
    data = {"_target_": "my.Task", "name": "mine", "seed": "${seed}"}
    config = compose(
        {"exp": "fair_regression", "data": data, "objective": penalty, "encoder.hidden.1": 8}
    )
    assert config["objective"]["_target_"] is penalty
    assert config["data"] == data | {"seed": 0}
    assert (config["encoder"]["name"], config["encoder"]["hidden"]) == ("continuous", [32, 8])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("defaults: [absent]", r"mine.yaml.*absent"),
        ("defaults:\n  - override /encoder: absent", "encoder/absent.*deterministic"),
        ("lambda: [", "mine.yaml is not a YAML mapping"),
        ("3", "mine.yaml is not a YAML mapping"),
        ("- 3", "mine.yaml.*ListConfig"),
        ("seed: ${absent}", "seed: .*absent"),
        ("defaults: [skewed]", "skewed.yaml has the name of a built-in"),
        ("defaults: [mine]", "mine"),
    ],
)
def test_an_invalid_file_gives_a_short_error(tmp_path, text, expected):
    (tmp_path / "mine.yaml").write_text(text)
    (tmp_path / "skewed.yaml").write_text(GLOBAL + "seed: 1")
    with pytest.raises(InputError, match=expected) as caught:
        compose({"exp": tmp_path / "mine.yaml"})
    assert len(str(caught.value)) < 500


def test_the_callers_hydra_state_is_neither_used_nor_changed(config_directory, monkeypatch):
    @dataclass
    class Schema:
        width: int = 3

    store = ConfigStore.instance()
    monkeypatch.setattr(store, "repo", dict(store.repo))
    store.store("config", Schema)
    with hydra.initialize(version_base="1.2"):
        application = GlobalHydra.instance().hydra
        assert compose({"exp": config_directory / "exp/base_a.yaml"})["lambda"] == 1
        assert GlobalHydra.instance().hydra is application
        assert str(version.getbase()) == "1.2"
        assert hydra.compose("config") == {"width": 3}
