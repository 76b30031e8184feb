"""Aggregating and drawing the rows that `ExperimentContext.run_sweep` returns."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import invrep
from invrep.data import Task
from invrep.theory import Region, region_from_dict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LineStyle = dict[str, Any]  # Matplotlib's keyword arguments

POINT_COLUMNS = ["utility", "leakage"]
RESULT_COLUMNS = [*POINT_COLUMNS, "optimum_utility", "optimum_leakage", "regret"]
RUN_STYLE: LineStyle = {"ls": "", "marker": "o", "mfc": "none", "mew": 0.8}  # a marker for each run


def average_seeds(
    runs: pd.DataFrame, keys: list[str], columns: list[str] = RESULT_COLUMNS
) -> pd.DataFrame:
    """Return the mean of `columns` for each value of `keys`, in order of first occurrence."""
    return runs.groupby(keys, sort=False, dropna=False)[columns].mean()


def load_task(runs: pd.DataFrame) -> Task:
    """Return the task of `runs`, which must all have the same problem."""
    return invrep.load_run(runs["folder"].iloc[0]).task


def load_region(runs: pd.DataFrame) -> Region:
    """Return the recorded region of `runs`, which avoids estimating a data set's frontier again."""
    return region_from_dict(invrep.load_run(runs["folder"].iloc[0]).record.problem.region)


def format_scheme(runs: pd.DataFrame) -> str:
    """Return the training scheme of `runs` as legends spell it, such as "end-to-end"."""
    return " and ".join(runs["train.scheme"].dropna().unique()).replace("_", "-")


def zoom_to_frontier(ax: Axes, region: Region) -> None:
    """Set a plane's limits to the frontier of `region`, and the markers and error bars on `ax`."""
    markers = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]
    bars = [path.vertices for lines in ax.collections for path in lines.get_paths()]
    points = np.vstack([region.e_y, region.e_a, *markers, *bars])
    low, high, margin = points.min(0), points.max(0), 0.17 * np.ptp(points, axis=0)
    ax.set_xlim(low[0] - margin[0], high[0] + margin[0])
    ax.set_ylim(low[1] - margin[1], high[1] + margin[1] / 2)
