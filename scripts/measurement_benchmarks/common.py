"""The label settings and the Markdown output of every part."""

from typing import Any

import numpy as np

from invrep.measurement import (
    Estimate,
    Kind,
    estimate_point,
)
from invrep.variables import ContinuousVariable, DataSchema, DiscreteVariable

# The kinds of Y and of A, and whether leakage is conditional.
LABEL_SETTINGS = {
    "discrete": ("discrete", "discrete", False),
    "continuous Y": ("continuous", "discrete", False),
    "continuous A": ("discrete", "continuous", False),
    "conditional": ("discrete", "discrete", True),
    "conditional, continuous A": ("discrete", "continuous", True),
}

Generator = np.random.Generator


def build_schema(kind: Kind, y: np.ndarray, a: np.ndarray) -> DataSchema:
    """Build the schema of two labels of one kind."""
    if kind == "regression":
        return DataSchema(1, ContinuousVariable(), ContinuousVariable())
    return DataSchema(1, *(DiscreteVariable(int(np.max(label)) + 1) for label in (y, a)))


def estimate_as(
    z: np.ndarray, y: np.ndarray, a: np.ndarray, kind: Kind, *args: Any, **options: Any
) -> Estimate:
    """Call `estimate_point` for two labels of one kind."""
    return estimate_point(z, y, a, build_schema(kind, y, a), *args, **options)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
