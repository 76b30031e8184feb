"""The task, baseline and encoder class in docs/methods.md work from outside the package."""

import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import invrep

PAGE_PATH = Path(__file__).parents[1] / "docs/methods.md"
MODULE_BLOCK = re.compile(r"^```python\n# (\w+)\.py\n(.*?)^```", re.M | re.S)
CLASS_NAMES = {"my_task": "SquareTask", "my_baseline": "MedianSplit", "my_encoder": "Shallow"}
LABEL_INFORMATION = 0.118709  # I(Y;A) = 1 − H(0.7) bits, at data.agreement=0.7
SAMPLE_COUNT = 2000

REOPEN_PROGRAM = f"""
import json, sys
import invrep, my_baseline, my_task

runs = map(invrep.load_run, sys.argv[1:])
print(json.dumps([run.encode(run.task.sample({SAMPLE_COUNT}, seed=1)[0]).tolist() for run in runs]))
"""


@pytest.fixture(scope="module")
def module_directory(tmp_path_factory):
    """An importable directory with the modules that the page lists."""
    directory = tmp_path_factory.mktemp("extension")
    sources = dict(MODULE_BLOCK.findall(PAGE_PATH.read_text(encoding="utf-8")))
    for name in CLASS_NAMES:
        (directory / f"{name}.py").write_text(sources[name], encoding="utf-8")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(directory)
        yield directory
    for name in CLASS_NAMES:
        sys.modules.pop(name, None)


@pytest.fixture(scope="module")
def runs(module_directory):
    """The stored runs, by the method's name and λ."""
    task, baseline, encoder = (
        getattr(importlib.import_module(module_name), class_name)
        for module_name, class_name in CLASS_NAMES.items()
    )
    grids = [
        {"data": task, "data.agreement": 0.7, "encoder": [baseline, "deterministic"], "lambda": 0},
        {"exp": "fair_binary", "encoder": encoder, "encoder.width": 32, "lambda": [0, 5]},
    ]
    settings = {"train.steps": 300}
    frame = invrep.sweep(grids, settings=settings, out=module_directory / "runs", workers=1)
    assert list(frame.status) == ["ok"] * 4, list(frame.error)
    stored_runs = map(invrep.load_run, frame.folder)
    return {(run.record.method.name, run.record.lam): run for run in stored_runs}


def test_a_built_in_encoder_is_measured_against_the_custom_region(runs):
    run = runs["deterministic", 0]
    record = run.record
    assert (record.problem.name, record.regret.basis) == ("SquareTask", "attainable")
    assert record.optimum.utility == pytest.approx(1)
    assert record.optimum.leakage == pytest.approx(LABEL_INFORMATION, abs=1e-4)
    assert record.point.utility > 0.9
    assert run.task.agreement == 0.7


def test_the_custom_baseline_is_counted_at_its_known_point(runs):
    record = runs["MedianSplit", 0].record
    assert (record.point.kind, record.method.scheme) == ("counted", None)
    assert record.point.utility == pytest.approx(1, abs=0.03)
    assert record.point.leakage == pytest.approx(LABEL_INFORMATION, abs=0.02)


def test_the_adversary_removes_leakage_from_the_custom_encoder(runs):
    unpenalized, penalized = runs["Shallow", 0].record, runs["Shallow", 5].record
    assert (penalized.method.adversarial, penalized.method.scheme) == (True, "end_to_end")
    assert penalized.config["encoder"]["width"] == 32
    assert unpenalized.point.utility > 0.9
    assert penalized.point.leakage < unpenalized.point.leakage / 5
    assert penalized.point.utility > 5 * penalized.point.leakage  # better than a constant


def test_another_process_reopens_every_run(runs, module_directory):
    argv = [sys.executable, "-c", REOPEN_PROGRAM, *(run.folder for run in runs.values())]
    process = subprocess.run(argv, cwd=module_directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    for run, z in zip(runs.values(), json.loads(process.stdout), strict=True):
        x, _, _ = run.task.sample(SAMPLE_COUNT, seed=1)
        np.testing.assert_allclose(z, run.encode(x), atol=1e-5)
