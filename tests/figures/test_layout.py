"""Figures have the venue's size and fonts, and no clipped or overlapping text."""

import re
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from invrep import figures
from invrep.errors import InputError
from invrep.figures._annotation_layer import get_annotation_layer

WIDTHS = {"neurips": 5.5, "iclr": 5.5, "icml": 3.25, "icml-page": 6.75, "jmlr": 6.0, "tmlr": 6.5}


def iterate_texts(figure):
    """Yield every legend and text that is drawn."""
    yield from figure.legends
    for ax in figure.axes:
        yield from [ax.xaxis.label, ax.yaxis.label, *get_annotation_layer(ax).drawn_texts]
        yield from [ax._left_title] if ax.get_title("left") else []
        for index, axis in enumerate((ax.xaxis, ax.yaxis)):
            low, high = axis.get_view_interval()
            yield from (t for t in axis.get_ticklabels() if low <= t.get_position()[index] <= high)


def find_layout_errors(figure):
    with mpl.rc_context(figure.rc):
        figure.set_dpi(200)
        figure.canvas.draw()
        boxes = [(item, item.get_window_extent().padded(-0.5)) for item in iterate_texts(figure)]
    clipped = [item for item, box in boxes if figure.bbox.count_contains(box.corners()) < 4]
    return clipped + [
        (a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)
    ]


def list_annotations(figure):
    figure.draw_without_rendering()
    return [
        [text.get_text() for text in get_annotation_layer(ax).drawn_texts] for ax in figure.axes
    ]


