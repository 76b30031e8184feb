import ast
import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    directories = {path.parent.relative_to(ROOT) for path in ROOT.glob("invrep/**/__init__.py")}
    assert {".".join(directory.parts) for directory in directories} - set(listed) == {
        "invrep.launch.plugin"
    }


@pytest.fixture(scope="module")
def nodes():
    """Each import and class of the package's source, with the path of its module."""
    return [
        (path.relative_to(ROOT), node)
        for path in ROOT.glob("invrep/**/*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef)
    ]


def test_a_private_module_is_imported_only_within_its_package(nodes):
    violations = []
    for path, node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (prefix + alias.name for alias in node.names):
                match = re.match(r"invrep\.(\w+)\._", name)
                if match and match[1] != path.parts[1]:
                    violations.append(f"{path} imports {name}")
    assert violations == []


def test_no_two_classes_share_a_name(nodes):
    counts = Counter(node.name for _, node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_an_installed_wheel_sweeps_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for directory in "invrep", "configs":
        shutil.copytree(ROOT / directory, source / directory)
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True)
    # -S leaves out the editable install's hook, so that only the wheel can be found.
    libraries = [path for path in sys.path if path.endswith("site-packages")]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *libraries])}
    sweep = ["-m", "invrep.train", "-m", "+exp=fair_binary", "lambda=1,5", "train.steps=20"]
    result = subprocess.run(
        [sys.executable, "-S", *sweep], cwd=tmp_path, env=env, capture_output=True
    )
    assert b"2 ok" in result.stdout, result.stderr


@pytest.mark.parametrize("package", ["invrep", "invrep.theory", "invrep.figures"])
def test_public_signatures_can_be_inspected(package):
    """Notebooks read them, which evaluates annotations whose modules may not be loaded."""
    module = importlib.import_module(package)
    functions = [f for name in module.__all__ if inspect.isfunction(f := getattr(module, name))]
    assert functions and all(inspect.signature(function).parameters for function in functions)
