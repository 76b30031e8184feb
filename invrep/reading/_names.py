"""Column names: making them distinct, and finding them as users type them."""

import unicodedata
from collections.abc import Iterable, Sequence

import pandas as pd

from invrep.errors import InputError
from invrep.reading._options import FileOptions

# Keys of `DataFrame.attrs`, by which `read_table` informs `split_table`. A column that cannot be
# read is an error only if it is used, so that the user can drop it.
COLUMN_ERRORS = "column_errors"  # {column: error message}
RENAMED_COLUMNS = "renamed_columns"  # {column: the name that it repeats in the file}

_MAX_LISTED_NAMES = 20
_ASCII_PUNCTUATION = str.maketrans("‘’“”‐–—−", "''\"\"----")


def find_columns(
    columns: Iterable[str], names: str | Sequence[str], option: str, options: FileOptions
) -> list[str]:
    """Resolve names in any letter case. `z` also stands for `z[0]`, `z[1]` and so on.

    Args:
        columns: The available names, or a DataFrame.
        names: One requested name, or several.
        option: The setting that supplied `names`, for error messages.
        options: Supplies the spelling of settings in error messages.

    Returns:
        The matching elements of `columns` in the order requested, without duplicates.

    Raises:
        InputError: A name matches no column, or several that differ only in case.
    """
    columns, resolved = list(columns), []
    exact_names, setting = set(columns), options.format_name(option)
    for name in [names] if isinstance(names, str) else names:
        key = fold_case(name)
        matches = [name] if name in exact_names else [c for c in columns if fold_case(c) == key]
        if len(matches) > 1:
            raise InputError(f"{setting}: {name!r} could be any of {format_names(matches)}")
        matches = matches or [c for c in columns if fold_case(c).startswith(f"{key}[")]
        if not matches:
            raise InputError(
                f"{setting}: there is no column {name!r} among {format_names(columns)}. If the "
                f"file has no header, set {options.format_name('names')}; if that is not its "
                f"header, see {options.format_name('skip_rows')} and {options.format_name('sep')}"
            )
        resolved += matches
    return list(dict.fromkeys(resolved))


def build_table(columns: Sequence[tuple[str, pd.Series]]) -> pd.DataFrame:
    """Join named columns. An exact duplicate is omitted, and a repeated `x` becomes `x.1`."""
    header = {name for name, _ in columns}
    distinct: dict[str, pd.Series] = {}
    renamed: dict[str, str] = {}
    for name, column in columns:
        if name not in distinct:
            distinct[name] = column
        elif not column.equals(distinct[name]):
            index = 1
            while (new_name := f"{name}.{index}") in header or new_name in distinct:
                index += 1
            distinct[new_name], renamed[new_name] = column, name
    table = pd.DataFrame(distinct, copy=False)
    table.attrs[RENAMED_COLUMNS] = renamed
    return table


def normalize_names(names: Iterable[object]) -> list[str]:
    """Strip each name. A blank one is named as pandas would name it."""
    return [normalize_text(str(name)) or f"Unnamed: {k}" for k, name in enumerate(names)]


def normalize_text(text: str) -> str:
    """Compose accents, replace non-breaking spaces, and strip whitespace, visible or not."""
    text = unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")
    return text.strip().strip("\u200b\u200e\u200f\u2060\ufeff").strip()


def fold_case(text: str) -> str:
    """Return a key that ignores letter case, typographic variants and repeated spaces."""
    text = unicodedata.normalize("NFKC", str(text)).translate(_ASCII_PUNCTUATION)
    return " ".join(text.casefold().split())


def format_names(names: Sequence[str]) -> str:
    """List names for a message. A long list keeps both ends, where labels usually are."""
    quoted, half = [repr(str(name)[:60]) for name in names], _MAX_LISTED_NAMES // 2
    if len(quoted) > _MAX_LISTED_NAMES:
        quoted[half:-half] = [f"… {len(quoted) - _MAX_LISTED_NAMES:,} more …"]
    return ", ".join(quoted)
