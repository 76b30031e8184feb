"""Lemma 4.1: mixtures of two encoders trace the segment between them, if Z reveals the selector.

If it is hidden, the encoders use the same symbols, and neither coordinate exceeds the segment's.
"""

import numpy as np
import pandas as pd

import invrep
from experiments._context import ExperimentContext
from experiments._results import POINT_COLUMNS, RUN_STYLE, format_scheme, zoom_to_frontier
from invrep import figures

LAMBDAS = (0, 10)
WEIGHTS = np.linspace(0, 1, 6).round(2)  # of the first encoder
SAMPLE_COUNT = 400_000
SEGMENT_COLUMNS = [f"segment {name}" for name in POINT_COLUMNS]


def run_experiment(context: ExperimentContext) -> pd.DataFrame:
    """Return each mixture's point, its intervals' half-widths, and the segment's point."""
    runs = context.run_sweep({"exp": "fair_binary", "lambda": LAMBDAS, "seed": 0})
    components = [invrep.load_run(directory) for directory in runs["folder"]]
    task, endpoints = components[0].task, runs[POINT_COLUMNS].to_numpy()
    x, y, a = task.sample(SAMPLE_COUNT, seed=0)
    symbols = [component.encode(x)[:, 0] for component in components]
    variates, rows = np.random.default_rng(0).random(SAMPLE_COUNT), {}
    for weight in WEIGHTS:
        is_first = variates < weight
        hidden = np.where(is_first, *symbols)
        for selector, z in {"revealed": 2 * hidden + is_first, "hidden": hidden}.items():
            point = invrep.measure(z, y, a).point
            half_widths = np.ptp([point.utility_interval, point.leakage_interval], axis=1) / 2
            rows[selector, weight] = [*point, *half_widths, *((weight, 1 - weight) @ endpoints)]
    columns = [*POINT_COLUMNS, *(f"{name} ±" for name in POINT_COLUMNS), *SEGMENT_COLUMNS]
    table = pd.DataFrame.from_dict(rows, "index", columns=columns)
    table.index = pd.MultiIndex.from_tuples(table.index, names=["selector", "weight"])

    label = f"mixture of two {format_scheme(runs)} encoders"
    with context.create_figure("selector revealed", "selector hidden") as axes:
        for ax, selector in zip(axes, ("revealed", "hidden"), strict=True):
            selected = table.loc[selector]
            expected, actual = (selected[c].to_numpy() for c in (SEGMENT_COLUMNS, POINT_COLUMNS))
            figures.draw_region(ax, task.region)
            ax.plot(*expected.T, "C1|-", lw=0.8, ms=5, label="Lemma 4.1's segment")
            ax.plot(*np.stack([expected, actual]).transpose(2, 0, 1), c="C0", lw=0.5)
            ax.plot(*actual.T, c="C0", label=label, **RUN_STYLE)
            zoom_to_frontier(ax, task.region)
    return table.sort_index()