@pytest.mark.parametrize("venue", figures.VENUES)
def test_pdf_has_the_venues_width_and_no_type_3_font(venue, make_record, index_records, tmp_path):
    with mpl.rc_context({"savefig.bbox": "tight", "pdf.fonttype": 3}):
        figures.plot(
            index_records([make_record()]), tmp_path / "plane.pdf", venue=venue, zoom=False
        )
    pdf = (tmp_path / "plane.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == 72 * WIDTHS[venue]
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_pdf_fits_a_latex_column(make_record, index_records, compile_latex, tmp_path):
    figures.plot(index_records([make_record()]), tmp_path / "plane.pdf", venue="icml")
    log, text = compile_latex(r"\includegraphics{plane.pdf}", 3.25)
    assert "Overfull" not in log and "deterministic" in text


def test_png_and_svg_have_the_venues_width(make_record, index_records, tmp_path):
    for name in ("plane.png", "plane.svg"):
        figures.plot(index_records([make_record()]), tmp_path / name, zoom=False)
    with Image.open(tmp_path / "plane.png") as image:
        assert image.width == 5.5 * 300
    assert 'width="396pt"' in (tmp_path / "plane.svg").read_text()


def test_output_is_independent_of_run_order(make_sweep, index_records, tmp_path):
    for name, run_records in (("a.pdf", make_sweep()), ("b.pdf", make_sweep()[::-1])):
        figures.plot(index_records(run_records), tmp_path / name, zoom=False)
    assert (tmp_path / "a.pdf").read_bytes() == (tmp_path / "b.pdf").read_bytes()


# The narrowest venue, and the one with the largest font.
@pytest.mark.parametrize("venue", ["icml", "jmlr"])
@pytest.mark.parametrize("view", ["plane", "curves", "trajectory", "adversary"])
def test_no_text_is_clipped_or_overlaps(view, venue, mixed_records, store_records):
    assert (
        find_layout_errors(figures.plot(store_records(mixed_records), view=view, venue=venue)) == []
    )


@pytest.mark.parametrize("venue", ["icml", "jmlr"])
def test_long_names_fit_small_panels(venue, make_sweep, regression_options, index_records):
    run_records = make_sweep(
        seeds=1, target="median house value in the census", **regression_options
    )
    for p in (0.3, 0.35, 0.4, 0.45):
        joint = [[p, 0.5 - p], [0.5 - p, p]]
        run_records += make_sweep(seeds=1, region={"kind": "classification", "joint": joint})
    assert find_layout_errors(figures.plot(index_records(run_records), venue=venue)) == []


def test_layout_check_detects_clipped_and_overlapping_text():
    with figures.canvas(venue="icml") as (ax,):
        ax.set_xlabel("long " * 40)
        ax.set_xticks([0.5, 0.51])
    actual = find_layout_errors(ax.figure)
    assert ax.xaxis.label in actual and tuple(ax.get_xticklabels()) in actual


def test_each_lambda_is_annotated_once_without_overlapping_the_frontier(make_sweep, index_records):
    figure = figures.plot(index_records(make_sweep(["deterministic"])))
    full, zoomed = ([text.split(" = ")[-1] for text in panel] for panel in list_annotations(figure))
    assert full == ["$E_Y^*$", "$E_A^*$", "0, 1", "2"]
    assert zoomed == ["$E_Y^*$", "5", "10"]
    for ax in figure.axes:
        (frontier,) = (line for line in ax.lines if line.get_label() == "frontier")
        path = ax.transData.transform_path(frontier.get_path())
        for text in get_annotation_layer(ax).drawn_texts:
            assert not path.intersects_bbox(text.get_window_extent(), filled=False)


@pytest.mark.parametrize(("others", "count"), [([], 1), ([2], 2)])
def test_distant_run_is_annotated_if_there_are_several_optima(
    others, count, make_record, index_records
):
    runs = [make_record(point=(0.9, 0.8)), *(make_record(lam=lam) for lam in others)]
    (full,) = list_annotations(figures.plot(index_records(runs), zoom=False))
    assert full.count(r"$\lambda$ = 5") == count


def test_point_outside_the_region_is_not_clipped(make_record, index_records):
    ax = figures.plot(index_records([make_record(point=(1.4, -0.5))])).axes[0]
    (marker,) = (line for line in ax.lines if line.get_label() == "deterministic")
    assert marker.get_xydata().tolist() == [[1.4, -0.5]]
    assert ax.viewLim.contains(1.4, -0.5)


def test_methods_differ_in_marker_and_color(make_sweep, index_records):
    methods = ["mixture", *"abcdefg"]
    ax = figures.plot(index_records(make_sweep(methods, lams=[5], seeds=1)), zoom=False).axes[0]
    drawn = [line for line in ax.lines if line.get_label() in methods]
    assert len({line.get_marker() for line in drawn}) == 8
    assert len({line.get_color() for line in drawn}) == 8


def test_regret_axis_resolves_small_and_large_values(mixed_records, index_records):
    (ax,) = figures.plot(index_records(mixed_records), view="regret").axes
    zero, small, large = ax.transData.transform([(1, 0), (1, 0.005), (1, 4)])[:, 1]
    assert small - zero > 0.1 * (large - zero)


def test_a_figure_taller_than_a_page_is_reported(make_sweep, index_records, caplog):
    run_records = [run for name in "abc" for run in make_sweep(["mixture"], [1, 2], 1, name=name)]
    figures.plot(index_records(run_records), view="curves", venue="icml")
    assert "taller than a page" in caplog.text


def test_rc_overrides_the_venue_without_changing_global_rcparams(make_record, index_records):
    before = dict(mpl.rcParams.copy())
    ax = figures.plot(index_records([make_record()]), rc={"axes.labelsize": 13}).axes[0]
    assert ax.xaxis.label.get_fontsize() == 13
    assert dict(mpl.rcParams.copy()) == before


def test_given_axes_keep_their_size_and_annotations_avoid_the_legend(mixed_records, index_records):
    figure = Figure(figsize=(4, 3))
    FigureCanvasAgg(figure)
    ax = figure.subplots()
    assert figures.plot(index_records(mixed_records), ax=ax) is figure
    assert np.array_equal(figure.get_size_inches(), (4, 3))
    assert list_annotations(figure)[0]
    legend = ax.get_legend().get_window_extent()
    assert not any(
        text.get_window_extent().overlaps(legend) for text in get_annotation_layer(ax).drawn_texts
    )
    with pytest.raises(InputError, match="ax: this figure needs 3 axes, not 1"):
        figures.plot(index_records(mixed_records), ax=ax, view="curves")


def test_ten_methods_on_three_problems_fit_a_neurips_page(comparison_records, index_records):
    figure = figures.plot(index_records(comparison_records))
    assert len(figure.axes) == 6 and figure.get_figheight() < 9
    assert find_layout_errors(figure) == []
