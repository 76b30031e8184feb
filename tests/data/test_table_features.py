"""The rules that turn columns into X."""

import numpy as np
import pandas as pd
import pytest

from invrep import InputError, serialization
from invrep.encoders import TablePreprocessor


def build_table(values):
    return pd.DataFrame({"v": values})


def test_an_outlier_does_not_compress_the_other_values():
    table = build_table([*np.linspace(0, 1, 999), 1e15])
    x = TablePreprocessor.fit(table)(table)[:, 0]
    assert (np.diff(x) > 0).all() and x[:-1].std() > 0.5 and x.max() < 200


def test_ramps_spread_over_a_column_of_mostly_zeros():
    table = build_table([0] * 9500 + list(range(1, 501)))
    x = TablePreprocessor.fit(table)(table)
    assert x.shape[1] >= 9
    assert (x[0, 1:] == 0).all() and (x[-1, 1:] == 1).all()
    assert TablePreprocessor.fit(table, ramps=0).width == 1


def test_a_missing_value_is_flagged_and_imputed():
    x = TablePreprocessor.fit(build_table([1.0, 3.0, np.nan] * 10))(build_table([np.nan, 2.0]))
    assert x.tolist() == [[0, 1], [0, 0]]


def test_rare_and_new_levels_are_all_zeros():
    features = TablePreprocessor.fit(
        build_table(["a a"] * 11 + [None] * 10 + ["b"] * 9), missing=["?"]
    )
    x = features(build_table([" a\u00a0a", None, "?", "b", "c"]))
    assert x.tolist() == [[1, 0], [0, 1], [0, 1], [0, 0], [0, 0]]


def test_many_levels_are_capped_and_identifiers_left_out(caplog):
    table = pd.DataFrame({"zip": [f"z{k % 150}" for k in range(1500)], "id": map(str, range(1500))})
    assert TablePreprocessor.fit(table).width == 100
    assert "'id' has 1500 values" in caplog.text and "'zip'" not in caplog.text


def test_a_level_is_the_same_as_an_integer_or_a_float():
    features = TablePreprocessor.fit(build_table(pd.Categorical([1, 2] * 10)))
    assert features(build_table([2.0, np.nan])).tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize(
    "column",
    [
        pd.to_datetime(["2020-01-01", None, "2024-01-01"]),
        pd.to_timedelta([1, None, 5], unit="D"),
        pd.array([1, None, 5], dtype="Int64"),
        pd.array([False, None, True], dtype="boolean"),
        [False, None, True],
    ],
)
def test_other_types_are_numeric(column):
    x = TablePreprocessor.fit(pd.concat([build_table(column)] * 10))(build_table(column))
    assert np.sign(x.round(4)).tolist() == [[-1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize(("values", "message"), [(["x"], "must hold numbers"), ([np.inf], "infin")])
def test_a_numeric_column_refuses_invalid_values(values, message):
    with pytest.raises(InputError, match=f"column 'v'.*{message}"):
        TablePreprocessor.fit(build_table([1.0, 2.0]))(build_table(values))


def test_too_wide_a_table_is_refused():
    table = pd.DataFrame({k: [f"v{i % 100}" for i in range(1000)] for k in range(41)})
    with pytest.raises(InputError, match="4,100 columns"):
        TablePreprocessor.fit(table)


def test_rules_are_unchanged_by_serialization(tmp_path):
    table = pd.DataFrame({"a.b": np.arange(3000.0), "größe": ["s", "m", None] * 1000})
    features = TablePreprocessor.fit(table)
    (tmp_path / "rules").write_bytes(serialization.serialize(features))
    assert np.array_equal(serialization.load_serialized(tmp_path / "rules")(table), features(table))


def test_dates_may_come_as_iso_text_but_not_as_numbers():
    table = build_table(pd.date_range("2020-01-01", periods=50))
    features = TablePreprocessor.fit(table)
    assert np.array_equal(features(table.astype(str)), features(table))
    for value in 20200101, "2.1.2020":
        with pytest.raises(InputError, match=f"'v' must hold ISO 8601 dates, not '{value}'"):
            features(build_table([value]))


def test_a_numeric_missing_marker_matches_a_float():
    features = TablePreprocessor.fit(build_table([1.0, 3.0, np.nan] * 10), missing=["-999"])
    assert np.array_equal(
        features(build_table([-999.0, 1.0])), features(build_table([np.nan, 1.0]))
    )


def test_a_key_that_two_levels_share_matches_neither():
    features = TablePreprocessor.fit(build_table(["01", "1"] * 10))
    assert features(build_table(["01", "1"])).tolist() == [[1, 0], [0, 1]]
    assert features(build_table([1])).tolist() == [[0, 0]]


def test_supplied_columns_omit_ramps():
    table = pd.DataFrame({"u": np.arange(3000.0), "v": np.arange(3000.0)})
    features = TablePreprocessor.fit(table)
    assert np.array_equal(
        features(table)[:, features.supplied_columns], TablePreprocessor.fit(table, 0)(table)
    )
