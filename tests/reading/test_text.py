"""Delimited text as people save it: the clean file's table, or the option that resolves it."""

import pandas as pd
import pytest

from invrep import InputError
from invrep.reading import FileOptions, read_table, split_table

CLEAN = "score,paid,region\n0.5,yes,NA\n1250.75,no,None\n-2.25,yes,Zürich\n"
SEMICOLONS = CLEAN.replace(",", ";")
EXPECTED = [[0.5, "yes", "NA"], [1250.75, "no", "None"], [-2.25, "yes", "Zürich"]]


@pytest.fixture
def split_text(tmp_path):
    def split_text(content, drop=(), **settings):
        path, options = tmp_path / "table.csv", FileOptions(**settings, prefix="data.")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return split_table(read_table(path, options), "paid", "region", options, drop=drop)

    return split_text


def list_rows(parts):
    return pd.concat(parts[:3], axis=1).to_numpy().tolist()


EQUIVALENT_CONTENTS = {
    "commas": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces around separators": CLEAN.replace(",", " ; ").replace("\n", " \n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of empty cells": ",,\n" + CLEAN.replace("\n", "\n,,\n"),
    "header in capitals": CLEAN.replace("score,paid,region", "SCORE,Paid,REGION"),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "separator at the end of each line": CLEAN.replace("\n", ",\n"),
    "no last newline": CLEAN.rstrip(),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "comma in a quoted name": SEMICOLONS.replace("score", '"score, net"'),
    "all at once": "\ufeff"
    + CLEAN.replace(",", "; ").replace("\n", "\r\n\r\n").replace("pa", "Pa"),
}


@pytest.mark.parametrize("variant", EQUIVALENT_CONTENTS)
def test_a_variant_gives_the_clean_table(split_text, variant):
    assert list_rows(split_text(EQUIVALENT_CONTENTS[variant])) == EXPECTED


# A file, and the option that its message must name and that then gives the clean table.
AMBIGUOUS_CONTENTS = {
    "title": ("Loans in 2024\n\n" + CLEAN, "skip_rows", 1),
    "title in a spreadsheet's first cell": ("Loans,,\n" + CLEAN, "skip_rows", 1),
    "title with a comma": ("Loans, 2024\n" + CLEAN, "skip_rows", 1),
    "decimal commas": (SEMICOLONS.replace(".", ","), "decimal", ","),
    "thousands": (SEMICOLONS.replace("1250", "1,250"), "thousands", ","),
    "cp1252": (CLEAN.encode("cp1252"), "encoding", "cp1252"),
    "UTF-16": (CLEAN.encode("utf-16"), "encoding", "utf-16"),
    "labels in two cases": (CLEAN.replace("25,yes", "25,Yes"), "label_case", "fold"),
    "label with a full stop": (CLEAN.replace("25,yes", "25,yes."), "label_case", "fold"),
    "pipes": (CLEAN.replace(",", "|"), "sep", "|"),
    "two separators": (CLEAN.replace(",", "\t").replace("score", "score, net"), "sep", "tab"),
    "no header": (CLEAN.partition("\n")[2], "names", ["score", "paid", "region"]),
    "row with no target": (CLEAN + "3.5,,NA\n", "drop_unlabelled", True),
    "row with no attribute": (CLEAN + "3.5,no\n", "drop_unlabelled", True),
}


@pytest.mark.parametrize("variant", AMBIGUOUS_CONTENTS)
def test_a_message_names_the_option_that_resolves_a_variant(split_text, variant):
    content, option, value = AMBIGUOUS_CONTENTS[variant]
    with pytest.raises(InputError, match=rf"data\.{option}"):
        split_text(content)
    assert list_rows(split_text(content, **{option: value})) == EXPECTED


def test_labels_in_two_cases_can_be_kept_apart(split_text):
    parts = split_text(AMBIGUOUS_CONTENTS["labels in two cases"][0], label_case="keep")
    assert list(parts.target) == ["yes", "no", "Yes"]


def test_dropped_rows_are_counted(split_text):
    assert (
        split_text(CLEAN + "1,,NA\n2,?,NA\n", missing=["?"], drop_unlabelled=True).dropped_rows == 2
    )


@pytest.mark.parametrize("marker", ["NaN", "n/a", "?", "#DIV/0!"])
def test_a_word_among_numbers_is_not_a_category(split_text, marker):
    content = CLEAN + f"{marker},no,NA\n"
    with pytest.raises(InputError, match=r"'score' looks like numbers.* row 4.*data\.missing"):
        split_text(content)
    assert list(split_text(content, missing=[marker]).features.score.isna()) == [False] * 3 + [True]
    assert split_text(content, text=["score"]).features.score[3] == marker


def test_integers_and_a_word_are_categories(split_text):
    parts = split_text("doors,paid,region\n2,yes,NA\n4,no,NA\nmore,no,NA\n")
    assert list(parts.features.doors) == ["2", "4", "more"]


def test_text_keeps_leading_zeros(split_text):
    parts = split_text("z,paid,region\n1,yes,01\n2,no,1\n", text=["region"])
    assert list(parts.attributes.region) == ["01", "1"]


def test_row_numbers_do_not_become_a_feature(split_text):
    content = split_text(CLEAN).features.assign(paid="yes", region="NA").to_csv()
    with pytest.raises(InputError, match=r"column 1 has no name.*data\.drop"):
        split_text(content)
    assert list(split_text(content, drop=["Unnamed: 0"]).features) == ["score"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("paid", "owed"), "no column 'paid' among 'score', 'owed', 'region'"),
        (CLEAN.replace("score,paid", "PAID,Paid"), "could be any of 'PAID', 'Paid'"),
        (CLEAN.replace("score", "paid"), "two columns named 'paid'"),
        (CLEAN + CLEAN, "header .* is repeated"),
        (CLEAN + "1,5,no,NA\n", "do not match its header"),
        (CLEAN.replace("yes", "").replace(",no,", ",,"), "column 'paid' is empty"),
        ("paid,region\nyes,NA\n", "no column is left"),
        ("score,paid,region\n", "has no rows"),
        ("", "has no rows"),
    ],
)
def test_a_malformed_file_is_named(split_text, content, message):
    with pytest.raises(InputError, match=message):
        split_text(content)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("sep", "::"),
        ("thousands", "."),
        ("skip_rows", -1),
        ("encoding", "klingon"),
        ("missing", "?"),
        ("label_case", "lower"),
    ],
)
def test_an_invalid_option_is_named(option, value):
    with pytest.raises(InputError, match=rf"data\.{option} must be"):
        FileOptions(**{option: value}, prefix="data.")
