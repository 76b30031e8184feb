"""Delimited text: `csv` validates the rows, and pandas parses them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from invrep.errors import InputError
from invrep.reading._limits import check_limit
from invrep.reading._names import COLUMN_ERRORS, find_columns, normalize_names
from invrep.reading._options import FileOptions
from invrep.reading._values import NUMBER_PATTERN

_MAX_FIELD_SIZE = 2**30


def read_delimited(path: Path, stream: IO[bytes], options: FileOptions) -> pd.DataFrame:
    """Read delimited text from `stream`. Column names may repeat.

    Raises:
        InputError: The text exceeds a limit, or its rows do not match its header.
    """
    check_limit(path, stream.seek(0, io.SEEK_END), "bytes")
    stream.seek(0)
    with io.TextIOWrapper(stream, options.encoding) as file, _allow_long_fields():
        line_number, sep, header = _read_first_row(path, file, options)
        names = normalize_names(header if options.names is None else options.names)
        _check_header(path, line_number, names, len(header), options)
        # Lines above the data are skipped as lines, since a quote in a title must open no field.
        skipped_count = line_number - (options.names is not None)

        def rewind_stream() -> IO[str]:
            file.seek(0)
            for _ in range(skipped_count):
                file.readline()
            return file

        dialect: dict[str, Any] = {"delimiter": sep, "skipinitialspace": True}
        has_quotes = any('"' in line for line in rewind_stream())
        if has_quotes and (merged_line := _find_stray_quote(rewind_stream(), sep, len(names))):
            if sep != "\t":
                raise InputError(
                    f"a quote in line {skipped_count + merged_line} of {path} is not closed in "
                    'that line, so rows would merge; write the field in quotes, with each " doubled'
                )
            dialect["quoting"] = csv.QUOTE_NONE  # as the TSV standard specifies
        width = _check_rows(path, rewind_stream(), dialect, names, skipped_count, options)

        def parse(**arguments: Any) -> pd.DataFrame:
            return pd.read_csv(
                rewind_stream(),
                index_col=False,
                decimal=options.decimal,
                thousands=options.thousands,
                keep_default_na=False,  # NA and None are labels like any other
                na_values=["", *map(str, options.missing)],
                low_memory=False,  # otherwise each chunk of a column infers its own dtype
                **dialect | arguments,
            )

        text_names = find_columns(names, options.text, "text", options)
        text_dtypes = {k: str for k, name in enumerate(names) if name in text_names}
        table = parse(names=range(max(width, len(names))), dtype=text_dtypes)
        table = table.iloc[:, : len(names)]
        candidates = [k for k, column in table.items() if _may_be_ambiguous(column)]
        spellings = (
            parse(names=range(width), usecols=candidates, dtype=object) if candidates else {}
        )
        errors = {
            names[k]: f"column {names[k]!r} {error}"
            for k, column in spellings.items()
            if (error := _describe_ambiguity(column, options))
        }
    table.attrs[COLUMN_ERRORS] = errors
    return table.set_axis(names, axis=1)


@contextmanager
def _allow_long_fields() -> Iterator[None]:
    """Lift the process-wide field limit of `csv`, which a saved embedding can exceed."""
    previous_limit = csv.field_size_limit(_MAX_FIELD_SIZE)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def _read_first_row(path: Path, file: IO[str], options: FileOptions) -> tuple[int, str, list[str]]:
    """Return the line number, separator and fields of the first row that is not empty."""
    for line_number, line in enumerate(file, start=1):
        if line_number > options.skip_rows and line.strip(' ,;\t\n"\ufeff'):
            break
    else:
        raise InputError(f"{path} has no rows")
    line = line.lstrip("\ufeff")
    try:
        sep = options.sep or csv.Sniffer().sniff(line[:2_000], ",;\t").delimiter
    except csv.Error:
        raise InputError(
            f"line {line_number} of {path}, {line.strip()[:60]!r}, has no comma, semicolon or "
            f"tab; {_format_layout_advice(options)}"
        ) from None
    return line_number, sep, next(csv.reader([line], delimiter=sep, skipinitialspace=True))


def _check_header(
    path: Path, line_number: int, names: list[str], field_count: int, options: FileOptions
) -> None:
    check_limit(path, field_count, "columns")
    setting = options.format_name("names")
    if len(names) != field_count:
        raise InputError(
            f"{setting} has {len(names)} names, but line {line_number} of {path} has "
            f"{field_count} fields; {_format_layout_advice(options)}"
        )
    repeated = pd.Index(names)[pd.Index(names).duplicated()]
    if len(repeated) and options.names is not None:
        raise InputError(f"{setting} repeats {repeated[0]!r}")
    # The header of concatenated matrices repeats the names 0, 1, 2 and so on.
    numbers = repeated[repeated.str.fullmatch(NUMBER_PATTERN)]
    if len(numbers) and not {"0", "1", "2"} <= set(numbers):
        raise InputError(
            f"{path} seems to have no header, since line {line_number} repeats the number "
            f"{numbers[0]}; name its columns with {setting}"
        )


def _find_stray_quote(file: IO[str], sep: str, field_count: int) -> int:
    """Return the number of the first line whose quote would merge rows, or 0.

    A quoted field may span lines. Its quote is stray if it is malformed, or if in all such fields
    of the file every line is a complete row.
    """
    first_line_number, is_stray = 0, True
    for line_number, _, lines in _iterate_rows(file, {"delimiter": sep, "skipinitialspace": True}):
        if len(lines) > 1:
            first_line_number = first_line_number or line_number
            is_stray &= all(line.count(sep) == field_count - 1 for line in lines if line.strip())
            try:
                list(csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True))
            except csv.Error:
                return line_number
    return first_line_number if is_stray else 0


def _check_rows(
    path: Path,
    file: IO[str],
    dialect: dict[str, Any],
    names: list[str],
    skipped_count: int,
    options: FileOptions,
) -> int:
    """Reject a row that is too long, a truncated last row and a repeated header.

    Returns:
        The largest number of fields in a row, with any trailing empty ones.
    """
    width = 0
    for line_number, fields, lines in _iterate_rows(file, dialect):
        width = max(width, len(fields))
        if not any(fields):
            continue
        line_number += skipped_count
        if any(field.strip() for field in fields[len(names) :]):
            raise InputError(
                f"the rows of {path} do not match its header: line {line_number} has "
                f"{len(fields)} fields, not {len(names)}; {_format_layout_advice(options)}"
            )
        if len(fields) < len(names) and lines[-1].strip() and not lines[-1].endswith("\n"):
            raise InputError(
                f"line {line_number} of {path}, the last, is truncated: it has {len(fields)} of "
                f"{len(names)} fields; complete or delete it"
            )
        if fields[-1].strip() in (names[-1], "") and normalize_names(fields[: len(names)]) == names:
            raise InputError(
                f"the header of {path} is repeated in line {line_number}; keep only the first"
            )
    check_limit(path, width, "columns")
    if not width:
        raise InputError(f"{path} has no rows")
    return width


def _iterate_rows(
    file: IO[str], dialect: dict[str, Any]
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Yield the first line number, the fields and the source lines of each row."""
    lines: list[str] = []

    def record_line(line: str) -> str:
        lines.append(line)
        return line

    reader = csv.reader(map(record_line, file), **dialect)
    for fields in reader:
        yield reader.line_num - len(lines) + 1, fields, lines.copy()
        lines.clear()


