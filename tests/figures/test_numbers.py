"""The drawn and saved values match the records and the theory."""

import numpy as np
import pytest
from scipy import stats

from invrep import figures, records
from invrep.errors import InputError
from invrep.theory import ClassificationRegion

FAIR_REGION = ClassificationRegion([[0.4, 0.1], [0.1, 0.4]])


@pytest.fixture
def plot_with_rows(tmp_path, read_csv):
    """A function that plots, and returns the figure and a function to filter its CSV rows."""

    def draw(runs, **options):
        figure = figures.plot(runs, tmp_path / "figure.svg", **options)
        return figure, lambda **expected: read_csv(tmp_path / "figure.svg.csv", **expected)

    return draw


def get_line_data(ax, label):
    (actual,) = (line for line in ax.lines if line.get_label() == label)
    return actual.get_xydata()


def list_legend_labels(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def parse_columns(rows, *columns):
    return np.array([[float(row[column]) for column in columns] for row in rows])


def test_seeds_give_a_mean_and_students_interval(make_record, index_records, plot_with_rows):
    seeds = [(0.40, 0.010), (0.43, 0.012), (0.45, 0.020)]
    run_records = [make_record(seed=seed, point=point) for seed, point in enumerate(seeds)]
    run_records.append(make_record(seed=3, status="diverged"))
    figure, rows = plot_with_rows(index_records(run_records), zoom=False)
    (row,) = rows(element="mean")
    mean = np.mean(seeds, axis=0)
    low, high = stats.t.interval(0.95, 2, mean, stats.sem(seeds))
    assert (row["seeds"], row["failed"]) == ("3", "1")
    for suffix, expected in {"": mean, "_low": low, "_high": high}.items():
        assert parse_columns([row], f"utility{suffix}", f"leakage{suffix}")[0] == pytest.approx(
            expected
        )
    (ax,) = figure.axes
    assert get_line_data(ax, "deterministic")[0] == pytest.approx(mean)
    bars = [[(low[0], mean[1]), (high[0], mean[1])], [(mean[0], low[1]), (mean[0], high[1])]]
    assert np.array(ax.collections[0].get_segments()) == pytest.approx(np.array(bars))


def test_identical_seeds_keep_their_measurement_interval(
    make_record, index_records, tmp_path, read_csv
):
    figures.table(
        index_records([make_record(seed=s, point=(0.4, 0.01)) for s in range(5)]),
        tmp_path / "t.csv",
    )
    bounds = parse_columns(read_csv(tmp_path / "t.csv"), "utility_low", "utility_high")
    assert bounds[0] == pytest.approx([0.399, 0.401])


def test_interpolated_frontier_is_accurate_in_the_zoomed_panel(
    make_record, index_records, plot_with_rows
):
    figure, rows = plot_with_rows(index_records([make_record()]), zoom=0.001)
    curve = get_line_data(figure.axes[1], "frontier")
    assert np.array_equal(curve, parse_columns(rows(element="frontier"), "utility", "leakage"))
    assert curve[[0, -1]] == pytest.approx(np.array([(0.4, 0), (1, 0.278072)]), abs=1e-6)
    heights = np.linspace(0, 0.001, 30)
    utilities = [FAIR_REGION.frontier(height) for height in heights]
    errors = abs(np.interp(utilities, *curve.T) - heights)
    assert errors.max() < 0.003 * 0.001  # relative to the zoomed panel's height
    assert 0.001 < figure.axes[1].get_ylim()[1] < 0.0015


def test_curves_view_draws_each_quantity_and_the_optimum(make_sweep, index_records, plot_with_rows):
    run_records = make_sweep(["mixture"], seeds=1)
    figure, rows = plot_with_rows(index_records(run_records), view="curves")
    expected = [(r.regret.value, r.point.utility, r.point.leakage) for r in run_records]
    for ax, values in zip(figure.axes, np.transpose(expected), strict=True):
        assert get_line_data(ax, "mixture").T.tolist() == [[0, 1, 2, 5, 10], values.tolist()]
    optimum = parse_columns(rows(element="optimum", **{"lambda": "5.0"}), "utility", "leakage")
    assert optimum[0] == pytest.approx([0.469869, 0.007522], abs=1e-6)


def test_lambdas_and_budgets_get_separate_axes(make_record, index_records):
    figure = figures.plot(index_records([make_record(), make_record(budget=0.01)]), view="utility")
    assert {ax.get_xlabel() for ax in figure.axes} == {r"$\lambda$", "Budget $c$"}


def test_exceeded_budget_is_circled(make_record, index_records):
    run_records = [
        make_record(budget=0.01, point=(0.45, 0.02)),
        make_record(budget=0.1, point=(0.6, 0.09)),
    ]
    ax = figures.plot(index_records(run_records)).axes[0]
    assert get_line_data(ax, "over its budget").tolist() == [[0.45, 0.02]]


def test_legend_identifies_bounds(make_record, index_records):
    attainable_labels = list_legend_labels(figures.plot(index_records([make_record()])))
    assert "frontier" in attainable_labels and not any(
        "probed" in text for text in attainable_labels
    )
    noisy = figures.plot(
        index_records([make_record(kind="probed", attainable=False, attribute="sex")])
    )
    assert {"probed (lower bounds)", "frontier (outer bound)"} <= set(list_legend_labels(noisy))
    assert "A: sex" in noisy.axes[0].get_ylabel()


def test_problems_never_share_a_frontier(
    make_record, regression_options, index_records, plot_with_rows
):
    other = {"kind": "classification", "joint": [[0.3, 0.2], [0.2, 0.3]]}
    figure, rows = plot_with_rows(
        index_records(
            [make_record(), make_record(region=other), make_record(**regression_options)]
        ),
        zoom=False,
    )
    starts = [get_line_data(ax, "frontier")[0, 0] for ax in figure.axes]
    assert starts == pytest.approx([0.8, 0.4, 2 * (1 - 0.6**2)])
    assert [len(get_line_data(ax, "deterministic")) for ax in figure.axes] == [1, 1, 1]
    assert len({row["panel"] for row in rows()}) == 3
    assert "bits" in figure.axes[0].get_xlabel() and "bits" not in figure.axes[2].get_xlabel()


def test_adversary_estimate_is_drawn_against_measured_leakage(make_record, index_records):
    run_records = make_record(kind="probed", point=(0.9, 0.8))
    (ax,) = figures.plot(index_records([run_records]), view="adversary").axes
    assert get_line_data(ax, "deterministic").tolist() == [[0.8, run_records.adversary_leakage]]


def test_trajectories_match_the_stored_files(
    make_record, store_records, plot_with_rows, read_csv, caplog
):
    first, second = make_record(), make_record(seed=1)
    runs_directory = store_records([first, second])
    (runs_directory / second.id / records.TRAJECTORY).unlink()
    path = runs_directory / first.id / records.TRAJECTORY
    _, rows = plot_with_rows(runs_directory, view="trajectory")
    columns = ("step", "utility", "leakage")
    stored = parse_columns(read_csv(path), *columns)
    assert np.array_equal(parse_columns(rows(element="trajectory"), *columns), stored)
    assert "1 of 2 runs skipped (no trajectory.csv)" in caplog.text
    path.write_text("step,utility,leakage\n0,nan,0\n")
    with pytest.raises(InputError, match=r"trajectory\.csv is malformed"):
        figures.plot(runs_directory, view="trajectory")


def test_plot_points_draws_external_measurements(make_record):
    figure = figures.plot_points(FAIR_REGION, {"custom": make_record(point=(0.5, 0.2)).point})
    assert get_line_data(figure.axes[0], "custom").tolist() == [[0.5, 0.2]]
    with pytest.raises(InputError, match="points is empty"):
        figures.plot_points(FAIR_REGION, {})


@pytest.mark.parametrize("joint", [[[0.5, 0], [0, 0.5]], [[1, 1], [1, 1]], [[1, 0], [1, 0]]])
def test_a_degenerate_region_is_drawn(joint, make_record, index_records, plot_with_rows):
    run_records = make_record(region={"kind": "classification", "joint": joint}, kind="exact")
    figure, _ = plot_with_rows(index_records([run_records]))
    assert figure.axes[0].viewLim.contains(run_records.point.utility, run_records.point.leakage)


def test_results_have_a_row_for_every_run(make_record, index_records, tmp_path, read_csv):
    completed, failed = make_record(), make_record(status="diverged", settings={"train.lr": 9.0})
    figures.write_results(index_records([completed, failed]), tmp_path / "results.csv")
    first, second = read_csv(tmp_path / "results.csv")
    assert (float(first["utility"]), first["train.lr"]) == (completed.point.utility, "0.01")
    assert (second["status"], second["utility"], second["error"]) == ("diverged", "", failed.error)
    frame = figures.frame(index_records([completed, failed]))
    assert list(frame.columns) == list(first)
    assert frame.regret[0] == completed.regret.value and np.isnan(frame.regret[1])
