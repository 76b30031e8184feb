"""A data set's splits, samples, labels and identity."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import invrep
from invrep import InputError, serialization
from invrep.data import CellTask, FileTable
from invrep.data._grouping import infer_groups
from invrep.runs.compose import compose
from invrep.runs.fingerprints import hash_json

STORED = Path(__file__).parents[1] / "runs" / "stored" / "1"
SPLITS = ("training", "validation", "test")


@pytest.fixture
def save_table(tmp_path):
    def save(table, **data):
        table.to_parquet(path := tmp_path / "table.parquet")
        data = {"path": str(path), "target": "y", "attribute": "a"} | data
        return {f"data.{key}": value for key, value in data.items()}

    return save


def build_task(settings):
    return FileTable.from_settings(compose({"exp": "table"} | settings)["data"])


def generate_noise_table(row_count=500, column_count=30, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    return table.assign(y=rng.integers(2, size=row_count), a=rng.integers(2, size=row_count))


def repeat_rows(table, count):
    return pd.concat([table] * count, ignore_index=True)


def get_rows(task, split):
    return task.get_split(split) or task.sampler.training_samples


def assert_disjoint(task, column=0):
    values = [set(get_rows(task, split).x[:, column].tolist()) for split in SPLITS]
    assert not any(first & second for first, second in combinations(values, 2))


def count_groups(table):
    return (
        infer_groups(
            table.drop(columns="y"), table["y"].to_numpy(), table["a"].to_numpy()
        ).groups.max()
        + 1
    )


def test_a_repeated_table_of_noise_has_no_utility(train, save_table):
    run = train(
        "table", train__steps=300, lambda_=0, **save_table(repeat_rows(generate_noise_table(), 4))
    )
    assert_disjoint(run.task)
    assert run.record.point.utility < 0.03
    assert np.bincount(run.task.get_groups("test")).tolist() == [4] * 125
    assert np.bincount(run.task.get_groups("training")).tolist() == [4] * 300


def test_copies_do_not_shrink_the_interval(train, save_table):
    table = generate_noise_table(column_count=1).assign(
        y=lambda t: (t["x0"] > 0) ^ (t.index % 5 == 0)
    )
    settings = {"encoder": "rank", "encoder.trees": 5, "encoder.bins": 2}
    widths = [
        np.ptp(train("table", **settings, **save_table(rows)).record.point.utility_interval)
        for rows in (table, repeat_rows(table, 9))
    ]
    assert widths[1] > 0.65 * widths[0]  # as independent rows, a third


@pytest.mark.parametrize(
    "copy_rows",
    [
        lambda table: repeat_rows(table, 20),
        lambda table: table.sample(2000, replace=True, random_state=0),
        lambda table: repeat_rows(table, 3).assign(number=np.arange(1500)),
        lambda table: repeat_rows(table, 3).assign(name=[f"n{k}" for k in range(1500)]),
        lambda table: pd.concat([table, table.assign(y=1 - table["y"])]),
    ],
)
def test_copies_stay_in_one_split(save_table, copy_rows):
    assert_disjoint(build_task(save_table(copy_rows(generate_noise_table(column_count=3)))))


def test_a_repeated_table_of_binary_columns_counts_each_record_once():
    table = generate_noise_table(column_count=7) > 0
    assert count_groups(repeat_rows(table, 4)) <= 500


@pytest.mark.parametrize("level_count", [2, 100])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_equal_rows_of_a_finite_x_are_independent(save_table, level_count, noise):
    rng = np.random.default_rng(0)
    levels, a = rng.integers(level_count, size=5000), rng.integers(2, size=5000)
    y = (levels % 2) ^ (rng.random(5000) < noise)
    task = build_task(save_table(pd.DataFrame({"x": levels, "y": y, "a": a})))
    assert [task.get_groups(split) for split in SPLITS] == [None] * 3
    assert [len(get_rows(task, split).x) for split in SPLITS] == [3000, 750, 1250]


def test_a_persons_rows_stay_in_one_split(save_table, caplog):
    people = generate_noise_table(150, 1).assign(person=lambda table: "p" + table.index.astype(str))
    visits = repeat_rows(people, 12).assign(day=np.random.default_rng(1).random(1800))
    inferred = build_task(save_table(visits))
    assert_disjoint(inferred)
    assert inferred.preprocessor.rules["person"].levels == []
    assert "1800 rows count as 150" in caplog.text and "data.groups" in caplog.text
    assert_disjoint(
        build_task(save_table(visits.assign(person=visits.index % 150), groups="person"))
    )


def test_rows_can_be_declared_independent(save_table):
    table = repeat_rows(generate_noise_table(50, 3), 10)
    with pytest.raises(InputError, match=r"count once: see data\.groups"):
        build_task(save_table(table)).describe_identity()
    assert len(build_task(save_table(table, groups=False)).get_split("test").x) == 125


def test_training_omits_copies_of_a_test_files_rows(save_table, tmp_path):
    table = generate_noise_table(column_count=1)
    table[:100].to_parquet(tmp_path / "test.parquet")
    task = build_task(save_table(table, test_path=str(tmp_path / "test.parquet")))
    assert_disjoint(task)
    assert [len(get_rows(task, split).x) for split in SPLITS] == [340, 60, 100]


def test_training_keeps_chance_matches_with_a_test_file(save_table, tmp_path):
    (generate_noise_table(1000, 9, seed=1) > 0).to_parquet(tmp_path / "test.parquet")
    task = build_task(
        save_table(generate_noise_table(2000, 9) > 0, test_path=str(tmp_path / "test.parquet"))
    )
    assert sum(len(get_rows(task, split).x) for split in SPLITS) == 3000


def test_the_tutorials_check_gives_the_records_point(train, save_table):
    table = generate_noise_table(800).assign(
        y=lambda table: table["x0"] + table["x1"] * table["x2"] > 0
    )
    run = train("table", train__steps=200, **save_table(table))
    x, y, a = run.task.sample(100_000, seed=1)
    point = invrep.measure(run.encode(x, seed=1), y, a).point
    assert len(x) == 200 and run.record.point.utility > 0
    assert tuple(point) == pytest.approx((run.record.point.utility, run.record.point.leakage))
    subset = run.task.sample(50, seed=1)[0][:, 0]
    assert len(set(subset) & set(x[:, 0])) == 50


def test_an_offset_in_regression_labels_changes_nothing(train, save_table):
    table = generate_noise_table(column_count=3)
    table = table.assign(y=30 * table["x0"], a=table["x0"] + table["x1"]).round(3)
    shifted = table.assign(y=table["y"] + 1.7e9, a=table["a"] - 1.7e9)
    points, labels = [], []
    for rows in table, shifted:
        run = train("table", train__steps=100, lambda_=0, **save_table(rows))
        points.append([run.record.point.utility, run.record.point.leakage])
        labels.append(np.array(run.task.sample(1000)[1:]))
    assert points[0][0] > 500 and points[1] == pytest.approx(points[0], rel=1e-3)
    assert labels[1] - [[1.7e9], [-1.7e9]] == pytest.approx(labels[0], abs=1e-6)


@pytest.mark.parametrize(("name", "task_class"), [("constant", CellTask), ("table", FileTable)])
def test_a_defaulted_field_leaves_stored_problem_ids_valid(name, task_class, monkeypatch):
    class ExtendedTask(task_class):
        option: int = 0

    monkeypatch.chdir(STORED)
    record = json.loads((STORED / name / "result.json").read_text())
    settings = record["config"]["data"]
    assert (
        hash_json(ExtendedTask.from_record(settings).describe_identity()) == record["problem"]["id"]
    )
    changed = ExtendedTask.from_record(settings | {"option": 1})
    assert hash_json(changed.describe_identity()) != record["problem"]["id"]


def test_a_format_1_run_restores_its_own_rows(monkeypatch):
    monkeypatch.chdir(STORED)
    run = invrep.load_run("table")
    assert run.task.version == 1
    stored = serialization.load_serialized(Path("table/weights.safetensors")).features
    table = pd.read_csv("table.csv")
    assert np.array_equal(run.task.preprocessor(table), stored(table))
    new_task = FileTable.from_settings(run.record.config["data"])
    assert (
        new_task.version == 2 and hash_json(new_task.describe_identity()) != run.record.problem.id
    )
    assert not torch.equal(new_task.sampler.training_samples.x, run.task.sampler.training_samples.x)


def test_a_numeric_column_identifies_persons_unless_the_attribute_follows_its_order():
    table = generate_noise_table(2000, 2).assign(number=lambda table: 10 * (table.index % 200))
    classes = np.random.default_rng(0).integers(2, size=200)
    assert count_groups(table.assign(a=np.tile(classes, 10))) == 200
    assert count_groups(table.assign(a=table["number"] > 700)) == 2000
    assert count_groups(table.assign(a=table["number"] / 7)) == 2000


def test_symbols_that_fix_both_labels_are_not_persons():
    symbols = np.random.default_rng(0).integers(128, size=20_000)
    assert (
        count_groups(pd.DataFrame({"x": symbols, "y": symbols // 64, "a": symbols % 2})) == 20_000
    )
