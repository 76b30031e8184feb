"""A table's column as numbers or as level names, whatever its dtype and spelling."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from invrep.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_TIME_TYPES = ("datetime64", "datetime", "date")
_NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")
_NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
_SYNONYMS = {"true": "1", "false": "0"} | dict.fromkeys(
    ("na", "n/a", "nan", "<na>", "nat", "none", "null"), ""
)


def is_time_column(column: pd.Series) -> bool:
    """Return whether the column holds dates or timestamps."""
    import pandas as pd

    return pd.api.types.infer_dtype(column) in _TIME_TYPES


def is_numeric_column(column: pd.Series) -> bool:
    """Return whether the column holds numbers, booleans, dates or durations."""
    import pandas as pd

    return pd.api.types.infer_dtype(column) in (*_NUMBER_TYPES, *_TIME_TYPES, "timedelta64")


def parse_numbers(column: pd.Series, is_time: bool = False) -> np.ndarray:
    """Return float64 values [rows], with NaN for a missing value. Times are in seconds.

    Args:
        column: numbers, booleans or times, or their text.
        is_time: whether the column must hold dates. Their text must be in ISO 8601.

    Raises:
        InputError: if a value is infinite, or is not of the expected type.
    """
    import pandas as pd

    if is_time or is_time_column(column):
        text = column if is_time_column(column) else column.astype("string")
        times = pd.to_datetime(text, utc=True, format="ISO8601", errors="coerce")
        is_invalid = column.notna() & (times.isna() | (column.dtype.kind in "iuf"))
        if is_invalid.any():
            value = format_level(column[is_invalid].iloc[0])
            raise InputError(f"column {column.name!r} must hold ISO 8601 dates, not {value!r}")
        column = times - pd.Timestamp(0, tz="UTC")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if is_numeric_column(column):
        values = column.to_numpy(float, na_value=np.nan)
    else:
        index, distinct = column.factorize()
        values = np.array([*(_parse_number(value, column.name) for value in distinct), np.nan])
        values = values[index]
    if np.isinf(values).any():
        first = column.index[np.isinf(values)][0]
        raise InputError(f"column {column.name!r} holds infinity, at index {first}")
    return values


def format_level(value: Any, fold: bool = False) -> str:
    """Return a value's level name. `fold` drops letter case and a final full stop."""
    is_integer = isinstance(value, float) and value.is_integer()  # one NaN turns 1 into 1.0
    text = unicodedata.normalize("NFC", str(int(value) if is_integer else value))
    text = " ".join(text.split())
    return text.casefold().removesuffix(".") if fold else text


def normalize_level(value: Any) -> str:
    """Return a key that all spellings of a value share. A missing value's key is empty.

    >>> [normalize_level(value) for value in ("01", 1.0, True, " F.", "NaN")]
    ['1', '1', '1', 'f', '']
    """
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    key = format_level(unicodedata.normalize("NFKC", text), fold=True).removesuffix(" 00:00:00")
    if _NUMBER_PATTERN.fullmatch(key):
        key = f"{Decimal(key):f}"
        return key.rstrip("0").removesuffix(".") if "." in key else key
    return _SYNONYMS.get(key, key)


def match_levels(column: pd.Series, levels: Sequence[str], fold: bool) -> np.ndarray:
    """Return each row's index in `levels` [rows], or -1. A missing value is the level "".

    Text matches its exact level. Any other value matches the only level with its key, if any.
    """
    by_name = {level: index for index, level in enumerate(levels)}
    by_key: dict[str, int] = {}
    for index, key in enumerate(map(normalize_level, levels)):
        by_key[key] = -1 if key in by_key else index

    def find_index(value: Any) -> int:
        if isinstance(value, str) and (name := format_level(value, fold)) in by_name:
            return by_name[name]
        return by_key.get(normalize_level(value), -1)

    value_indices, distinct = column.factorize()
    return np.array([*map(find_index, distinct), find_index("")])[value_indices]


def mask_missing(column: pd.Series, markers: Sequence[str]) -> pd.Series:
    """Return the column with the `markers` of a missing value masked, as text or as numbers."""
    if not markers:
        return column
    numbers = [float(marker) for marker in markers if _NUMBER_PATTERN.fullmatch(marker)]
    is_marker = column.astype(str).str.strip().isin(markers)
    return column.mask(is_marker | column.isin(numbers) if column.dtype.kind == "f" else is_marker)


def _parse_number(value: Any, column_name: Any) -> float:
    try:
        return float(normalize_level(value) or "nan")
    except ValueError:
        raise InputError(f"column {column_name!r} must hold numbers, not {value!r}") from None
