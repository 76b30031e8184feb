"""A column's values: missing markers, and the numbers, dates and vectors that text can hold."""

import re
from typing import Any

import numpy as np
import pandas as pd

from invrep.errors import InputError
from invrep.reading._names import normalize_text
from invrep.reading._options import FileOptions

NUMBER_PATTERN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

_MAX_CATEGORY_COUNT = 20  # more distinct numbers or dates than this are a quantity
_FORMATTED_NUMBER = r"[-+−($€£¥ ]*[.,]?\d[\d.,'’ ]*(?:[eE][-+−]?\d+)?[-%)$€£¥ ]*"
_MISSING_MARKER = r"(?i)n[./]?a\.?|nan|<na>|null|none|nil|missing|\\n|#.+|[-–—?.]+"
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[-+][\d:]{2,5})?)?"
_LOCAL_DATE = r"\d\d?[-/. ](?:\d\d?|[A-Za-z]{3,9})[-/. ](?:\d\d){1,2}(?: \d\d?:.*)?"

# What Python, NumPy and torch print around the elements of a vector.
_VECTOR_SYNTAX = re.compile(
    r"\b(?:array|tensor|np\.\w+)\(|\b(?:dtype|device|grad_fn|requires_grad|shape)=[^)]*"
    r"|[][(){},;|]"
)
_ELEMENT = rf"(?:{NUMBER_PATTERN}|-?inf|nan|None|True|False|\.\.\.)"
_VECTOR = re.compile(
    # In matching brackets, since (0, 10] is the name of an interval.
    rf"\[[\[\s]*(?:np\.\w+\(|tensor\(|array\(\[)?\s*{_ELEMENT}(?:[\s,;)].*)?\]+"
    rf"|\((?:np\.\w+\()?{_ELEMENT}\)?,(?:\s.*|.*\..*)?\)|\{{{_ELEMENT},.*\}}|(?:array|tensor)\(.*\)"
    r"|-?\d+\.\d+(?:e[-+]?\d+)?(?:[\s,;|]+-?\d[-+.\de]*)*[\s,;|]+-?\d+\.\d[-+\de]*",
    re.DOTALL,
)
_ELEMENT_ALIASES = {"None": "nan", "True": "1", "False": "0"}


def is_text(column: pd.Series) -> bool:
    """Whether every value that is present is a string."""
    return pd.api.types.infer_dtype(column) == "string"


def clean_column(column: pd.Series, options: FileOptions, as_text: bool) -> pd.Series:
    """Normalize text, and replace the markers in `options.missing` by NaN.

    Args:
        column: Values as the format's reader returned them.
        options: Supplies the missing markers, and the decimal and thousands marks.
        as_text: The user listed the column in `options.text`, so numbers become strings.
    """
    if not isinstance(column.dtype, np.dtype):
        column = column.astype(object).mask(column.isna(), np.nan)
        column = column if is_text(column) else column.infer_objects()
    inferred_type = pd.api.types.infer_dtype(column)
    if inferred_type == "decimal":
        column = column.astype(float)
    column = _mask_numeric_markers(column, options)
    is_mixed = inferred_type.startswith("mixed") and not _holds_lists(column)
    if as_text or is_mixed:
        column = column.astype(object).map(_format_value, na_action="ignore").astype(object)
    elif inferred_type != "string":
        return column

    indices, original = pd.factorize(column.to_numpy())
    values = pd.Series([normalize_text(value) for value in original], dtype=object)
    values = values.mask(values.isin(["", *map(str, options.missing)]))
    # Integers that were saved as strings stay categories, unless a marker or a space explains it.
    has_fractions = len(values) > _MAX_CATEGORY_COUNT and options.decimal in "".join(original[:100])
    if not as_text and (is_mixed or has_fractions or (values != original).any()):
        values = parse_numbers(values, options)
    return values.reindex(indices).set_axis(column.index).rename(column.name)


def parse_numbers(column: pd.Series, options: FileOptions) -> pd.Series:
    """Convert a column of text to numbers if every value is one, and has no leading zero."""
    plain = column.dropna().str.replace(options.thousands or "\0", "")
    plain = plain.str.replace(options.decimal, ".")
    if not (plain.str.fullmatch(NUMBER_PATTERN) & ~plain.str.match(r"0\d")).all():
        return column
    return _mask_numeric_markers(pd.to_numeric(plain).reindex(column.index), options)


