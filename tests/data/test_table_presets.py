"""Adult and diabetes, with no network."""

from functools import partial
from urllib.error import URLError

import numpy as np
import pytest
import sklearn.datasets
from sklearn.datasets.tests.test_openml import _monkey_patch_webbased_functions as replay

from invrep import InputError
from invrep.data._builtin import ADULT_COLUMNS, Adult
from invrep.encoders import TablePreprocessor
from invrep.runs.compose import compose
from invrep.runs.specification import RunSpecBuilder


def build_task(exp, **data):
    return RunSpecBuilder()(compose({"exp": exp} | {f"data.{k}": v for k, v in data.items()})).task


def format_synthetic_adults(rows, label_suffix=""):
    return "".join(
        f"{20 + k % 40}, {'?' if k % 7 else 'Private'}, {k}, HS-grad, 9, Divorced, Sales, Wife, "
        f"White, {'Male' if k % 2 else 'Female'}, 0, 0, 40, Peru, "
        f"{'<=' if k % 3 else '>'}50K{label_suffix}\n"
        for k in range(rows)
    )


def test_adult_keeps_the_published_split(tmp_path):
    (tmp_path / "adult.data").write_text(format_synthetic_adults(300) + "\n")
    (tmp_path / "adult.test").write_text(
        "|1x3 Cross validator\n" + format_synthetic_adults(240, ".")
    )
    adult = build_task("adult", path=tmp_path)
    assert adult.data_schema.stratum_count == 4 and len(adult.sampler.training_samples.x) == 270
    assert adult.get_split("test").y.tolist() == [k % 3 == 0 for k in range(240)]
    assert "fnlwgt" not in adult.preprocessor.rules and "sex" in adult.preprocessor.rules
    for name, rows in {"adult.data": 99, "adult.test": 79}.items():
        assert len(build_task("adult", path=tmp_path / name).get_split("test").x) == rows


def test_adult_from_the_recorded_replies_of_openml(monkeypatch):
    replay(monkeypatch, 1590, gzip_response=True)
    fetch = partial(sklearn.datasets.fetch_openml, cache=False)
    monkeypatch.setattr(sklearn.datasets, "fetch_openml", fetch)
    rows = Adult.from_settings(
        compose({"exp": "adult"})["data"]
    ).load_examples()  # ten: too few to split
    assert set(rows.y) == {"<=50K", ">50K"} and set(rows.a["sex"]) == {"Female", "Male"}
    assert set(rows.x) == set(ADULT_COLUMNS) - {"fnlwgt", "income"}
    assert TablePreprocessor.fit(rows.x, None, rows.missing, rows.fold)(rows.x).shape[0] == 10


def test_adult_offline_names_the_path_setting(monkeypatch):
    def raise_url_error(**arguments):
        raise URLError("no route")

    monkeypatch.setattr(sklearn.datasets, "fetch_openml", raise_url_error)
    with pytest.raises(InputError, match=r"no route.*data\.path"):
        build_task("adult")


def test_diabetes_is_regression_in_its_own_units():
    diabetes = build_task("diabetes")
    parts = (
        diabetes.sampler.training_samples,
        diabetes.get_split("validation"),
        diabetes.get_split("test"),
    )
    y = np.concatenate([rows.y for rows in parts])
    expected = np.sort(sklearn.datasets.load_diabetes().target)
    assert np.sort(y) - y.mean() == pytest.approx(expected - expected.mean(), abs=1e-3)
    assert diabetes.data_schema.is_regression and not diabetes.attainable
    assert build_task("diabetes", attribute="sex").outer_region.var_a == pytest.approx(
        0.25, abs=0.02
    )
