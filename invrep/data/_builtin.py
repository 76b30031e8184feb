"""Public data sets."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from invrep import reading
from invrep.data._table import AbsolutePath, Table
from invrep.errors import InputError
from invrep.reading import FileOptions

if TYPE_CHECKING:
    import pandas as pd

ADULT_OPENML_ID = 1590
ADULT_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week"),
    *("native-country", "income"),
)


class Adult(Table):
    """Barry Becker and Ronny Kohavi's extract of the 1994 US Census, from the UCI repository.

    `path` is the directory of adult.data and adult.test, which keeps their split, or either file.
    Without it, the data is fetched from OpenML.
    """

    path: AbsolutePath | None

    def get_file_options(self) -> FileOptions:
        # The labels of adult.test end in a full stop.
        options = super().get_file_options()
        return replace(options, names=ADULT_COLUMNS, missing=["?"], label_case="fold")

    def read_tables(self) -> list[pd.DataFrame]:
        if self.path is None:
            return [_fetch_adult()]
        path, options = Path(self.path), self.get_file_options()
        files = [path / "adult.data", path / "adult.test"] if path.is_dir() else [path]
        # adult.test starts with a comment line.
        return [
            reading.read_table(f, replace(options, skip_rows=int(f.suffix == ".test")))
            for f in files
        ]


class Diabetes(Table):
    """The 442 patients of Efron, Hastie, Johnstone and Tibshirani (2004), from scikit-learn."""

    def read_tables(self) -> list[pd.DataFrame]:
        from sklearn.datasets import load_diabetes

        table = load_diabetes(as_frame=True, scaled=False).frame
        return [table.rename(columns={"target": "progression"})]


def _fetch_adult() -> pd.DataFrame:
    from sklearn.datasets import fetch_openml

    try:
        table = fetch_openml(data_id=ADULT_OPENML_ID, as_frame=True).frame
    except OSError as error:
        raise InputError(
            f"cannot fetch Adult from OpenML ({error}); set data.path to the directory of "
            "adult.data and adult.test"
        ) from None
    return table.rename(columns={"class": "income"})
