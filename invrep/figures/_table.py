"""The table of methods by λ or budget: its entries, ranks and footnotes."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from invrep import files
from invrep.figures._aggregation import REGRET_BASES, Panel, SeedGroup
from invrep.figures._axes import describe_axis
from invrep.figures._grouping import build_panels
from invrep.figures._parameters import (
    select_tradeoff_parameters,
)
from invrep.figures._selection import (
    PLANE_QUANTITIES,
    PathLike,
    Runs,
    get_sort_key,
    group_by,
    list_quantities,
    load_runs,
    report_failures,
)
from invrep.figures._style import get_venue
from invrep.figures._text import check_choice, format_csv, format_value
from invrep.figures._typeset import TableBlock, TableEntry, format_latex, format_markdown

TABLE_FORMATS = (".tex", ".md", ".csv")


_FOOTNOTES = {
    "†": "Regret against an outer bound, which the data may not reach.",
    "¶": "Regret against an estimated frontier, which a better model of the data can exceed.",
    "‡": "Probed: utility and leakage are lower bounds, and regret is not ranked.",
    "§": "Over its budget in at least one seed, and not ranked.",
}


def table(
    runs: Runs,
    out: PathLike | None = None,
    *,
    venue: str = "neurips",
    view: str = "regret",
    where: Mapping[str, Any] | None = None,
    group: str | Sequence[str] | None = None,
    along: str | None = None,
    rename: Mapping[str, str] | None = None,
) -> str:
    """Return a table with a row for each method and a column for each λ or budget.

    Args:
        runs: As in `plot`.
        out: A .tex, .md or .csv path to write. With None, the result is Markdown.
        venue: A key of `VENUES`. A LaTeX table is split into blocks that fit its width.
        view: "regret", "utility", "leakage" or a key of the records' `metrics`. CSV has all.
        where: As in `plot`.
        group: As in `plot`.
        along: The setting that defines the columns, in place of λ or the budget.
        rename: As in `plot`.

    Returns:
        The table's text, in the format of `out`.

    Raises:
        InputError: If an option is invalid, no completed run matches, or `out` is an input file.
    """
    suffix = ".md" if out is None else Path(out).suffix.lower()
    check_choice(f"the suffix of {out}", suffix, TABLE_FORMATS)
    width = get_venue(venue).width
    all_runs = load_runs(runs, where, [] if out is None else [out])
    report_failures(all_runs)
    check_choice("a table's view", view, list_quantities(all_runs))
    panels = build_panels(all_runs, select_tradeoff_parameters, along, group, rename)
    ranks = {
        seed_group: rank for panel in panels for seed_group, rank in _rank_groups(panel).items()
    }
    if suffix == ".csv":
        rows = [
            {"panel": panel.heading}
            | seed_group.build_row()
            | {"best": ranks.get(seed_group) == "best"}
            for panel in panels
            for seed_group in panel.groups
        ]
        text = format_csv(rows)
    else:
        blocks = [_build_block(panel, view, ranks, has_heading=len(panels) > 1) for panel in panels]
        notes = _build_notes(panels, blocks, view)
        text = (
            format_latex(blocks, notes, width)
            if suffix == ".tex"
            else format_markdown(blocks, notes)
        )
    if out is not None:
        files.write_atomically(Path(out), text)
    return text


def _rank_groups(panel: Panel) -> dict[SeedGroup, str]:
    """Return "best" for each column's lowest regret, and "close" if an interval overlaps it.

    Ranked groups have the same trade-off and regret basis, no exceeded budget and no failed seed.
    """
    ranks = {}
    rankable = [
        group
        for group in panel.groups
        if not (group.failed_count or group.infeasible or group.basis == "probed")
    ]
    for column in group_by(
        rankable, lambda group: (group.parameter, group.value, group.optimum and group.optimum[:2])
    ).values():
        basis = min((group.basis for group in column), key=REGRET_BASES.index)
        comparable = [group for group in column if group.basis == basis]
        best = min(group.regret for group in comparable)
        for group in comparable if len(comparable) > 1 else ():
            if group.regret.low <= best.high:
                ranks[group] = "best" if math.isclose(group.regret.mean, best.mean) else "close"
    return ranks


def _build_block(
    panel: Panel, quantity: str, ranks: Mapping[SeedGroup, str], *, has_heading: bool
) -> TableBlock:
    columns = sorted(
        {(group.parameter, group.value) for group in panel.groups},
        key=lambda group: (group[0] != "lambda", get_sort_key(group)),
    )
    decimals = _choose_decimals(panel, quantity)
    rows = {}
    for series, groups in group_by(panel.groups, lambda group: group.series).items():
        entries = {
            (group.parameter, group.value): _build_entry(
                group, quantity, decimals, ranks.get(group)
            )
            for group in groups
        }
        rows[series] = [entries.get(column, TableEntry("–")) for column in columns]
    header = [
        f"{panel.parameter_labels[parameter]} = {format_value(value, 6)}"
        for parameter, value in columns
    ]
    return TableBlock(panel.heading if has_heading else "", header, rows)


def _choose_decimals(panel: Panel, quantity: str) -> int:
    """Return enough decimals for one digit of the median interval, and 3 to 5 of the range."""
    scale = describe_axis(panel.region, quantity).maximum or 1.0
    half_widths = [
        _get_half_width(group, quantity) for group in panel.groups if _has_quantity(group, quantity)
    ]
    typical = min(max(median(half_widths or [0]), 1e-4 * scale), 2e-3 * scale)
    return max(0, -math.floor(math.log10(typical) + 0.05))


def _has_quantity(group: SeedGroup, quantity: str) -> bool:
    return bool(group.points) and quantity in (*PLANE_QUANTITIES, *group.metric_names)


def _get_half_width(group: SeedGroup, quantity: str) -> float:
    mean, low, high = group.aggregate(quantity)
    return float(max(mean - low, high - mean))


def _build_entry(group: SeedGroup, quantity: str, decimals: int, rank: str | None) -> TableEntry:
    if not group.points:
        return TableEntry("failed")
    if not _has_quantity(group, quantity):
        return TableEntry("–")
    mean = f"{group.aggregate(quantity).mean:z.{decimals}f}".replace("-", "−")
    # Rounded up, so that the printed interval is never too narrow.
    half_width = math.ceil(round(_get_half_width(group, quantity) * 10**decimals, 6)) / 10**decimals
    footnotes = "†" * (group.basis == "outer_bound" and quantity == "regret")
    footnotes += "¶" * (group.basis == "estimated" and quantity == "regret")
    footnotes += "‡" * (group.basis == "probed") + "§" * group.infeasible
    interval = f"± {half_width:.{decimals}f}" if half_width else ""
    if group.failed_count:
        interval += f" ({len(group.points)}/{len(group.points) + group.failed_count})"
    return TableEntry(mean, interval.strip(), footnotes, rank)


def _build_notes(panels: Sequence[Panel], blocks: Sequence[TableBlock], quantity: str) -> list[str]:
    groups = [group for panel in panels for group in panel.groups]
    entries = [entry for block in blocks for row in block.rows.values() for entry in row]
    axes = [describe_axis(panel.region, quantity) for panel in panels]
    name = " or ".join(sorted({axis.name for axis in axes}))
    units = sorted({axis.caption_unit for axis in axes})
    seed_counts = [len(group.points) for group in groups if _has_quantity(group, quantity)] or [0]
    min_seeds, max_seeds = (min(seed_counts), max(seed_counts))
    seeds = (
        f"mean of {max_seeds if min_seeds == max_seeds else f'{min_seeds} to {max_seeds}'} seeds"
    )
    seeds = seeds if max_seeds > 1 else "one seed"
    if quantity in PLANE_QUANTITIES:
        notes = [f"{name} in {' or '.join(units)}: {seeds}, with a 95% interval."]
    else:
        interval = "a 95% interval over seeds only" if max_seeds > 1 else "no interval"
        notes = [f"{name}: {seeds}, with {interval}."]
    is_budget_renamed = panels[0].parameter_labels["budget"] != "c"
    if not is_budget_renamed and any(group.parameter == "budget" for group in groups):
        notes.append("Columns headed c give the budget on leakage.")
    if any(entry.rank == "best" for entry in entries):
        notes.append("Bold: the lowest regret in its column.")
    if any(entry.rank == "close" for entry in entries):
        notes.append("Italic: a regret whose interval overlaps the lowest's.")
    if any(group.failed_count and group.points for group in groups):
        notes.append("(k/n): only k of n seeds completed, and the entry is not ranked.")
    used = "".join(entry.footnotes for entry in entries)
    return notes + [
        f"{symbol} {meaning}" for symbol, meaning in _FOOTNOTES.items() if symbol in used
    ]
