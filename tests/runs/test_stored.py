"""Runs of every released format open whole. Add to `stored/`, and never change what is there.

`stored/N` holds format N, from `scripts/store_test_runs.py`. Each run's `expected.json` has the
representation that it gave when it was stored.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import users_code  # noqa: F401  (a run's module is resolved only if it is already imported)

import invrep
from invrep import figures
from invrep.theory import region_from_dict

STORED = Path(__file__).parent / "stored"
RUN_DIRECTORIES = sorted(path.parent for path in STORED.glob("*/*/result.json"))
EXPECTED_ROW_COUNT = 12


def contains_fields(actual, expected):
    """Return whether `actual` has every field of `expected`, with the same value."""
    if isinstance(expected, dict):
        return all(
            key in actual and contains_fields(actual[key], expected[key]) for key in expected
        )
    return actual == expected


@pytest.mark.parametrize("directory", RUN_DIRECTORIES, ids=lambda p: f"{p.parent.name}-{p.name}")
def test_a_stored_run_opens_whole(directory, monkeypatch):
    monkeypatch.chdir(directory.parent)
    run, stored = invrep.load_run(directory), json.loads((directory / "result.json").read_text())
    assert str(stored["format"]) == directory.parent.name
    assert contains_fields(run.record.model_dump(mode="json", by_alias=True), stored)

    # An estimated frontier depends on library versions, but the labels' entropies do not.
    problem, task = run.record.problem, run.task
    assert region_from_dict(problem.region).optimum(5).upper >= 0
    expected_region = region_from_dict(problem.outer_region or problem.region)
    assert (task.outer_region or task.region).corner == pytest.approx(expected_region.corner)

    if stored["status"] == "ok":
        expected = json.loads((directory / "expected.json").read_text())
        if "x" in expected:
            x = np.array(expected["x"])
        else:
            x = pd.read_csv("table.csv").head(EXPECTED_ROW_COUNT)
        assert run.encode(x, seed=0) == pytest.approx(np.array(expected["z"]), abs=1e-4)
        if stored["format"] > 1:  # the noise comes from the stored secret
            z = run.encode(x, ids=np.arange(len(x)))
            assert z == pytest.approx(np.array(expected["z_by_id"]), abs=1e-4)
    if (directory / "trajectory.csv").exists():
        assert list(run.trajectory) == ["step", "utility", "leakage", "lambda"]


@pytest.mark.parametrize(
    ("name", "scheme", "basis", "verdict_status"),
    [
        ("deterministic", "two_stage", "attainable", "on_frontier"),
        ("mixture", "two_stage", "attainable", "not_optimal"),
        ("regression", "two_stage", "attainable", "on_frontier"),
        ("table", "two_stage", "outer_bound", "undecided"),
        ("continuous", "end_to_end", "attainable", "undecided"),
        ("module", "end_to_end", "attainable", "undecided"),
        ("diverged", "end_to_end", "attainable", None),
        ("constant", None, "attainable", "not_optimal"),
        ("mixed", None, "attainable", "not_optimal"),
        ("plugin", None, "outer_bound", "undecided"),
    ],
)
def test_format_1_gets_the_fields_that_it_implies(name, scheme, basis, verdict_status):
    record = invrep.load_run(STORED / "1" / name).record
    actual = record.method.scheme, record.problem.basis, record.verdict_status
    assert actual == (scheme, basis, verdict_status)
    assert record.method.uses_tradeoff == (name != "constant")


def test_a_format_1_run_refuses_an_unknown_attribute_value():
    run, table = invrep.load_run(STORED / "1/table"), pd.read_csv(STORED / "1/table.csv")
    [name] = np.atleast_1d(run.record.config["data"]["attribute"]).tolist()
    with pytest.raises(invrep.InputError, match=name):
        run.encode(table.assign(**{name: "unknown"}))


def test_stored_runs_are_tabulated():
    assert len(figures.frame(STORED)) == len(RUN_DIRECTORIES) >= 13
