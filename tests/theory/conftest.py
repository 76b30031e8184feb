import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


def load_script(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts" / name)))


@pytest.fixture(scope="session")
def benchmark():
    """The benchmark's random tables and cvxpy model, so that both are written once."""
    return load_script("benchmark_theory.py")


@pytest.fixture(scope="session")
def posterior_benchmark():
    """The same for the posterior solver."""
    return load_script("benchmark_posterior.py")
