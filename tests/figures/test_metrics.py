"""Metrics as columns, table entries and axes."""

import pytest

from invrep import InputError, figures, ownership
from invrep.plot import main


@pytest.fixture
def runs(make_record, store_records):
    """Two seeds at each of two λ with metrics, and one run of another method without."""
    with_metrics = [
        make_record(
            lam=lam,
            seed=seed,
            metrics={"accuracy": accuracy + 0.002 * seed, "demographic_parity_gap": 0.2 / lam},
        )
        for lam, accuracy in ((1.0, 0.85), (5.0, 0.80))
        for seed in range(2)
    ]
    return store_records([*with_metrics, make_record("other")])


def test_results_have_a_column_for_each_metric(runs, tmp_path):
    frame = figures.frame(runs)
    assert sorted(frame["accuracy"].dropna()) == pytest.approx([0.8, 0.802, 0.85, 0.852])
    assert {"train.scheme", "budget_status", "verdict_status"} <= set(frame.columns)
    figures.write_results(runs, tmp_path / "results.csv")
    assert ownership.is_generated(tmp_path / "results.csv")


def test_table_shows_a_metric(runs):
    text = figures.table(runs, view="accuracy")
    assert "| deterministic | 0.851 ± 0.013 |" in text and "| other | – | – |" in text
    assert "Accuracy: mean of 2 seeds, with a 95% interval over seeds only." in text


def test_metrics_are_axes(runs, caplog):
    (ax,) = figures.plot(runs, x="demographic_parity_gap", y="accuracy").axes
    (markers,) = (line for line in ax.lines if line.get_label() == "deterministic")
    assert markers.get_xydata().ravel() == pytest.approx([0.2, 0.851, 0.04, 0.801])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Demographic-parity gap", "Accuracy")
    assert "1 of 5 runs skipped" in caplog.text


def test_command_accepts_an_axis(runs, tmp_path, read_csv):
    main([str(runs), "--out", str(tmp_path / "a.svg"), "--x", "accuracy"])
    assert float(read_csv(tmp_path / "a.svg.csv")[0]["accuracy"]) == pytest.approx(0.851)
    assert ownership.is_generated(tmp_path / "a.svg.csv")
    with pytest.raises(SystemExit, match="--x and --y apply to figures"):
        main([str(runs), "--out", str(tmp_path / "a.tex"), "--x", "accuracy"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "auc"}, "y must be one of regret, utility, leakage, accuracy, demo"),
        ({"x": "accuracy", "view": "regret"}, "x and y cannot be combined"),
    ],
)
def test_error_names_the_invalid_axis(options, message, runs):
    with pytest.raises(InputError, match=message):
        figures.plot(runs, **options)
