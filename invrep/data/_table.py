"""Data sets whose labels are named columns of a table, and the table in a user's file."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictBool, create_model

from invrep import reading
from invrep.data._dataset import DataSet
from invrep.data._examples import Examples
from invrep.errors import InputError
from invrep.reading import FileOptions

if TYPE_CHECKING:
    import pandas as pd

StringList = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str | int) else v)]
# So that a run finds its data from any working directory.
AbsolutePath = Annotated[str, AfterValidator(lambda path: str(Path(path).expanduser().absolute()))]

_IS_TEST = " test"  # no file's column has this name, since names are stripped

log = logging.getLogger("invrep")


class Table(DataSet):
    """A data set of named columns. A subclass implements `read_tables`.

    Attributes:
        target: The column of Y.
        attribute: The columns of A, which are crossed.
        drop: Columns to exclude from X, which is otherwise every column but the labels.
        sees_attribute: Include A in X.
        groups: The column that identifies each row's person, and is excluded from X. `None`
            infers which rows are copies, and `False` takes every row as independent.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)  # a column may be called 2024

    target: str
    attribute: Annotated[StringList, Field(min_length=1)]
    drop: StringList
    sees_attribute: StrictBool
    groups: str | Literal[False] | None = None

    @abstractmethod
    def read_tables(self) -> list[pd.DataFrame]:
        """Return the table, followed by a table of test rows if those are separate."""

    def get_file_options(self) -> FileOptions:
        """Return the options with which the tables are read and split."""
        return FileOptions(prefix="data.")

    def load_examples(self) -> Examples:
        options = self.get_file_options()
        table, *test = self.read_tables()
        if test:  # as one table, so that a label means the same in both
            labels = reading.find_columns(table, self.target, "target", options)
            labels += reading.find_columns(table, self.attribute, "attribute", options)
            reading.reject_trailing_row(table, labels, options)
            table = _concatenate_tables(table, test[0], options)
        group_columns = reading.find_columns(table, self.groups or (), "groups", options)
        parts = reading.split_table(
            table, self.target, self.attribute, options, drop=self.drop + group_columns
        )
        x, y, a, dropped_count = parts
        if y.name in a:
            raise InputError(f"data.target and data.attribute are both {y.name!r}")
        if dropped_count:
            log.warning("rows omitted for lack of a label: %d", dropped_count)
        if self.sees_attribute:
            if both := set(reading.find_columns(table, self.drop, "drop", options)) & set(a):
                raise InputError(
                    f"data.drop names the attribute {min(both)!r}: to keep A out of X, set "
                    "data.sees_attribute=false"
                )
            x = x.join(a)
        is_test = x.pop(_IS_TEST).to_numpy(bool) if test else None
        groups = np.arange(len(x)) if self.groups is False else None
        if group_columns:
            groups = parts.select_groups(table, group_columns, options)
        return Examples(x, y, a, is_test, options.missing, options.label_case == "fold", groups)


# A setting has its option's type, and FileOptions validates its value, except for these.
_SETTING_TYPES = {
    Sequence[str]: StringList,
    Sequence[str] | None: StringList | None,
    bool: StrictBool,
    int: Annotated[int, Field(strict=True)],
}
_FILE_SETTINGS: dict[str, Any] = {
    name: (_SETTING_TYPES.get(annotation, annotation), ...)
    for name, annotation in FileOptions.get_types().items()
}
if TYPE_CHECKING:
    _TableWithFileOptions = Table
else:
    _TableWithFileOptions = create_model("_TableWithFileOptions", __base__=Table, **_FILE_SETTINGS)


class FileTable(_TableWithFileOptions):
    """A table in a file. Each option of `FileOptions` is also a field.

    Attributes:
        path: The file.
        test_path: A file of test rows with the same columns, or `None` to split `path`.
    """

    path: AbsolutePath
    test_path: AbsolutePath | None

    def get_file_options(self) -> FileOptions:
        return FileOptions(**self.model_dump(include=set(_FILE_SETTINGS)), prefix="data.")

    def read_tables(self) -> list[pd.DataFrame]:
        options = self.get_file_options()
        paths = filter(None, (self.path, self.test_path))
        return [reading.read_table(path, options, parse_text=self.version > 1) for path in paths]


def _concatenate_tables(
    table: pd.DataFrame, test: pd.DataFrame, options: FileOptions
) -> pd.DataFrame:
    """Append the test rows, and flag them in the column `_IS_TEST`."""
    import pandas as pd

    columns = reading.find_columns(test, list(table), "test_path", options)
    test = test[columns].set_axis(list(table), axis=1)
    for name in table:
        filled = [part[name] for part in (table, test) if part[name].count()]
        types = {(pd.api.types.infer_dtype(c) == "string", c.dtype.kind == "M") for c in filled}
        if len(types) > 1:
            raise InputError(
                f"column {name!r} is text in one of data.path and data.test_path, and numbers "
                "or dates in the other: see data.missing and data.text"
            )
    parts = [table.assign(**{_IS_TEST: False}), test.assign(**{_IS_TEST: True})]
    joined = pd.concat(parts, ignore_index=True)
    joined.attrs = {key: test.attrs.get(key, {}) | notes for key, notes in table.attrs.items()}
    return joined
