"""The comparison of every method that suits a problem, at the problem's default λ."""

from typing import Any

import pandas as pd

from experiments._results import POINT_COLUMNS, average_seeds

METHOD_GRIDS: list[dict[str, Any]] = [
    {
        "encoder": ["deterministic", "mixture", "stochastic"],
        "train.scheme": ["end_to_end", "two_stage"],
    },
    {"encoder": ["continuous", "constant", "identity", "leace"]},
    {"encoder": ["rank", "plugin"]},
]


def build_grids(problem: dict[str, Any], penalties: list[str]) -> list[dict[str, Any]]:
    """Return the grids of every encoder, and of the objectives `penalties`, on `problem`."""
    return [problem | methods for methods in (*METHOD_GRIDS, {"objective": penalties})]


def format_methods(runs: pd.DataFrame) -> pd.Series:
    """Return each run's method and training scheme as legends spell them."""
    return runs["method"] + (", " + runs["train.scheme"].str.replace("_", "-")).fillna("")


def rank_methods(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each method's mean point and regret, sorted by regret within a problem and basis."""
    columns = [*POINT_COLUMNS, "regret", "regret_low", "regret_high"]
    runs = runs.assign(method=format_methods(runs))
    table = average_seeds(runs, ["problem", "basis", "method"], columns)
    return table.sort_values(["problem", "basis", "regret"])