def parse_column(column: pd.Series, options: FileOptions) -> pd.Series | np.ndarray:
    """Parse a cleaned column of ISO dates or of vectors, and return any other unchanged.

    Returns:
        A Series, or for vectors a matrix [rows, elements] with NaN in the rows that are missing.

    Raises:
        InputError: The column holds dates or vectors, but not all of them can be parsed.
    """
    if _holds_lists(column):
        return _stack_vectors(column, options)
    if not is_text(column):
        return column
    values = column.dropna().drop_duplicates().astype(object)
    if values.head(100).map(_VECTOR.fullmatch).notna().mean() > 0.5:
        vectors = {text: _parse_vector(text, row, column, options) for row, text in values.items()}
        return _stack_vectors(column.map(vectors.get, na_action="ignore"), options)
    is_iso = values.str.fullmatch(_ISO_DATE)
    if is_iso.mean() > 0.5:
        dates = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
        if (is_invalid := dates.isna() & column.notna()).any():
            advice = f"If it marks a missing value, list it in {options.format_name('missing')}"
            raise _build_error(column, "dates", is_invalid.idxmax(), advice, options)
        return dates.dt.tz_localize(None)
    is_local = values.str.fullmatch(_LOCAL_DATE)
    if is_local.sum() > _MAX_CATEGORY_COUNT and is_local.mean() > 0.5:
        advice = "Write dates as YYYY-MM-DD, which fixes the order of day and month"
        raise _build_error(column, "dates", is_local.idxmax(), advice, options)
    return column


def reject_numbers_as_text(column: pd.Series, options: FileOptions) -> None:
    """Raise `InputError` if a stray word or mark made a column of numbers into categories."""
    values = column.dropna().drop_duplicates().astype(object)
    is_number = values.str.fullmatch(_FORMATTED_NUMBER)
    is_plain = values.str.fullmatch(NUMBER_PATTERN)
    # A few integers beside a word such as "more" are categories. Beside "NA" they are not.
    has_fractions = values[is_number].str.contains(".", regex=False).any() and not is_plain.all()
    is_quantity = (has_fractions or len(values) > _MAX_CATEGORY_COUNT) and is_number.mean() > 0.5
    has_only_markers = values[~is_number].str.fullmatch(_MISSING_MARKER).all()
    if not (is_quantity or (has_only_markers and is_number.any() and not is_plain.all())):
        return
    if is_plain.all():
        row, advice = values.index[0], "Save it with a numeric type"
    elif is_number.all():
        decimal, thousands = map(options.format_name, ("decimal", "thousands"))
        row = is_plain.idxmin()
        advice = f"Set {decimal} or {thousands} to the marks that it uses, and remove any unit"
    else:
        row = is_number.idxmin()
        advice = f"If that marks a missing value, list it in {options.format_name('missing')}"
    raise _build_error(column, "numbers", row, advice, options)


def _mask_numeric_markers(column: pd.Series, options: FileOptions) -> pd.Series:
    if not options.missing or column.dtype.kind not in "iuf":
        return column
    markers = pd.to_numeric(pd.Series(options.missing, dtype=object), errors="coerce").dropna()
    is_marker = column.isin(markers.astype(column.dtype) if column.dtype.kind == "f" else markers)
    return column.mask(is_marker) if is_marker.any() else column


def _holds_lists(column: pd.Series) -> bool:
    return column.dtype == object and any(isinstance(v, list | np.ndarray) for v in column.array)


def _format_value(value: Any) -> str:
    """Format a value as text. One missing value makes a column of integers floats."""
    if isinstance(value, np.ndarray):
        value = value.tolist()  # NumPy would abbreviate it
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _parse_vector(text: str, row: int, column: pd.Series, options: FileOptions) -> np.ndarray:
    elements = _VECTOR_SYNTAX.sub(" ", text).split()
    try:
        return np.array([_ELEMENT_ALIASES.get(e, e) for e in elements], dtype=float)
    except ValueError:
        advice = (
            "It was abbreviated with '...' when it was saved, so save the table as Parquet"
            if "..." in elements
            else f"If it marks a missing value, list it in {options.format_name('missing')}"
        )
        raise _build_error(column, "vectors", row, advice, options) from None


def _stack_vectors(column: pd.Series, options: FileOptions) -> np.ndarray:
    is_present = column.notna().to_numpy()
    try:
        matrix = np.stack(column[is_present].tolist())
        while matrix.dtype == object and matrix.size and np.ndim(matrix.flat[0]):
            matrix = np.stack(list(matrix.flat))  # nested lists
    except ValueError:
        matrix = np.empty(0)
    if not matrix.size:
        raise InputError(
            f"the lists in column {column.name!r} differ in length or are empty; if they are "
            f"categories, list it in {options.format_name('text')}"
        )
    matrix = matrix.reshape(is_present.sum(), -1)
    if is_present.all():
        return matrix
    return pd.DataFrame(matrix, np.flatnonzero(is_present)).reindex(range(len(column))).to_numpy()


def _build_error(
    column: pd.Series, kind: str, row: int, advice: str, options: FileOptions
) -> InputError:
    return InputError(
        f"column {column.name!r} looks like {kind}, but {column[row][:60]!r} in data row {row + 1} "
        f"was not read as one. {advice}; if the column is text, list it in "
        f"{options.format_name('text')}"
    )
