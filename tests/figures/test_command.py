"""`python -m invrep.plot`."""

import re
import subprocess
import sys

import pytest

from invrep.plot import main


def test_command_plots_1000_runs_without_importing_torch(
    make_sweep, store_records, tmp_path, read_csv
):
    runs_directory = store_records(make_sweep("abcd", lams=range(10), seeds=25))
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "invrep.plot",
        runs_directory,
        "--out",
        "plane.pdf",
    ]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\S+)$", process.stderr, re.MULTILINE))
    assert "matplotlib" in imported
    assert not imported & {"torch", "pandas", "sklearn", "matplotlib.pyplot"}
    means = read_csv(tmp_path / "plane.pdf.csv", element="mean")
    assert sum(int(row["seeds"]) for row in means) == 1000


def test_options_are_passed_to_plot(make_sweep, store_records, tmp_path, read_csv, capsys):
    out = tmp_path / "new" / "plane.svg"
    options = "--venue icml --zoom 0.02 --where lambda=1,5 --where method=mixture,other"
    main(
        [
            str(store_records(make_sweep())),
            "--out",
            str(out),
            *options.split(),
            "--rename",
            "mixture",
            "Ours",
        ]
    )
    means = [(row["series"], row["lambda"]) for row in read_csv(f"{out}.csv", element="mean")]
    assert means == [("Ours", "1.0"), ("Ours", "5.0")]
    assert 'width="234pt"' in out.read_text(encoding="utf-8")
    assert f"{out}.csv" in capsys.readouterr().out


def test_table_suffix_selects_table_output(make_sweep, store_records, tmp_path):
    main([str(store_records(make_sweep())), "--out", str(tmp_path / "t.tex"), "--view", "leakage"])
    text = (tmp_path / "t.tex").read_text(encoding="utf-8")
    assert r"\toprule" in text and "Leakage in bits" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out t.tex --no-zoom", "error: --zoom and --no-zoom apply to figures"),
        ("--out t.doc", r"error: the suffix of t\.doc must be one of \.pdf, .*\.tex"),
        ("--out p.pdf --where seed=9", "error: where: no run has seed="),
        ("--out p.pdf --where seed=0 --where seed=1", "error: --where names seed twice"),
    ],
)
def test_invalid_input_exits_with_a_message(
    options, message, make_record, store_records, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        main([str(store_records([make_record()])), *options.split()])
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]
