"""Text that pandas alone would misread: the correct table, or an error that names the cause."""

import csv

import numpy as np
import pandas as pd
import pytest

from invrep import InputError
from invrep.reading import FileOptions, read_table, split_table

ROWS = "z,y,a\n" + "".join(f"{k}.5,{k % 2},{'male' if k % 3 else 'female'}\n" for k in range(30))


@pytest.fixture
def split_text(tmp_path):
    def split_text(content, drop=(), **settings):
        path, options = tmp_path / "table.csv", FileOptions(**settings, prefix="--")
        path.write_text(content, encoding="utf-8")
        return split_table(read_table(path, options), "y", "a", options, drop=drop)

    return split_text


def format_csv(z, **arguments):
    return pd.DataFrame({"z": z, "y": "yes", "a": "f"}).to_csv(index=False, **arguments)


@pytest.mark.parametrize(
    "text",
    [
        "[0.5, -1.0, 2e-07]",
        "[0.5,-1,2e-7]",
        "[ 5.e-01 -1.e+00\n  2.e-07]",
        "[[0.5, -1.0, 2e-07]]",
        "(0.5, -1.0, 2e-07)",
        "{0.5,-1,2e-07}",
        "[np.float32(0.5), np.float32(-1.0), np.float32(2e-07)]",
        "[tensor(0.5), tensor(-1.), tensor(2.0000e-07)]",
        "array([0.5, -1. , 2e-07], dtype=float32)",
        "tensor([0.5, -1., 2e-07], device='cuda:0', grad_fn=<SelectBackward0>)",
        "0.5 -1.0 2.0e-07",
        "0.5;-1.0;2.0e-07",
    ],
)
def test_a_printed_vector_is_read_as_its_elements(split_text, text):
    features = split_text(format_csv([text, None, text])).features
    assert list(features) == ["z[0]", "z[1]", "z[2]"]
    np.testing.assert_array_equal(features, [[0.5, -1, 2e-7], [np.nan] * 3, [0.5, -1, 2e-7]])


def test_a_long_vector_is_read_and_the_csv_module_is_left_unchanged(split_text):
    z, field_size_limit = np.random.default_rng(0).normal(size=(2, 7000)), csv.field_size_limit()
    np.testing.assert_array_equal(split_text(format_csv(z.tolist())).features, z)
    assert csv.field_size_limit() == field_size_limit


def test_an_abbreviated_vector_is_rejected(split_text):
    with pytest.raises(InputError, match=r"column 'z' .* abbreviated .* Parquet"):
        split_text(format_csv(list(np.ones((3, 2000)))))


@pytest.mark.parametrize(
    "values", [["(0, 10]", "(10, 20]"], ["[18, 25)", "[25, 65)"], ["[a]", "b"]]
)
def test_intervals_and_words_in_brackets_stay_categories(split_text, values):
    assert list(split_text(format_csv(values)).features["z"]) == values


def test_a_repeated_feature_name_is_read(split_text):
    content = "z,z,w,w,y,a\n1,1,2,3,yes,f\n4,4,5,6,no,m\n"
    assert split_text(content).features.to_dict("list") == {"z": [1, 4], "w": [2, 5], "w.1": [3, 6]}
    assert list(split_text(content, drop=["w"]).features) == ["z"]


def test_a_repeated_label_name_must_be_resolved(split_text):
    content = "z,y,y,a\n1,yes,no,f\n2,no,no,m\n"
    with pytest.raises(InputError, match=r"two columns named 'y'.*'y\.1' in --drop"):
        split_text(content)
    parts = split_text(content, drop=["y.1"])
    assert (list(parts.features), list(parts.target)) == (["z"], ["yes", "no"])


@pytest.mark.parametrize("content", ["4,4,f\n5,6,m\n", "no,no,f\nno,yes,m\n"])
def test_a_missing_header_is_named(split_text, content):
    with pytest.raises(InputError, match=r"no header.*--names"):
        split_text(content)


@pytest.mark.parametrize("closing", ['5"', '5" tall', "plain"])
def test_a_stray_quote_merges_no_rows(split_text, closing):
    values = ['"open', "middle", closing, "last"]
    content = "z\ty\ta\n" + "".join(f"{value}\tyes\tf\n" for value in values)
    assert list(split_text(content).features["z"]) == values
    with pytest.raises(InputError, match=r"quote in line 2 .* rows would merge"):
        split_text(content.replace("\t", ","))


