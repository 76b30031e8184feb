"""`python -m invrep.audit`, from a file to its report and figure."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import invrep
from invrep.audit import main

Y = np.repeat(["no", "no", "yes", "yes"], [400, 100, 100, 400])
A = np.repeat(["NA", "Zürich", "NA", "Zürich"], [400, 100, 100, 400])
TABLE = pd.DataFrame({"z": (Y == "yes") + 0.5, "y": Y, "a": A})
LABELS = ["--target", "y", "--attribute", "a"]


@pytest.fixture
def path(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.fixture
def run_audit(capsys):
    def run_audit(path, *options):
        main([str(path), *LABELS, "--json", *options])
        return json.loads(capsys.readouterr().out)

    return run_audit


def approximate_point(report):
    return pytest.approx((report["point"]["utility"], report["point"]["leakage"]), abs=1e-6)


def test_the_command_reports_and_draws_even_on_an_ascii_terminal(path):
    figure = path.parent / "figures" / "plane.png"
    command = [sys.executable, "-m", "invrep.audit", path, *LABELS, "--out", figure]
    text = subprocess.check_output(
        command, text=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    for part in ("classification", "1.0000 bits", "0.2781 bits", "95% interval", "verdict"):
        assert part in text
    assert "region     no leakage allows utility 0.4000; full utility leaks 0.2781" in text
    assert figure.read_bytes().startswith(b"\x89PNG")


def test_json_holds_the_point_of_measure(path, run_audit):
    report = run_audit(path)
    assert report["point"] == json.loads(json.dumps(invrep.measure(Y, Y, A).point.to_dict()))
    assert np.allclose(report["region"]["joint"], [[0.4, 0.1], [0.1, 0.4]])
    assert report["attribute"]["classes"] == ["NA", "Zürich"]
    assert report["code"] == ["z"]


def test_a_continuous_representation_from_an_npz_is_probed(tmp_path, run_audit):
    z, y, a = np.random.default_rng(0).standard_normal((3, 5_000))
    np.savez(tmp_path / "arrays.npz", z=z, y=y, a=z**2 + a)
    report = run_audit(tmp_path / "arrays.npz")
    assert (report["kind"], report["point"]["kind"]) == ("regression", "probed")
    assert report["point"]["utility"] < 0.005
    assert report["point"]["leakage"] == pytest.approx(2, abs=0.3)


def test_file_options_reach_the_reader(path, run_audit):
    text = "Title\n" + TABLE.to_csv(sep="|", decimal=",", index=False) + "0,5|?|NA\n"
    path.write_bytes(text.encode("cp1252"))
    options = "--skip-rows 1 --sep | --decimal , --encoding cp1252 --missing ? --drop-unlabelled"
    report = run_audit(path, *options.split())
    assert approximate_point(report) == (1, 0.278072)
    assert report["dropped_rows"] == 1


def test_the_representation_is_every_other_column_unless_chosen(path, run_audit):
    TABLE.assign(copy=A).to_csv(path, index=False)
    assert approximate_point(run_audit(path)) == (1, 1)
    assert approximate_point(run_audit(path, "--code", "z")) == (1, 0.278072)
    assert approximate_point(run_audit(path, "--drop", "z")) == (0.278072, 1)


def test_attributes_are_crossed_and_the_kind_can_be_set(path, run_audit):
    assert run_audit(path, "--kind", "regression")["point"]["utility"] == pytest.approx(0.25)
    TABLE.assign(b=np.arange(len(Y)) % 2).to_csv(path, index=False)
    attribute = run_audit(path, "--attribute", "b")["attribute"]
    assert (attribute["name"], len(attribute["classes"])) == ("a × b", 4)


def test_mixed_labels_and_conditional_leakage_have_units_and_metrics(path, run_audit):
    assert run_audit(path)["metrics"]["demographic_parity_gap"] == pytest.approx(0.6)
    report = run_audit(path, "--attribute-kind", "continuous")
    assert (report["target"]["unit"], report["attribute"]["unit"]) == ("bits", "variance")
    assert report["point"]["leakage"] == pytest.approx(0.09, abs=1e-3)
    assert approximate_point(run_audit(path, "--conditional")) == (1, 0)
    with pytest.raises(SystemExit, match="conditional needs a discrete target"):
        run_audit(path, "--conditional", "--target-kind", "continuous")


def test_an_ambiguous_label_names_its_flag(path, run_audit):
    TABLE.assign(y=np.arange(len(Y)) % 20).to_csv(path, index=False)
    with pytest.raises(SystemExit, match="set --target-kind to discrete or continuous"):
        run_audit(path)


def test_a_column_of_lists_saved_as_csv_gives_the_parquet_result(path, run_audit):
    table = TABLE.assign(z=[np.array([a == "NA", 0.25]) for a in A])
    table.to_csv(path, index=False)
    table.to_parquet(path.with_suffix(".parquet"))
    assert run_audit(path) == run_audit(path.with_suffix(".parquet"))
    assert approximate_point(run_audit(path)) == (0.278072, 1)


def test_text_that_never_repeats_is_not_measured_as_zero(path, run_audit):
    TABLE.assign(z=[f"{a}#{k}" for k, a in enumerate(A)]).to_csv(path, index=False)
    with pytest.raises(SystemExit, match="column 'z' holds text that is unique in 1,000 of"):
        run_audit(path)


def test_groups_reach_measure_and_are_not_part_of_z(path, run_audit):
    rng = np.random.default_rng(0)
    records = pd.DataFrame(rng.integers(2, size=(100, 3)), columns=["z", "y", "a"])
    table = pd.concat([records.rename_axis("person").reset_index()] * 4, ignore_index=True)
    path.write_text(table.to_csv(index=False).replace("\n", "\n7,0,,1\n", 1))
    report = run_audit(path, "--groups", "person", "--drop-unlabelled")
    expected = invrep.measure(table["z"], table["y"], table["a"], groups=table["person"])
    assert report["code"] == ["z"]
    assert report["point"]["leakage_interval"] == pytest.approx(expected.point.leakage_interval)
    ungrouped = run_audit(path, "--drop", "person", "--drop-unlabelled")
    assert ungrouped["point"]["leakage_interval"][1] < expected.point.leakage_interval[1]


@pytest.mark.parametrize(
    ("input_name", "other_name"),
    [
        ("plane.png", None),
        ("plane.png.csv", None),
        ("z.csv", "plane.png"),
        ("z.csv", "plane.png.csv"),
    ],
)
def test_out_replaces_neither_the_input_nor_a_users_file(
    tmp_path, run_audit, capsys, input_name, other_name
):
    contents = {name: TABLE.to_csv(index=False) for name in (input_name, other_name) if name}
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(SystemExit, match=r"^error: cannot write .*plane\.png"):
        run_audit(tmp_path / input_name, "--out", str(tmp_path / "plane.png"))
    assert not capsys.readouterr().out
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == contents


def test_out_replaces_its_own_figure(path, run_audit):
    figure = path.parent / "plane.svg"
    run_audit(path, "--out", str(figure))
    first_content = figure.read_bytes()
    run_audit(path, "--out", str(figure), "--attainable")
    assert figure.read_bytes() != first_content


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--code", "w"], "--code: there is no column 'w' among 'z', 'y', 'a'"),
        (["--missing", "NA"], "500 of 1,000 rows lack a label.*--drop-unlabelled"),
        (["--skip-rows", "-1"], "--skip-rows must be"),
        (["--groups", "id"], "--groups: there is no column 'id'"),
        (["--seed", "-1"], "seed must be"),
    ],
)
def test_an_input_error_exits_with_one_line_and_no_report(
    path, run_audit, capsys, options, message
):
    with pytest.raises(SystemExit, match=f"^error: .*{message}"):
        run_audit(path, *options)
    assert not capsys.readouterr().out
