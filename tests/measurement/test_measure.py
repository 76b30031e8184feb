"""`invrep.measure`: its inputs, its result and its errors."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import invrep
from invrep.measurement import encode_labels

Y = np.repeat([0, 0, 1, 1], [400, 100, 100, 400])
A = np.repeat([0, 1, 0, 1], [400, 100, 100, 400])
Z_IS_Y = pytest.approx((1, 0.278072), abs=1e-6)
NOISE = np.random.default_rng(0).standard_normal((3, len(Y)))


def test_measure_returns_a_point_intervals_a_region_and_a_verdict():
    result = invrep.measure(Y, Y, A, attainable=True)
    assert tuple(result.point) == Z_IS_Y
    assert result.point.leakage_interval[0] < 0.278 < result.point.leakage_interval[1]
    assert result.region.e_y.utility == pytest.approx(0.4)
    assert result.verdict.text in repr(result)
    assert json.loads(json.dumps(result.to_dict()))["point"]["kind"] == "counted"


def test_not_optimal_is_reported_only_where_the_frontier_is_attainable():
    assert invrep.measure(A, Y, A, attainable=True).verdict.status == "not_optimal"
    assert invrep.measure(A, Y, A).verdict.status == "undecided"


def test_a_probed_point_is_shown_as_a_lower_bound():
    z, noise, a = NOISE
    result = invrep.measure(z, z + noise, a)
    assert (result.kind, result.point.kind) == ("regression", "probed")
    assert result.point.utility == pytest.approx(1, abs=0.2)
    assert tuple(result.region.corner) == pytest.approx(((z + noise).var(), a.var()))
    assert "lower bounds" in repr(result)


def test_the_figure_shows_the_point_and_keeps_names_as_text(tmp_path):
    result = invrep.measure(Y, pd.Series(Y, name=r"$\pay_{"), pd.Series(A, name="100%"))
    result.plot(tmp_path / "plane.pdf", label="mine")
    assert (tmp_path / "plane.pdf").read_bytes().startswith(b"%PDF")
    plotted = pd.read_csv(tmp_path / "plane.pdf.csv")
    point_row = plotted[plotted.eq("mine").any(axis=1)].iloc[0]
    assert (point_row.utility, point_row.leakage) == Z_IS_Y


@pytest.mark.parametrize(
    "z",
    [
        Y.tolist(),
        Y == 1,
        np.array(["NA", "None"])[Y],
        np.eye(2)[Y],
        np.eye(4).reshape(4, 2, 2)[Y],
        sparse.csr_array(np.eye(2)[Y]),
        pd.Series(list(np.eye(2)[Y])),
        pd.DataFrame({"word": pd.Categorical(np.array(["a", "b"])[Y]), "number": Y / 2}),
        2**60 + Y,
    ],
    ids=["list", "bool", "text", "one-hot", "3-D", "sparse", "vectors", "frame", "64-bit"],
)
def test_every_container_of_a_representation_gives_the_same_point(z):
    assert tuple(invrep.measure(z, Y, A).point) == Z_IS_Y


def test_a_tensor_that_needs_a_gradient():
    import torch

    z = torch.tensor(Y, dtype=torch.bfloat16, requires_grad=True)
    assert tuple(invrep.measure(z, torch.tensor(Y), A).point) == Z_IS_Y


@pytest.mark.parametrize(
    "container", [list, np.column_stack, lambda columns: dict(enumerate(columns))]
)
def test_several_attributes_are_crossed(container):
    first, second = np.arange(1_000) % 2, np.arange(1_000) // 2 % 2
    result = invrep.measure(first ^ second, Y, container([first, second]))
    assert len(result.attribute.classes) == 4
    assert result.point.leakage == pytest.approx(1)


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        (Y, "discrete"),
        (Y + 0.5, "discrete"),
        (Y.astype(str), "discrete"),
        (np.arange(1_000) % 50, "discrete"),
        (18 + np.arange(1_000) % 50, "continuous"),
        (NOISE[0], "continuous"),
        (np.arange(1_000) % 10, "discrete"),
        (np.resize([0, *range(4, 21)], 1_000), "continuous"),
        (np.arange(1_000) % 19 / 2, "continuous"),
    ],
)
def test_the_kind_is_inferred(label, kind):
    assert encode_labels(label, label)[0].variable.kind == kind


def test_the_kind_can_be_set():
    result = invrep.measure(Y, Y, A, kind="regression")
    assert tuple(result.point) == pytest.approx((0.25, 0.09), abs=1e-3)


def test_a_constant_representation_has_no_information():
    assert tuple(invrep.measure(np.zeros(len(Y)), Y, A).point) == pytest.approx((0, 0), abs=1e-12)


@pytest.mark.parametrize(
    ("z", "y", "options", "message"),
    [
        (Y[:500], Y, {}, "equally many rows"),
        (Y, Y[:500], {}, "Y has 500 rows, but A has 1,000"),
        (np.where(np.arange(1_000) == 7, np.nan, Y), Y, {}, "z is missing .* index 7"),
        (Y, [None, *["yes"] * 999], {}, "Y is missing"),
        (Y, [np.nan, *["yes"] * 999], {}, "Y is missing"),
        (Y + 1j, Y, {}, "real numbers"),
        ([[1, 2], [3]], Y, {}, "differ in length"),
        (Y, NOISE[0], {"conditional": True}, "conditional needs a discrete target"),
        (Y, Y, {"conditional": "no"}, "conditional must be True or False"),
        (Y, Y, {"target_kind": "regression"}, "target_kind must be discrete or continuous"),
        (Y, Y, {"x": NOISE[0], "attainable": True}, "omit x"),
        (Y, Y, {"x": NOISE[0, :500]}, "x has 500 rows"),
        (Y, 0 * Y, {"x": NOISE[0]}, "Y has one class"),
        (Y, Y, {"kind": "ranking"}, "kind must be"),
        (Y, Y, {"seed": -1}, "seed must be"),
        (Y, np.resize(["a", "b", "c"], 1_000), {"kind": "regression"}, "Y holds text"),
        (Y, NOISE[0], {"kind": "classification"}, "past the limit of 100"),
        (Y[:19], Y, {}, "at least 20"),
        (np.broadcast_to(0, (1_000, 4_097)), Y, {}, "limit of 4,096 columns"),
        (np.broadcast_to(0, (10**6, 101)), Y, {}, "100,000,000 values"),
    ],
)
def test_invalid_input_is_refused_with_its_cause(z, y, options, message):
    with pytest.raises(invrep.InputError, match=message):
        invrep.measure(z, y, A, **options)


def test_messages_spell_the_option_as_the_caller_does():
    with pytest.raises(invrep.InputError, match=r"set data\.target_kind to continuous"):
        encode_labels(NOISE[0], A, prefix="data.", target_kind="discrete")


def test_counting_loads_no_probe_and_no_torch():
    program = (
        "import sys, invrep; y = [0, 1] * 50; invrep.measure(y, y, y); "
        "print(sorted({'torch', 'sklearn', 'lightgbm', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