@pytest.mark.parametrize("sep", [",", "\t"])
def test_a_quoted_field_may_span_lines(split_text, sep):
    values = ['one, "two"\nthree', "a, b, c\nd", "e"]
    assert list(split_text(format_csv(values, sep=sep)).features["z"]) == values


def test_a_quote_in_a_skipped_title_loses_no_rows(split_text):
    assert len(split_text('"Loans\n' + ROWS + '"7",1,male\n', skip_rows=1).target) == 31


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ("Total,15,male\n", "data row 31, the last"),
        ("450,1,Total\n", "data row 31, the last, .* 'Total'"),
        ("450,1,Gesamt\n", "data row 31, the last, .* 'Gesamt'"),
        ("450,15,male\n", "data row 31, the last, .* '15'"),
        ("30.5,0,fem", "data row 31, the last, .* 'fem'"),
        ("30.5,0", "line 32 .* truncated"),
    ],
)
def test_a_summary_or_truncated_last_row_is_named(split_text, last_line, message):
    with pytest.raises(InputError, match=message):
        split_text(ROWS + last_line)


def test_the_sum_of_a_continuous_label_is_named(split_text):
    content = "z,y,a\n" + "".join(f"{k},{k}.5,1\n" for k in range(30))
    assert len(split_text(content).target) == 30
    with pytest.raises(InputError, match="data row 31, the last"):
        split_text(content + "435,450,1\n")


def test_a_rare_class_above_the_last_row_is_data(split_text):
    assert split_text(ROWS + "1.5,0,other\n2.5,1,male\n").attributes["a"].nunique() == 3


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u200b", "\u3000"])
def test_unicode_spaces_around_values_are_stripped(split_text, space):
    padded = ROWS.replace(",male", f"{space},{space}male", 5).replace(".5", f".5{space}", 3)
    for actual, expected in zip(split_text(padded)[:3], split_text(ROWS)[:3], strict=True):
        assert actual.equals(expected)


def test_iso_times_with_offsets_are_read_as_utc(split_text):
    content = format_csv(["2024-03-01T12:00:00+01:00", "2024-03-01T11:00:00Z"])
    assert list(split_text(content).features["z"]) == [pd.Timestamp("2024-03-01 11:00")] * 2


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01", "1", "2"], "both '01' and '1'"),
        (["0", "1", "NA"], "'NA' in data row 3 .*--missing"),
        (["2024-01-01", "2024-01-02", "soon"], "dates, but 'soon' in data row 3"),
        ([f"{day:02}/02/2024" for day in range(1, 29)], "YYYY-MM-DD"),
        (["[1, 2]", "[3, 4]", "?"], r"vectors, but '\?' in data row 3"),
    ],
)
def test_an_ambiguous_column_is_rejected_unless_listed_as_text(split_text, values, message):
    with pytest.raises(InputError, match=f"column 'z' .*{message}"):
        split_text(format_csv(values))
    assert list(split_text(format_csv(values), text=["z"]).features["z"]) == values


def test_a_point_that_may_separate_thousands_must_be_resolved(split_text):
    content = format_csv(["980", "1.250"])
    with pytest.raises(InputError, match=r"'1\.250' beside integers.*--thousands"):
        split_text(content)
    assert list(split_text(content, thousands=".", decimal=",").features["z"]) == [980, 1250]
    assert list(split_text(content, thousands=",").features["z"]) == [980, 1.25]
    assert list(split_text(format_csv(["2.000", "1.250"])).features["z"]) == [2, 1.25]


def test_labels_that_differ_in_typography_must_be_resolved(split_text):
    content = "z,y,a\n1,don't know,18-25\n2,don’t know,18–25\n"
    with pytest.raises(InputError, match="--label-case"):
        split_text(content)
    parts = split_text(content, label_case="fold")
    assert (parts.target.nunique(), parts.attributes["a"].nunique()) == (1, 1)


def test_a_dropped_row_of_units_leaves_numbers(split_text):
    parts = split_text("z,y,a\nkg,,\n1.5,no,f\n2.5,yes,m\n", drop_unlabelled=True)
    assert list(parts.features["z"]) == [1.5, 2.5]
