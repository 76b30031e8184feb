"""Formatting values, and escaping text for Matplotlib, LaTeX, Markdown and CSV."""

import csv
import io
import re
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import matplotlib as mpl

from invrep.errors import InputError

CsvRow = dict[str, Any]

GREEK_NAMES = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_LATEX_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "_%&$#{}"}
    | {char: f"${char}$" for char in "<>|"}
    # After a row's closing \\, LaTeX would read these as its arguments.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"−": "$-$", "±": r"$\pm$", "≤": r"$\leq$", "≥": r"$\geq$", "∞": r"$\infty$"}
    | {
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "¶": r"\P{}",
        '"': "''",
        "`": r"\textasciigrave{}",
    }
    | {
        letter: f"$\\{name.lower() if letter.islower() else name.title()}$"
        for letter, name in GREEK_NAMES.items()
    }
)


def format_value(value: Any, digits: int = 12) -> str:
    """Return a setting's value in command-line syntax, with `digits` significant digits.

    >>> format_value(((0.4, 1.0), (True, None)))
    '[[0.4,1], [true,null]]'
    """
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.{digits}g}"
        case tuple() | list():
            # A heading may wrap between the rows of a matrix, but not within a row.
            comma = ", " if any(isinstance(item, tuple | list) for item in value) else ","
            return f"[{comma.join(format_value(item, digits) for item in value)}]"
    return str(value)


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    """Raise an `InputError` that names `option` unless `value` is in `choices`."""
    if value not in choices:
        raise InputError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def escape_text(text: str, width: int = 48) -> str:
    """Escape `text` for Matplotlib, and wrap it to at most four lines of `width` characters."""
    lines = textwrap.wrap(text, width, max_lines=4, placeholder="…")
    if mpl.rcParams["text.usetex"]:
        return "\n".join(map(escape_latex, lines))
    # A legend omits labels that start with an underscore, so prefix U+200A (hair space).
    return re.sub("^_", "\u200a_", "\n".join(lines)).replace("$", r"\$")


def escape_latex(text: str) -> str:
    """Escape `text` for LaTeX, and collapse its whitespace."""
    # TeX would join two hyphens into a dash.
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX_ESCAPES))


def escape_markdown(text: str) -> str:
    """Escape `text` for Markdown, and collapse its whitespace."""
    return re.sub(r"[\\`*_\[\]<>|$~&#]", r"\\\g<0>", " ".join(text.split()))


def format_csv(rows: Sequence[CsvRow]) -> str:
    """Return `rows` as CSV. Text that a spreadsheet would evaluate gets a leading apostrophe."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    text = io.StringIO()
    csv.writer(text).writerows(map(_escape_formula, line) for line in lines)
    return text.getvalue()


def _escape_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value
