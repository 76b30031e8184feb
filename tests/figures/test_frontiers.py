"""Noisy, mixed, conditional and estimated frontiers."""

import numpy as np
import pytest

from invrep import figures
from invrep.theory import ClassificationRegion, PosteriorRegion

JOINT = np.array([[[36, 1], [4, 1]], [[1, 9], [1, 1]], [[1, 1], [9, 1]], [[1, 4], [1, 36]]])


def draw_region(region, **options):
    with figures.canvas(aspect=1) as (ax,):
        figures.draw_region(ax, region, **options)
    return ax


def list_legend_labels(figure):
    return [text.get_text() for text in figure.legends[0].texts]


@pytest.mark.parametrize(
    ("options", "x_label", "y_label"),
    [
        ({"target_values": [0, 2]}, "[Y|Z]$ ($Y$ units$^2$)", "Leakage $I(A;Z)$ (bits)"),
        ({"attribute_values": [0, 2]}, "$I(Y;Z)$ (bits)", "[A|Z]$ ($A$ units$^2$)"),
        ({"conditional": True}, "$I(Y;Z)$ (bits)", "Leakage $I(A;Z|Y)$ (bits)"),
    ],
)
def test_each_axis_has_its_own_unit(options, x_label, y_label):
    ax = draw_region(PosteriorRegion(JOINT, **options))
    assert ax.get_xlabel().endswith(x_label) and ax.get_ylabel().endswith(y_label)


def test_table_caption_has_the_unit_of_its_quantity(make_record, index_records):
    region = PosteriorRegion(JOINT, attribute_values=[0, 2]).to_dict()
    runs = index_records([make_record(region=region)])
    assert "Regret in bits:" in figures.table(runs)
    assert "Leakage in squared units of A:" in figures.table(runs, view="leakage")


def test_region_without_an_opposite_boundary_shades_only_attainable_points():
    region = PosteriorRegion(JOINT, conditional=True)
    ax = draw_region(region)
    assert list_legend_labels(ax.figure) == ["feasible region (lower part)", "frontier"]
    utility, leakage = (ax.patches[0].get_xy() / region.corner).T
    assert (leakage <= utility + 1e-6).all()


def test_visible_solver_gap_is_drawn_as_a_band(monkeypatch):
    def compute_outer_curve(region, points):
        return region.curve(points) + np.array([0.05, 0])

    monkeypatch.setattr(PosteriorRegion, "compute_outer_curve", compute_outer_curve)
    region = PosteriorRegion(JOINT)
    (band,) = (patch for patch in draw_region(region).patches if patch.get_hatch())
    assert band.get_xy()[:, 0].max() == pytest.approx(region.corner.utility + 0.05)


def test_estimated_frontier_has_the_outer_bound_behind_it(make_record, index_records):
    outer_region = ClassificationRegion(JOINT.sum(axis=0))
    options = {"basis": "estimated", "attainable": False, "outer_region": outer_region.to_dict()}
    record = make_record(region=PosteriorRegion(JOINT).to_dict(), **options)
    figure = figures.plot(index_records([record]))
    assert {"frontier (estimated)", "noiseless outer bound"} <= set(list_legend_labels(figure))
    full, zoomed = (ax.viewLim for ax in figure.axes)
    assert full.contains(*outer_region.corner)
    assert zoomed.contains(record.point.utility, record.point.leakage) and zoomed.width < 0.2


def test_estimated_regret_is_marked_and_ranked_separately(make_record, index_records):
    runs = [
        make_record(name, 0.0, point=(1 - regret, 0.3), attainable=False, basis=basis)
        for name, regret, basis in [
            ("a", 0.2, "estimated"),
            ("b", 0.3, "estimated"),
            ("c", 0.1, "outer_bound"),
        ]
    ]
    text = figures.table(index_records(runs))
    assert "| a | **0.200** ± 0.001¶ |" in text and "| c | 0.100 ± 0.001† |" in text
    assert "¶ Regret against an estimated frontier" in text
