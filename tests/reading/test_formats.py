"""Every format gives the same table, within the same size limits."""

import gzip
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from invrep import InputError
from invrep.reading import FileOptions, read_table, split_table
from invrep.reading._limits import LIMITS

Z = np.arange(6.0).reshape(3, 2) + 0.5
LABELS = {"y": np.array(["NA", "b", "NA"]), "a": np.array([0, 1, 1])}
TABLE = pd.DataFrame({"z[0]": Z[:, 0], "z[1]": Z[:, 1], **LABELS})
LISTS = pd.DataFrame({"z": Z.tolist(), **LABELS})
ARROW_LISTS = LISTS.astype({"z": pd.ArrowDtype(pa.list_(pa.float64()))})
SUFFIXES = ["csv", "csv.gz", "csv.bz2", "csv.xz", "zip", "xlsx", "jsonl", "jsonl.gz"]
SUFFIXES += ["feather", "parquet"]


def write_table(table, path):
    match path.name.split(".")[1]:
        case "xlsx":
            table.to_excel(path, index=False)
        case "jsonl":
            table.to_json(path, orient="records", lines=True, date_format="iso")
        case "feather":
            table.to_feather(path)
        case "parquet":
            table.to_parquet(path)
        case _:
            table.to_csv(path, index=False)
    return path


