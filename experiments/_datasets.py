"""The data sets that `--data` supplies, and their preparation for the journal version."""

from pathlib import Path

import pandas as pd

from invrep.data import Adult, FileTable

DATA_LAYOUT = (
    "a directory with adult/adult.data and adult/adult.test, or law_school/lawschool.csv, or one "
    "of those subdirectories"
)
_FILE_NAMES = {"adult": "adult.data", "law_school": "lawschool.csv"}


class MissingDataError(Exception):
    """An experiment is skipped, since it needs a data set that `--data` does not supply."""


def find_datasets(directory: Path | None) -> dict[str, Path]:
    """Return the file of each data set in `directory`, or in a subdirectory with its name."""
    if directory is None:
        return {}
    return {
        name: path
        for name, file_name in _FILE_NAMES.items()
        for path in (directory / name / file_name, directory / file_name)
        if path.is_file()
    }


class CompleteAdult(Adult):
    """Adult without the rows that have a missing value."""

    def read_tables(self) -> list[pd.DataFrame]:
        return [table.dropna() for table in super().read_tables()]


class UnitTargetTable(FileTable):
    """A table whose target is scaled to [0, 1]."""

    def read_tables(self) -> list[pd.DataFrame]:
        (table,) = super().read_tables()
        target = table[self.target].astype(float)
        table[self.target] = (target - target.min()) / (target.max() - target.min())
        return [table]
