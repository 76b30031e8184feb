"""Synthetic records, computed from the theory plus noise, so that no test here trains."""

import csv
import hashlib
import json
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from invrep import records
from invrep.theory import region_from_dict

FAIR_REGION = {"kind": "classification", "joint": [[0.4, 0.1], [0.1, 0.4]]}


def _hash_json(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def build_record(
    method="deterministic",
    lam=5.0,
    seed=0,
    *,
    budget=None,
    region=FAIR_REGION,
    name="fair_binary",
    attainable=True,
    adversarial=True,
    scheme=None,
    metrics=None,
    kind="counted",
    utility_gap=0.002,
    leakage_gap=0.0005,
    point=None,
    status="ok",
    settings=None,
    source="",
    **names,
):
    """Return a record at `point`, or offset from its optimum by fractions of the plane's size."""
    lam = lam if budget is None else None
    config = {
        "lambda": lam,
        "budget": budget,
        "seed": seed,
        "device": "cpu",
        "data": {"name": name, "seed": 0} | {k: v for k, v in region.items() if k != "kind"},
        "encoder": {"_target_": f"models.{method}", "name": method, "hidden": [32, 32]},
        "objective": {"name": "adversary"},
        "train": {"steps": 3000, "batch_size": 512, "lr": 0.01},
    }
    for key, value in (settings or {}).items():
        section, option = key.split(".")
        config[section][option] = value
    identity = _hash_json(config, source + (scheme or ""))
    fields = {
        "id": identity,
        "status": status,
        "lambda": lam,
        "budget": budget,
        "seed": seed,
        "method": {"name": method, "adversarial": adversarial, "scheme": scheme},
        "problem": {"id": _hash_json(name, region), "name": name, "region": region, **names}
        | {"attainable": attainable},
        "config": config,
        "versions": {"invrep": "0.1.0"},
    }
    if status != "ok":
        return records.Record(**fields, error="the loss is not finite")

    parsed_region = region_from_dict(region)
    optimum = parsed_region.optimum(lam) if budget is None else parsed_region.within(budget)
    noise = np.random.default_rng(int(identity, 16)).uniform(0.8, 1.2, 2)
    max_utility, max_leakage = parsed_region.corner
    utility, leakage = point or (
        optimum.utility - utility_gap * noise[0] * max_utility,
        optimum.leakage + leakage_gap * noise[1] * max_leakage,
    )
    regret = optimum.utility - utility + (lam or 0) * (leakage - optimum.leakage)
    utility_error, leakage_error = (
        (0, 0) if kind == "exact" else (0.001 * max_utility, 0.0002 * max_leakage)
    )
    basis = names.get("basis", "attainable" if attainable else "outer_bound")
    return records.Record(
        **fields,
        point={
            "utility": utility,
            "leakage": leakage,
            "utility_interval": (utility - utility_error, utility + utility_error),
            "leakage_interval": (leakage - leakage_error, leakage + leakage_error),
            "kind": kind,
        },
        metrics=metrics or {},
        optimum={"utility": optimum.utility, "leakage": optimum.leakage},
        regret={
            "value": regret,
            "interval": (regret - utility_error, regret + utility_error),
            "basis": "probed" if kind == "probed" else basis,
            "infeasible": budget is not None and leakage > budget,
        },
        adversary_leakage=(0.1 if kind == "probed" else 0.95) * leakage,
    )


def index_by_directory(run_records):
    return {Path(record.id): record for record in run_records}


def save_runs(run_records, runs_directory):
    for record in run_records:
        records.write_record(runs_directory / record.id, record)
        if record.point:
            steps = np.linspace(0, 1, 20)
            utility, leakage = record.point.utility, record.adversary_leakage
            rows = [
                f"{i},{utility * t**0.5},{leakage * t + 0.5 * t * (1 - t) ** 2},{record.lam}"
                for i, t in enumerate(steps)
            ]
            text = "\n".join(["step,utility,leakage,lambda", *rows])
            (runs_directory / record.id / records.TRAJECTORY).write_text(text)
    return runs_directory


def build_sweep(methods=("deterministic", "mixture"), lams=(0, 1, 2, 5, 10), seeds=3, **options):
    return [
        build_record(method, float(lam), seed, **options)
        for method in methods
        for lam in lams
        for seed in range(seeds)
    ]


@pytest.fixture
def make_record():
    return build_record


@pytest.fixture
def make_sweep():
    return build_sweep


@pytest.fixture
def index_records():
    """A function that converts a list of records to the mapping that `figures` accepts."""
    return index_by_directory


@pytest.fixture
def store_records(tmp_path):
    """Writes records and trajectories to disk, and returns their directory."""
    return lambda run_records, directory_name="runs": save_runs(
        run_records, tmp_path / directory_name
    )


@pytest.fixture
def mixed_records():
    """Four methods: one on the frontier, two suboptimal, and one probed with high leakage."""
    methods = ("deterministic", "mixture", "stochastic")
    counted = [
        record
        for i, method in enumerate(methods)
        for record in build_sweep(
            [method], utility_gap=0.002 + 0.03 * i, leakage_gap=0.001 + 0.004 * i
        )
    ]
    return counted + [
        build_record(
            "continuous", lam, seed, kind="probed", point=(0.98 - lam / 80, 0.97 - lam / 20)
        )
        for lam in (0.0, 2.0, 10.0)
        for seed in range(3)
    ]


@pytest.fixture
def regression_options():
    """The arguments of `build_record` for a regression problem."""
    region = {"kind": "regression", "var_y": 2.0, "var_a": 1.0, "rho": 0.6}
    return {"region": region, "name": "fair_regression"}


@pytest.fixture
def read_csv():
    def read_rows(path, **expected):
        with Path(path).open(newline="", encoding="utf-8") as file:
            return [row for row in csv.DictReader(file) if expected.items() <= row.items()]

    return read_rows


@pytest.fixture
def compile_latex(tmp_path):
    """A function that compiles LaTeX at a given text width, and returns the log and the text."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")

    def run_command(*command):
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, errors="replace"
        )

    def compile_document(body, width):
        (tmp_path / "page.tex").write_text(
            rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\textwidth={width}in"
            rf"\parindent=0pt\begin{{document}}{body}\end{{document}}",
            encoding="utf-8",
        )
        process = run_command("pdflatex", "-interaction=nonstopmode", "page.tex")
        assert process.returncode == 0, process.stdout
        return process.stdout, run_command("pdftotext", "-layout", "page.pdf", "-").stdout

    return compile_document


COMPARED_METHODS = {"laftr": "gamma", "cfair": "rho", "maxent": "alpha", "cvib": "beta"}
COMPARED_METHODS |= {"fcrl": "beta", "club": "beta", "fare": "leaves", "inlp": "iterations"}


def build_comparison():
    """Return ten methods with two seeds each on three problems, the last with an outer bound."""
    rng = np.random.default_rng(0)
    skewed = {"kind": "classification", "joint": [[0.29, 0.47], [0.04, 0.2]]}
    gaussian = {"kind": "regression", "var_y": 2.0, "var_a": 1.0, "rho": 0.6}
    problems = [("binary", FAIR_REGION, 1), ("gaussian", gaussian, 1), ("census", skewed, 0.42)]
    methods = {"deterministic": None, **COMPARED_METHODS, "leace": None}
    run_records = []
    for name, region, utility_scale in problems:
        parsed_region = region_from_dict(region)
        extent = np.array(parsed_region.corner) * (utility_scale, utility_scale**3)
        for index, (method, parameter) in enumerate(methods.items()):
            values = [5.0] if method == "leace" else [1.0, 2.0, 4.0, 16.0]
            for value, seed in product(values, range(2)):
                optimum = np.array(tuple(parsed_region.optimum(value))[:2]) / parsed_region.corner
                offset = np.array([-0.02, 0.012]) * index + rng.normal(0, 0.002 + 0.002 * index, 2)
                record = build_record(
                    method,
                    value if index == 0 else 5.0,
                    seed,
                    region=region,
                    name=name,
                    attainable=utility_scale == 1,
                    adversarial=index == 0,
                    point=tuple(np.abs(optimum + offset) * extent),
                    settings={f"encoder.{parameter}": value} if parameter else None,
                )
                run_records.append(record)
    return run_records


@pytest.fixture(scope="session")
def comparison_records():
    return build_comparison()
