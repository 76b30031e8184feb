"""Figures and tables replace no input or unnamed file, and ignore the caller's Matplotlib state."""

import os
import subprocess
import sys

import matplotlib as mpl
import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from experiments.__main__ import main as run_experiments
from experiments._context import ExperimentContext
from invrep import InputError, figures, ownership
from invrep.theory import ClassificationRegion


@pytest.mark.parametrize("suffix", figures.FIGURE_FORMATS)
def test_a_named_figure_is_replaced_but_not_a_users_companion(
    make_record, store_records, tmp_path, suffix
):
    runs, out = store_records([make_record()]), tmp_path / f"figure{suffix}"
    companion = tmp_path / f"figure{suffix}.csv"
    out.write_text("a draft")
    companion.write_text("x,y\n")
    with pytest.raises(InputError, match="invrep did not generate it"):
        figures.plot(runs, out)
    assert (out.read_text(), companion.read_text()) == ("a draft", "x,y\n")
    companion.unlink()
    figures.plot(runs, out, zoom=False)
    assert ownership.is_generated(out) and ownership.is_generated(companion)


@pytest.mark.parametrize("view", ["regret", "trajectory", "adversary"])
def test_the_companion_of_every_view_is_recognized(make_record, store_records, tmp_path, view):
    figures.plot(store_records([make_record()]), tmp_path / "figure.svg", view=view)
    assert ownership.is_generated(tmp_path / "figure.svg.csv")


@pytest.mark.parametrize("write", [figures.table, figures.write_results])
def test_a_table_replaces_a_named_file_but_no_input(make_record, store_records, tmp_path, write):
    data_path, out = tmp_path / "data.csv", tmp_path / "table.csv"
    for path in data_path, out:
        path.write_text("x,y\n")
    runs = store_records([make_record(settings={"data.path": str(data_path)})])
    for path in data_path, next(runs.rglob("trajectory.csv")):
        expected = path.read_bytes()
        with pytest.raises(InputError, match="it is an input"):
            write(runs, path)
        assert path.read_bytes() == expected
    write(runs, out)
    assert "regret" in out.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["figure_3.pdf", "figure_3.csv"])
def test_experiments_refuse_an_existing_file_before_training(tmp_path, capsys, name):
    (tmp_path / name).write_text("the user's")
    with pytest.raises(SystemExit):
        run_experiments(["figure_2", "figure_3", "--out", str(tmp_path)])
    assert name in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the user's"]


def test_experiments_replace_only_a_generated_table(tmp_path):
    table = pd.DataFrame({"utility": [1.0]})
    for figure_format in "pdf", "pdf", "svg":
        context = ExperimentContext("example", tmp_path, figure_format=figure_format)
        context.check_outputs()
        with context.create_figure("heading"):
            context.write_table(table)
    context.table_path.write_text("the user's")
    with pytest.raises(InputError, match="invrep did not generate it"):
        context.write_table(table)
    assert context.table_path.read_text() == "the user's"


def test_the_callers_style_does_not_change_a_figure(make_record, store_records, tmp_path):
    runs = store_records([make_record()])
    figures.plot(runs, tmp_path / "expected.png")
    rc = {"text.usetex": True, "axes.grid": True, "savefig.transparent": True, "figure.dpi": 30}
    with mpl.style.context(["dark_background", rc]):
        expected_rc = repr(dict.items(mpl.rcParams))
        figures.plot(runs, tmp_path / "actual.png")
        assert repr(dict.items(mpl.rcParams)) == expected_rc
    assert (tmp_path / "actual.png").read_bytes() == (tmp_path / "expected.png").read_bytes()


@pytest.mark.parametrize("style", ["default", "dark_background"])
def test_the_frontier_is_visible_on_the_callers_axes(style):
    with mpl.style.context(style):
        ax = Figure().subplots()
    figures.draw_region(ax, ClassificationRegion([[4, 1], [1, 4]]))
    [frontier] = (line for line in ax.lines if line.get_label() == "frontier")
    for background in ax.get_facecolor(), ax.patches[0].get_facecolor():
        assert np.abs(np.subtract(to_rgb(frontier.get_color()), to_rgb(background))).min() > 0.6


@pytest.mark.parametrize(("backend", "expected"), [("not_installed", "None"), ("pdf", "pdf")])
def test_mplbackend_is_kept_and_need_not_be_installed(backend, expected):
    program = (
        "import invrep.figures, matplotlib, os;"
        "print(os.environ['MPLBACKEND'], matplotlib.get_backend(auto_select=False))"
    )
    environment = os.environ | {"MPLBACKEND": backend}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output.split() == [backend, expected]