def assert_is_expected_table(table):
    assert table.to_dict("list") == TABLE.to_dict("list")
    assert list(split_table(table, "y", "a", keep=["z"]).features) == ["z[0]", "z[1]"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("table", [TABLE, LISTS], ids=["columns", "lists"])
def test_every_format_gives_the_same_table(tmp_path, table, suffix):
    assert_is_expected_table(read_table(write_table(table, tmp_path / f"table.{suffix}")))


ARROW_TABLES = {
    "arrays": LISTS.assign(z=list(Z)),
    "nested lists": LISTS.assign(z=Z[:, None].tolist()),
    "Arrow lists": ARROW_LISTS,
    "extension dtypes": TABLE.astype({"y": "category", "a": "Int64"}),
    "named index": TABLE.set_index("y"),
    "index that is also a column": TABLE.set_index("y", drop=False),
    "row numbers": TABLE.set_axis([9, 2, 4]),
}


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
@pytest.mark.parametrize("name", ARROW_TABLES)
def test_arrow_dtypes_and_indices_are_read(tmp_path, name, suffix):
    path = write_table(ARROW_TABLES[name], tmp_path / f"table.{suffix}")
    assert_is_expected_table(read_table(path))


def test_a_named_range_index_is_a_column(tmp_path):
    TABLE.rename_axis("id").to_parquet(tmp_path / "table.parquet")
    assert list(read_table(tmp_path / "table.parquet")["id"]) == [0, 1, 2]


@pytest.mark.parametrize("dtype", ["U", "S"])
def test_an_npz_gives_the_same_table(tmp_path, dtype):
    np.savez_compressed(tmp_path / "table.npz", z=Z, y=LABELS["y"].astype(dtype), a=LABELS["a"])
    assert_is_expected_table(read_table(tmp_path / "table.npz"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_options_apply_to_every_format(tmp_path, suffix):
    table = pd.DataFrame(
        {
            "z": ["0.5", "?", "1.5", "2.5"],
            "zip": [10, 20, 30, 40],
            "y": [0, 1, -999, 1],
            "a": [0.0, 1.0, 1.0, -999.0],
        }
    )
    options = FileOptions(missing=["-999", "?"], text=["zip"], drop_unlabelled=True)
    path = write_table(table, tmp_path / f"table.{suffix}")
    parts = split_table(read_table(path, options), "y", "a", options)
    assert (list(parts.target), list(parts.attributes["a"])) == ([0, 1], [0, 1])
    assert list(parts.features["zip"]) == ["10", "20"]
    np.testing.assert_array_equal(parts.features["z"], [0.5, np.nan])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_dates_are_read_from_every_format(tmp_path, suffix):
    days = pd.to_datetime(["2024-01-31", None, "2024-01-31"])
    table = TABLE.assign(day=days, time=days + pd.Timedelta("90min"))
    actual = read_table(write_table(table, tmp_path / f"table.{suffix}"))
    for name in ("day", "time"):
        pd.testing.assert_series_equal(actual[name].dt.as_unit("s"), table[name].dt.as_unit("s"))


def test_a_spreadsheet_takes_the_layout_options(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [['"Loans\nin 2024'], [], ["z", "y", "a"], [0.5, "x", 1], ["1,5", "x", 0]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "table.xlsx")
    table = read_table(tmp_path / "table.xlsx", FileOptions(skip_rows=1, decimal=","))
    assert table.to_dict("list") == {"z": [0.5, 1.5], "y": ["x", "x"], "a": [1, 0]}


def test_a_zip_must_hold_one_visible_file(tmp_path):
    path = tmp_path / "tables.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data/table.csv", TABLE.to_csv(index=False))
        archive.writestr("__MACOSX/data/._table.csv", "metadata")
    assert_is_expected_table(read_table(path))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", "z,y,a")
    with pytest.raises(InputError, match="must hold one file, but holds 2"):
        read_table(path)


class TouchOnUnpickle:
    """Unpickling an instance creates the file `path`."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    path, marker = tmp_path / "objects.npz", tmp_path / "marker"
    np.savez(path, z=np.array([TouchOnUnpickle(marker)]))
    with pytest.raises(InputError, match="nothing is unpickled"):
        read_table(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("table.pkl", "save it as CSV"),
        ("table.xlsx", "not an Excel workbook"),
        ("table.parquet", "not a Parquet file"),
        ("table.feather", "not a Feather file"),
        ("table.npz", "not an .npz"),
        ("table.jsonl", "line 1 .* not a complete JSON object"),
        *[(f"table.csv.{s}", f"not a .{s} file") for s in ("gz", "bz2", "xz", "zip")],
    ],
)
def test_a_file_in_another_format_is_rejected(tmp_path, name, message):
    (tmp_path / name).write_text("z,y,a\n1,2,3\n")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
def test_a_truncated_file_is_rejected(tmp_path, suffix):
    path = write_table(TABLE, tmp_path / f"table.{suffix}")
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match=r"table\."):
        read_table(path)


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv is not a file"):
        read_table(tmp_path / "absent.csv")


def test_arrays_of_unequal_length_are_named(tmp_path):
    np.savez(tmp_path / "table.npz", z=Z, y=np.zeros(4))
    with pytest.raises(InputError, match=r"z \(3, 2\), y \(4,\)"):
        read_table(tmp_path / "table.npz")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_lists_of_unequal_length_are_rejected_only_if_used(tmp_path, suffix):
    path = write_table(TABLE.assign(tokens=[[1], [1, 2], [3]]), tmp_path / f"table.{suffix}")
    with pytest.raises(InputError, match="column 'tokens' differ in length"):
        split_table(read_table(path), "y", "a")
    assert split_table(read_table(path), "y", "a", drop=["tokens"]).features.shape == (3, 2)


@pytest.mark.parametrize(
    ("suffix", "unit"),
    [
        *[(suffix, unit) for suffix in [*SUFFIXES, "npz"] for unit in ("bytes", "columns")],
        *[(suffix, "values") for suffix in ("xlsx", "jsonl", "feather", "parquet", "npz")],
    ],
)
def test_a_file_past_a_limit_is_rejected(tmp_path, monkeypatch, suffix, unit):
    path = tmp_path / f"table.{suffix}"
    if suffix == "npz":
        np.savez(path, z=Z, **LABELS)
    else:
        write_table(LISTS, path)
    monkeypatch.setitem(LIMITS, unit, 3)
    with pytest.raises(InputError, match=f"{unit}, past the limit of 3"):
        read_table(path)


@pytest.mark.parametrize("suffix", ["csv.gz", "zip", "feather", "parquet"])
def test_the_byte_limit_applies_after_decompression_in_bounded_memory(
    tmp_path, monkeypatch, suffix
):
    table = pd.DataFrame({"z": [f"{k}{'0' * 2**20}" for k in range(24)], "y": 0})
    path = write_table(table, tmp_path / f"table.{suffix}")
    monkeypatch.setitem(LIMITS, "bytes", 2**24)
    assert path.stat().st_size < 2**21
    pool, previous_pool = pa.proxy_memory_pool(pa.system_memory_pool()), pa.default_memory_pool()
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="bytes, past the limit"):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] + pool.max_memory() < 2**23
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(previous_pool)


def test_a_compressed_file_takes_the_encoding(tmp_path):
    (tmp_path / "table.tsv.gz").write_bytes(gzip.compress("z\ty\n1\tZürich\n".encode("utf-16")))
    table = read_table(tmp_path / "table.tsv.gz", FileOptions(encoding="utf-16"))
    assert table.to_dict("list") == {"z": [1], "y": ["Zürich"]}


def test_one_distant_cell_counts_towards_the_value_limit(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["ZZ1000000"] = 1
    workbook.save(tmp_path / "table.xlsx")
    with pytest.raises(InputError, match="702,000,000 values, past the limit"):
        read_table(tmp_path / "table.xlsx")


def test_fractions_saved_as_strings_are_numbers_and_integers_are_categories(tmp_path):
    table = pd.DataFrame({"z": np.arange(30) + 0.5, "region": np.arange(30) % 3})
    actual = read_table(write_table(table.astype(str), tmp_path / "table.jsonl"))
    assert actual.to_dict("list") == table.astype({"region": str}).to_dict("list")


def test_the_sheet_that_is_read_is_named_if_there_are_several(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as writer:
        TABLE.to_excel(writer, sheet_name="train", index=False)
        TABLE[:1].to_excel(writer, sheet_name="test", index=False)
    assert_is_expected_table(read_table(tmp_path / "table.xlsx"))
    assert "reading the first, 'train'" in caplog.text