def _may_be_ambiguous(column: pd.Series) -> bool:
    """Whether the column is numeric, with at most three decimal places."""
    if column.dtype.kind not in "iuf" or not column.count():
        return False
    return not ((column.round(3) - column).abs() > 1e-9).any()


def _describe_ambiguity(column: pd.Series, options: FileOptions) -> str | None:
    """Explain how the text of a numeric column has two readings, if it does."""
    spellings = pd.Index(column.dropna().unique(), dtype=str).str.strip()
    distinct = set(spellings)
    for padded in spellings[spellings.str.fullmatch(r"0\d+")]:
        if (shorter := padded[1:]) in distinct or (shorter := str(int(padded))) in distinct:
            return (
                f"holds both {padded!r} and {shorter!r}: list it in {options.format_name('text')} "
                "to keep them distinct, or write them alike"
            )
    is_grouped = spellings.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}")
    is_small = spellings.str.fullmatch(r"-?\d{1,3}")
    if (
        (options.decimal, options.thousands) == (".", None)
        and (is_grouped | is_small).all()
        and is_grouped.any()
        and any(re.search("[1-9]", spelling) for spelling in spellings[is_small])
    ):
        thousands = options.format_name("thousands")
        return (
            f"holds {spellings[is_grouped][0]!r} beside integers. If the point separates "
            f"thousands, set {thousands} to '.' and {options.format_name('decimal')} to ','; "
            f"otherwise set {thousands} to ','"
        )
    return None


def _format_layout_advice(options: FileOptions) -> str:
    return (
        f"skip a title above the header with {options.format_name('skip_rows')}, "
        f"or name the separator with {options.format_name('sep')}"
    )
