"""Selecting a table's features and labels, and rejecting what would be misread silently."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from invrep.errors import InputError
from invrep.reading._names import (
    COLUMN_ERRORS,
    RENAMED_COLUMNS,
    find_columns,
    fold_case,
    format_names,
)
from invrep.reading._options import FileOptions
from invrep.reading._values import is_text, parse_numbers, reject_numbers_as_text

_SUMMARY_WORDS = ("total", "totals", "grand total", "subtotal", "sum", "mean", "average")
_MIN_CLASS_SIZE = 5  # if every other class is this large, a class of one last row is an artifact


class Labelled(NamedTuple):
    """The parts of a table, aligned by row.

    Attributes:
        features: [rows, features]. Only these may have missing values.
        target: [rows].
        attributes: [rows, attributes].
        dropped_rows: The number of rows omitted under `FileOptions.drop_unlabelled`.
    """

    features: pd.DataFrame
    target: pd.Series
    attributes: pd.DataFrame
    dropped_rows: int

    def select_groups(
        self, table: pd.DataFrame, columns: Sequence[str], options: FileOptions
    ) -> np.ndarray:
        """Return each row's group index, [rows].

        Args:
            table: The table from which these parts were split.
            columns: The exact names of the columns that together identify a group.
            options: Supplies the spelling of settings in error messages.

        Raises:
            InputError: A row lacks an identifier, or a column was misread.
        """
        is_labelled = table[[self.target.name, *self.attributes]].notna().all(axis=1)
        for name in columns:
            if error := table.attrs.get(COLUMN_ERRORS, {}).get(name):
                raise InputError(error)
            if (is_missing := (table[name].isna() & is_labelled).to_numpy()).any():
                raise InputError(
                    f"{options.format_name('groups')}: column {name!r} is empty in "
                    f"{is_missing.sum():,} rows, the first at data row {is_missing.argmax() + 1}"
                )
        return table[is_labelled].groupby(list(columns), sort=False).ngroup().to_numpy()


def split_table(
    table: pd.DataFrame,
    target: str,
    attributes: str | Sequence[str],
    options: FileOptions | None = None,
    *,
    keep: Sequence[str] | None = None,
    drop: Sequence[str] = (),
) -> Labelled:
    """Split a table into features, a target and attributes.

    Args:
        table: Usually the result of `read_table`.
        target: The column of Y.
        attributes: The column of A, or several.
        options: How the file was saved.
        keep: The feature columns. By default, every column that is not a label.
        drop: Columns to exclude from the features.

    Returns:
        The selected columns, indexed from 0.

    Raises:
        InputError: A column is absent, ambiguous or misread, a row lacks a label, or the last row
            is a summary or truncated.

    >>> table = pd.DataFrame({"Age": [31, 47], "Sex": ["f", "m"], "Paid": ["no", "yes"]})
    >>> parts = split_table(table, "paid", "sex")
    >>> list(parts.features), parts.target.name, list(parts.attributes)
    (['Age'], 'Paid', ['Sex'])
    """
    options = options or FileOptions()
    errors, renamed = table.attrs.get(COLUMN_ERRORS, {}), table.attrs.get(RENAMED_COLUMNS, {})
    table = table.reset_index(drop=True)
    table.attrs = {}  # pandas would copy them at every operation
    targets = find_columns(table, target, "target", options)
    if len(targets) != 1:
        raise InputError(f"{options.format_name('target')} must be one column, not {len(targets)}")
    attributes = find_columns(table, attributes, "attribute", options)
    labels = list(dict.fromkeys(targets + attributes))
    dropped = find_columns(table, drop, "drop", options)
    dropped += [name for name, original in renamed.items() if original in dropped]
    _reject_ambiguous_labels(labels, dropped, renamed, options)
    if keep is None:
        keep = _find_other_columns(table, labels + dropped, options)
    features = [name for name in find_columns(table, keep, "code", options) if name not in dropped]
    if not features:
        raise InputError(f"no column is left besides {format_names(labels + dropped)}")

    if unreadable := [name for name in labels + features if name in errors]:
        raise InputError(errors[unreadable[0]])
    reject_trailing_row(table, labels, options)
    labelled = _select_labelled_rows(table, labels, options)
    text_names = find_columns(table, options.text, "text", options)
    for name in labels + features:
        if name in text_names or not is_text(labelled[name]):
            continue
        # A dropped row, such as one of units, may have held the column's only words.
        if labelled[name].nunique() < table[name].nunique():
            labelled[name] = parse_numbers(labelled[name], options)
        if is_text(labelled[name]):
            reject_numbers_as_text(labelled[name], options)
    labelled = labelled.reset_index(drop=True)
    resolved = pd.DataFrame({name: _resolve_label_case(labelled[name], options) for name in labels})
    return Labelled(
        labelled[features], resolved[targets[0]], resolved[attributes], len(table) - len(labelled)
    )


def reject_trailing_row(table: pd.DataFrame, labels: Sequence[str], options: FileOptions) -> None:
    """Reject a last row that summarizes the others or is truncated, and so would add a class.

    Args:
        table: The rows of one file.
        labels: The exact names of the label columns.
        options: Under `drop_unlabelled`, a row that lacks a label is ignored.

    Raises:
        InputError: The last row has a value that no other row has, and that value is a word such
            as "Total", or is a label that no row of data is likely to have.
    """
    if options.drop_unlabelled:
        table = table[table[list(labels)].notna().all(axis=1)]
    if len(table) < 3:
        return
    for name, value in table.iloc[-1].items():
        is_summary = isinstance(value, str) and fold_case(value).rstrip(":") in _SUMMARY_WORDS
        if not (is_summary or name in labels) or np.ndim(value) or pd.isna(value):
            continue
        counts = table[name].iloc[:-1].value_counts()
        if value not in counts.index and (is_summary or _is_artifact(value, counts)):
            raise InputError(
                f"data row {table.index[-1] + 1}, the last, is the only one with {str(value)!r} in "
                f"column {name!r}, so it looks like a summary or a truncated line. Delete it or, "
                "if it is data, move it up"
            )


def _is_artifact(label: Any, counts: pd.Series) -> bool:
    """Whether a unique label is a truncation, a sum or the only rare class, given the others."""
    if counts.sum() < 4 * _MIN_CLASS_SIZE:
        return False
    if isinstance(label, str):
        keys = {fold_case(other).removesuffix(".") for other in counts.index}
        if fold_case(label).removesuffix(".") in keys:
            return False  # a matter for `label_case`
        if any(str(other).startswith(label) for other in counts.index[counts >= _MIN_CLASS_SIZE]):
            return True
    elif counts.index.dtype.kind in "iuf":
        values = counts.index.to_numpy(float)
        if np.isclose(values @ counts.to_numpy(), label, rtol=1e-6, atol=0):
            return True
    return counts.min() >= _MIN_CLASS_SIZE


def _reject_ambiguous_labels(
    labels: list[str], dropped: list[str], renamed: dict[str, str], options: FileOptions
) -> None:
    for name, original in renamed.items():
        if original in labels and name not in dropped + labels:
            raise InputError(
                f"the table has two columns named {original!r}, with different values. To use the "
                f"first, list {name!r} in {options.format_name('drop')}; the second is {name!r}"
            )


def _find_other_columns(
    table: pd.DataFrame, excluded: list[str], options: FileOptions
) -> list[str]:
    others = [name for name in table if name not in excluded]
    unnamed = [name for name in others if str(name).startswith("Unnamed: ")]
    for name in unnamed:
        # Row numbers saved by pandas or R would reveal any label that the rows are sorted by.
        if table[name].notna().any():
            raise InputError(
                f"column {list(table).index(name) + 1} has no name. If it holds row numbers, set "
                f"{options.format_name('drop')} to {name!r}; otherwise name it"
            )
    return [name for name in others if name not in unnamed]


def _select_labelled_rows(
    table: pd.DataFrame, labels: list[str], options: FileOptions
) -> pd.DataFrame:
    is_missing = table[labels].isna()
    is_unlabelled = is_missing.any(axis=1)
    if is_unlabelled.all():
        if empty := [name for name in labels if is_missing[name].all()]:
            raise InputError(f"column {empty[0]!r} is empty")
        raise InputError(f"no row has all of {format_names(labels)}")
    if is_unlabelled.any() and not options.drop_unlabelled:
        row = is_unlabelled.argmax()
        raise InputError(
            f"{is_unlabelled.sum():,} of {len(table):,} rows lack a label: the first is data row "
            f"{row + 1}, which has no {is_missing.iloc[row].idxmax()!r}. Fill them in, or set "
            f"{options.format_name('drop_unlabelled')} to omit them"
        )
    return table[~is_unlabelled] if is_unlabelled.any() else table


def _resolve_label_case(label: pd.Series, options: FileOptions) -> pd.Series:
    """Apply `label_case`. Labels that differ only in case may be one class or two."""
    if options.label_case == "keep" or not is_text(label):
        return label
    first: dict[str, str] = {}
    spellings = {v: first.setdefault(fold_case(v).removesuffix("."), v) for v in label.unique()}
    conflict = next((pair for pair in spellings.items() if pair[0] != pair[1]), None)
    if conflict and options.label_case is None:
        raise InputError(
            f"the labels {conflict[1]!r} and {conflict[0]!r} in column {label.name!r} differ only "
            f"in case, typography or a final full stop: set {options.format_name('label_case')} "
            "to fold to merge them, or to keep"
        )
    return label.map(spellings) if conflict else label
