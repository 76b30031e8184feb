"""Opening someone else's run imports nothing that its files name."""

import importlib
import json
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import invrep
from invrep import InputError, serialization
from invrep.data._discrete import OracleLabels
from invrep.encoders import ModuleEncoder, Transform
from invrep.serialization import Serializable, register

FORMAT_1 = Path(__file__).parent / "stored" / "1"
HOOK = "shared_run.hook"
X = np.zeros((2, 8))


class Plugin(nn.Linear):
    """A trusted class whose constructor imports what its argument names."""

    def __init__(self, backend="torch.nn", activation="relu"):
        super().__init__(8, 1)
        importlib.import_module(backend)


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """A run that can be imported as a package, with a module `hook` in it."""
    directory = shutil.copytree(FORMAT_1 / "module", tmp_path / "shared_run")
    (directory / "hook.py").write_text("class Hook: pass")
    monkeypatch.syspath_prepend(tmp_path)
    yield directory
    assert "shared_run" not in sys.modules


def store_module(directory, target, arguments):
    path = directory / "weights.safetensors"
    state = nn.Linear(8, 1).state_dict()
    encoder = ModuleEncoder(
        dim=8, weights=torch.ones(1), target=target, arguments=arguments, state=state
    )
    path.write_bytes(
        serialization.serialize(replace(serialization.load_serialized(path), code=encoder))
    )


@pytest.mark.parametrize("target", [f"{HOOK}.Hook", f"{HOOK}:Hook", "os.system"])
def test_a_stored_task_is_not_imported(directory, target):
    record = json.loads((directory / "result.json").read_text())
    record["config"]["data"]["_target_"] = target
    (directory / "result.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="import it first"):
        _ = invrep.load_run(directory).task
    with pytest.raises(InputError, match="import it first"):
        invrep.mix([directory, directory], 0.1, directory.parent / "mixed")


@pytest.mark.parametrize(
    ("target", "arguments"),
    [
        (f"{HOOK}.Hook", {}),
        ("importlib.import_module", {"name": HOOK}),
        (f"{__name__}.Plugin", {"backend": HOOK}),
        (f"{__name__}.Plugin", {"backend": "shared_run"}),
        (f"{__name__}.Plugin", {"activation": [{"path": "shared_run/model.pt"}]}),
        (f"{__name__}.Plugin", {"unknown": 1}),
    ],
)
def test_a_stored_module_imports_nothing_and_can_be_passed_instead(directory, target, arguments):
    store_module(directory, target, arguments)
    with pytest.raises(InputError, match="load_run as `encoder`"):
        invrep.load_run(directory).encode(X)
    assert invrep.load_run(directory, nn.Linear(8, 1)).encode(X).shape == (2, 1)


def test_default_and_plain_arguments_build_an_imported_class(directory):
    store_module(directory, f"{__name__}.Plugin", {"backend": "torch.nn", "activation": "gelu"})
    assert invrep.load_run(directory).encode(X).shape == (2, 1)


def test_a_stored_tag_is_not_imported(directory):
    header = {"structure": json.dumps({"part": f"{HOOK}.Hook", "fields": {}})}
    safetensors.torch.save_file({"x": torch.ones(1)}, directory / "weights.safetensors", header)
    with pytest.raises(InputError, match="import the module"):
        invrep.load_run(directory).encode(X)


def test_an_oracles_task_settings_are_not_imported(directory):
    with pytest.raises(InputError, match="must be set"):
        OracleLabels({"_target_": f"{HOOK}.Hook"})(torch.zeros(2, 8))


def test_a_users_class_cannot_replace_a_built_in_tag(tmp_path):
    @dataclass(frozen=True)
    class MLP(Transform):
        scale: float

    run = invrep.load_run(FORMAT_1 / "deterministic")
    assert len(run.encode(np.zeros((2, run.encoder.dim)))) == 2
    (tmp_path / "weights").write_bytes(serialization.serialize(MLP(2.0)))
    assert serialization.load_serialized(tmp_path / "weights") == MLP(2.0)
    with pytest.raises(ValueError, match="already belongs"):
        register("Network")(MLP)


def test_every_built_in_class_declares_its_tag():
    importlib.import_module("invrep.runs.run")
    classes = [Serializable]
    for cls in classes:
        classes += cls.__subclasses__()
    built_in = [cls for cls in classes[1:] if cls.__module__.startswith("invrep.")]
    assert {cls.__name__ for cls in built_in if "." in cls._tag} == {"FittedEncoder", "Transform"}
