"""Figures that compare methods, each with its own swept parameter."""

import numpy as np
import pytest

from invrep import figures
from invrep.errors import InputError
from invrep.figures._annotation_layer import get_annotation_layer


def list_annotations(ax):
    ax.figure.draw_without_rendering()
    texts = [text.get_text() for text in get_annotation_layer(ax).drawn_texts]
    return sorted(text for text in texts if not text.startswith("$E_"))


def get_markers(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line.get_xydata()


@pytest.fixture
def make_beta_sweep(make_record):
    """A function that returns runs whose point depends on `encoder.beta`, and not on λ."""

    def build_runs(lams=(5.0,), **settings):
        return [
            make_record(
                "club",
                lam,
                adversarial=False,
                point=(0.9 - 0.2 * beta, 0.8 - 0.2 * beta),
                settings={"encoder.beta": beta} | settings,
            )
            for beta in (0, 1, 2)
            for lam in lams
        ]

    return build_runs


@pytest.mark.parametrize("lams", [[5.0], [1.0, 5.0]])
def test_method_is_one_curve_along_its_parameter(lams, make_beta_sweep, index_records):
    (ax,) = figures.plot(index_records(make_beta_sweep(lams)), zoom=False).axes
    assert get_markers(ax, "club")[:, 0] == pytest.approx(np.repeat([0.9, 0.7, 0.5], len(lams)))
    assert list_annotations(ax) == ["β = 0", "β = 1", "β = 2"]


def test_second_method_parameter_defines_series(make_beta_sweep, index_records):
    runs = [run for dim in (2, 8) for run in make_beta_sweep(**{"encoder.dim": dim})]
    (ax,) = figures.plot(index_records(runs), zoom=False).axes
    assert [len(get_markers(ax, f"club, dim={dim}")) for dim in (2, 8)] == [3, 3]


@pytest.mark.parametrize(("slope", "expected_count"), [(0, 1), (0.05, 2)])
def test_baseline_is_annotated_only_if_lambda_changes_its_point(
    slope, expected_count, make_record, index_records
):
    runs = [
        make_record("baseline", lam, adversarial=False, point=(0.8 - slope * lam, 0.7))
        for lam in (2.0, 10.0)
    ]
    (ax,) = figures.plot(index_records(runs), zoom=False).axes
    assert list_annotations(ax).count(r"$\lambda$ = 2") == expected_count  # one is the optimum's


@pytest.mark.parametrize("uses_tradeoff", [False, True])
def test_baseline_at_one_lambda_has_an_optimum_marker_if_it_uses_lambda(
    uses_tradeoff, make_record, index_records
):
    baseline = make_record("plugin", 2.0, adversarial=False)
    method = baseline.method.model_copy(update={"uses_tradeoff": uses_tradeoff})
    runs = [
        baseline.model_copy(update={"method": method}),
        make_record(lam=5.0),
        make_record(lam=9.0),
    ]
    (ax,) = figures.plot(index_records(runs), zoom=False).axes
    optima = next(line for line in ax.lines if line.get_marker() == "+")
    assert len(optima.get_xydata()) == 2 + uses_tradeoff


@pytest.mark.parametrize("old_name", ["encoder.beta", "β"])
def test_rename_covers_the_swept_parameter(old_name, make_beta_sweep, index_records):
    runs = index_records(make_beta_sweep())
    options = {"along": "encoder.beta", "rename": {old_name: "rate"}}
    assert list_annotations(figures.plot(runs, zoom=False, **options).axes[0])[0] == "rate = 0"
    assert figures.plot(runs, view="regret", **options).axes[0].get_xlabel() == "rate"
    assert figures.table(runs, **options).startswith("| Method | rate = 0 | rate = 1 |")


@pytest.mark.parametrize("view", ["plane", "leakage"])
def test_two_seed_interval_does_not_extend_the_axes(
    view, make_record, index_records, tmp_path, read_csv
):
    runs = [make_record(seed=0, point=(0.3, -0.05)), make_record(seed=1, point=(0.9, 0.6))]
    (ax,) = figures.plot(index_records(runs), tmp_path / "a.svg", view=view, zoom=False).axes
    bottom, top = ax.get_ylim()
    assert -0.3 < bottom < -0.05 and 0.6 < top < 1.2
    (row,) = read_csv(tmp_path / "a.svg.csv", element="mean")
    assert float(row["leakage_high"]) == pytest.approx(0.275 + 12.706 * 0.325, abs=1e-3)


def test_zoomed_panel_is_fitted_to_runs_far_from_the_outer_bound(make_record, index_records):
    points = {"a": (0.15, 0.002), "b": (0.13, 0.004), "c": (0.17, 0.03)}
    outliers = {"constant": (0, 0), "identity": (0.25, 0.9)}
    runs = [
        make_record(name, point=point, attainable=False)
        for name, point in (points | outliers).items()
    ]
    full, zoomed = (ax.viewLim for ax in figures.plot(index_records(runs)).axes)
    assert all(zoomed.contains(*point) for point in points.values())
    assert zoomed.width < 0.08 and zoomed.height < 0.06
    assert all(full.contains(*point) for point in outliers.values())


def test_zoom_below_every_run_shows_the_frontier(make_record, index_records):
    zoomed = figures.plot(index_records([make_record()]), zoom=0.001).axes[1].viewLim
    assert zoomed.contains(0.4, 0) and zoomed.width < 0.1


def test_ten_methods_have_distinct_colors_and_name_their_parameters(
    comparison_records, index_records
):
    figure = figures.plot(index_records(comparison_records), where={"problem": "census"})
    (legend,) = figure.legends
    entries = dict(
        zip((text.get_text() for text in legend.texts), legend.legend_handles, strict=True)
    )
    labels = list(entries)[-10:]
    assert {"deterministic", "club (β)", "inlp (iterations)", "leace"} <= set(labels)
    assert len({entries[label].get_color() for label in labels}) == 10
    zoomed = figure.axes[1]
    for label in labels:
        markers = get_markers(zoomed, label)
        assert zoomed.viewLim.count_contains(markers) == len(markers)
    assert not any(text.endswith("= 5") for ax in figure.axes for text in list_annotations(ax))


def test_dataframe_rows_select_runs(make_sweep, store_records):
    directory = store_records(make_sweep(seeds=1))
    frame = figures.frame(directory)
    selected = frame[frame["lambda"] == 5]
    assert figures.table(selected) == figures.table(directory, where={"lambda": 5})
    assert len(get_markers(figures.plot(selected, zoom=False).axes[0], "mixture")) == 1
    with pytest.raises(InputError, match="needs the column 'folder'"):
        figures.plot(frame.drop(columns="folder"))
    with pytest.raises(InputError, match="no runs"):
        figures.plot(frame[:0])
