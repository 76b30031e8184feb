"""Loading, filtering, grouping and labeling runs, which figures and tables share."""

import pytest

from invrep import figures, records
from invrep.errors import InputError


@pytest.fixture
def tabulate(tmp_path, read_csv):
    def tabulate_columns(runs, *columns, **options):
        figures.table(runs, tmp_path / "table.csv", **options)
        return [tuple(row[key] for key in columns) for row in read_csv(tmp_path / "table.csv")]

    return tabulate_columns


@pytest.fixture
def learning_rate_records(make_sweep, index_records):
    """Two methods at two learning rates."""
    return index_records(
        run for lr in (0.1, 0.01) for run in make_sweep(lams=[5], settings={"train.lr": lr})
    )


def test_only_seeds_are_averaged(learning_rate_records, tabulate):
    names = [f"{name}, lr={lr}" for name in ("deterministic", "mixture") for lr in (0.01, 0.1)]
    assert tabulate(learning_rate_records, "series", "seeds") == [(name, "3") for name in names]


def test_where_accepts_a_value_or_a_list(make_sweep, index_records, tabulate):
    where = {"encoder": "mixture", "lambda": [1, 5], "encoder.hidden": [32, 32]}
    actual = tabulate(index_records(make_sweep()), "series", "lambda", where=where)
    assert actual == [("mixture", "1.0"), ("mixture", "5.0")]


def test_group_defines_series_and_other_settings_define_panels(learning_rate_records, tabulate):
    assert tabulate(learning_rate_records, "panel", "series", "seeds", group="train.lr") == [
        (name, f"lr={lr}", "3") for name in ("deterministic", "mixture") for lr in (0.01, 0.1)
    ]


def test_along_selects_the_swept_parameter(learning_rate_records, tabulate):
    actual = tabulate(
        learning_rate_records, "series", "train.lr", along="train.lr", where={"method": "mixture"}
    )
    assert actual == [("mixture", "0.01"), ("mixture", "0.1")]


def test_rename_replaces_names_settings_and_values(learning_rate_records, tabulate):
    rename = {"deterministic": "Ours", "train.lr": "η", "train.lr=0.1": "fast"}
    assert tabulate(learning_rate_records, "series", rename=rename)[:2] == [
        ("Ours, η=0.01",),
        ("Ours, fast",),
    ]


def test_a_copied_run_counts_once(make_record, store_records, tabulate):
    assert tabulate(
        [store_records([make_record()], "a"), store_records([make_record()], "b")], "seeds"
    ) == [("1",)]


def test_successful_retry_replaces_the_failed_attempt(make_record, tabulate):
    runs = {
        "a": make_record(status="failed"),
        "b": make_record(),
        "c": make_record(status="failed"),
    }
    assert tabulate(runs, "seeds", "failed") == [("1", "0")]


def test_runs_of_different_user_code_are_not_averaged(make_record, index_records, tabulate, caplog):
    assert tabulate(index_records([make_record(), make_record(source="edited")]), "seeds") == [
        ("1",),
        ("1",),
    ]
    assert "variant" in caplog.text


def test_failed_and_unreadable_runs_are_logged(make_record, store_records, caplog):
    truncated = make_record(seed=3)
    runs_directory = store_records(
        [make_record(), make_record(seed=1, status="diverged"), make_record(lam=1, status="failed")]
    )
    (store_records([truncated]) / truncated.id / records.RESULT).write_text('{"format": 1, "id"')
    figures.plot(runs_directory)
    assert "1 unreadable" in caplog.text and truncated.id in caplog.text
    assert "2 of 3 runs skipped" in caplog.text
    assert "1 diverged" in caplog.text and "1 failed" in caplog.text


def test_no_completed_run_is_an_error(make_record, index_records, tmp_path):
    for runs, message in [
        (tmp_path / "absent", "absent is not a directory"),
        (tmp_path, "no readable result.json under"),
        ({}, "no runs"),
        (
            index_records([make_record(status="diverged")]),
            r"no run completed \(1 diverged\)",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            figures.plot(runs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"venue": "nips"}, "venue must be one of neurips"),
        ({"view": "pie"}, "view must be one of plane"),
        ({"out": "plane.jpg"}, "suffix of plane.jpg must be one of .pdf"),
        ({"zoom": -1}, "zoom must be"),
        ({"zoom": float("nan")}, "zoom must be"),
        ({"zoom": True, "view": "regret"}, "zoom applies to the plane"),
        ({"where": {"lamda": 1}}, "where: no run has the setting 'lamda'; try lambda"),
        ({"where": {"lambda": 7}}, "where: no run has lambda=7; the values are 5"),
        ({"group": "nope"}, "group: no run has the setting"),
        ({"along": "encoder", "view": "regret"}, "along: encoder.name must be a number"),
        ({"rename": {"mixtur": "M"}}, "rename: there is no label or setting 'mixtur'"),
        ({"rename": {"mixture": "deterministic"}}, "rename: 2 series would share"),
        ({"rc": {"font.sise": 3}}, "rc: .*font.sise"),
        ({"view": "trajectory"}, "no run has the trajectory.csv"),
    ],
)
def test_error_names_the_invalid_option(options, message, make_sweep, index_records):
    with pytest.raises(InputError, match=message):
        figures.plot(index_records(make_sweep(lams=[5], seeds=1)), **options)


def test_seeds_from_different_source_code_are_not_averaged(
    make_record, store_records, tmp_path, read_csv
):
    runs = []
    for seed, source_hash in enumerate("aab"):
        versions = {"invrep": "1.0", "invrep_source": source_hash}
        runs.append(make_record(seed=seed).model_copy(update={"versions": versions}))
    figures.table(store_records(runs), tmp_path / "table.csv")
    assert sorted(row["seeds"] for row in read_csv(tmp_path / "table.csv")) == ["1", "2"]


@pytest.mark.parametrize("options", [{}, {"group": "method"}])
def test_schemes_are_separate_series(options, make_record, index_records, tabulate):
    runs = [make_record(scheme="end_to_end"), make_record(seed=1, scheme="two_stage")]
    assert tabulate(index_records(runs), "series", "seeds", **options) == [
        ("deterministic, end-to-end", "1"),
        ("deterministic, two-stage", "1"),
    ]


@pytest.mark.parametrize(
    ("rename", "expected"),
    [
        ({"deterministic": "Ours"}, "Ours, two-stage"),
        ({"two-stage": ""}, "deterministic"),
        ({"deterministic, two-stage": "Ours"}, "Ours"),
    ],
)
def test_label_names_the_only_scheme(rename, expected, make_record, index_records, tabulate):
    runs = index_records([make_record(scheme="two_stage")])
    assert tabulate(runs, "series", rename=rename) == [(expected,)]
