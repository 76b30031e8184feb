"""Draw a figure or write a table from the records of completed runs."""

import argparse
import json
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from invrep import figures
from invrep.errors import InputError, exit_on_input_error

_FORMATS = figures.FIGURE_FORMATS + figures.TABLE_FORMATS


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `python -m invrep.plot`.

    Args:
        arguments: The command-line arguments, by default `sys.argv[1:]`.

    Raises:
        SystemExit: With an error message, if the arguments or the runs are invalid.
    """
    parsed = vars(_build_parser().parse_args(arguments))
    options = {name: value for name, value in parsed.items() if value is not None}
    logging.basicConfig(format="warning: %(message)s")
    out = options["out"]
    with exit_on_input_error():
        options |= {
            name: _build_mapping(name, options.get(name, [])) for name in ("where", "rename")
        }
        if (suffix := out.suffix.lower()) not in _FORMATS:
            raise InputError(f"the suffix of {out} must be one of {', '.join(_FORMATS)}")
        if suffix in figures.FIGURE_FORMATS:
            figures.plot(**options)
            print(f"wrote {out}, and its numbers to {out}.csv")
        elif "zoom" in options:
            raise InputError("--zoom and --no-zoom apply to figures, not to tables")
        elif "x" in options or "y" in options:
            raise InputError("--x and --y apply to figures; choose a table's quantity with --view")
        else:
            figures.table(**options)
            print(f"wrote {out}")


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m invrep.plot", description=__doc__)
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="DIR", help="searched recursively for runs")
    add(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="a figure (.pdf, .svg, .png) or a table (.tex, .md, .csv)",
    )
    add("--venue", choices=figures.VENUES, help="sets width and font size (default: neurips)")
    add(
        "--view",
        help=f"a figure: {', '.join(figures.VIEWS)} (default: plane). A table: regret (default), "
        "utility, leakage, or a metric such as accuracy",
    )
    add("--x", metavar="QUANTITY", help="a figure's horizontal axis: utility (default) or a metric")
    add("--y", metavar="QUANTITY", help="a figure's vertical axis: leakage (default) or a metric")
    add(
        "--zoom",
        nargs="?",
        const=True,
        type=float,
        metavar="LEAKAGE",
        help="add a zoomed panel, up to LEAKAGE if given (default for up to 3 problems)",
    )
    add("--no-zoom", dest="zoom", action="store_const", const=False, help="draw no zoomed panel")
    add(
        "--where",
        action="append",
        type=_parse_condition,
        metavar="SETTING=VALUE[,VALUE]",
        help="keep only these runs; may be repeated",
    )
    add(
        "--group",
        action="append",
        metavar="SETTING",
        help="define series by this setting, and panels by the others; may be repeated",
    )
    add("--along", metavar="SETTING", help="the swept parameter of each series")
    add(
        "--rename",
        action="append",
        nargs=2,
        metavar=("OLD", "NEW"),
        help="rename a method, problem, setting, SETTING=VALUE or whole label; may be repeated",
    )
    return parser


def _build_mapping(option: str, pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(f"--{option} names {name} twice")
    return dict(pairs)


def _parse_condition(text: str) -> tuple[str, list[Any]]:
    name, equals, values = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not SETTING=VALUE")
    try:
        return name, json.loads(f"[{values}]")
    except ValueError:
        return name, [values, *values.split(",")]


if __name__ == "__main__":
    main()
