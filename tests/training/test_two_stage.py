"""The two-stage scheme on noisy labels, mixed label types and conditional leakage."""

import numpy as np
import pytest
import torch

from invrep.tradeoff import BUDGET_TOLERANCE
from invrep.training.best_response import build_table_heads
from invrep.training.channels import LabelSums, sum_labels
from invrep.variables import ContinuousVariable, DataSchema, DiscreteVariable

TWO_STAGE = {"train__scheme": "two_stage", "train__steps": 800}


@pytest.mark.parametrize(
    "schema",
    [
        DataSchema(1, DiscreteVariable(2), DiscreteVariable(2), conditional=False),
        DataSchema(1, DiscreteVariable(2), DiscreteVariable(2), conditional=True),
        DataSchema(1, DiscreteVariable(2), ContinuousVariable(), conditional=False),
        DataSchema(1, DiscreteVariable(2), ContinuousVariable(), conditional=True),
        DataSchema(1, ContinuousVariable(), DiscreteVariable(2)),
    ],
)
def test_table_heads_estimate_the_information_of_a_channel(schema):
    counts = np.random.default_rng(0).integers(1, 30, size=(2, 2, 5))
    y, a, z = np.repeat(np.indices(counts.shape).reshape(3, -1), counts.ravel(), axis=1)
    expected = LabelSums(schema, sum_labels(schema, y, a, z, 5)).compute_point(np.eye(5))
    joint = torch.tensor(counts / counts.sum())[None]
    representation = (joint,)
    if None in schema.class_counts:  # the label's values are 0 and 1
        axis = 1 + schema.class_counts.index(None)
        representation = joint.sum(axis, keepdim=True), joint.narrow(axis, 1, 1)
    for head, information in zip(build_table_heads(schema), expected, strict=True):
        head.forward(representation, torch.empty(0))
        assert head.estimate_information().item() == pytest.approx(information)


@pytest.mark.parametrize(
    ("exp", "encoder"),
    [
        ("smooth", "deterministic"),
        ("continuous_target", "mixture"),
        ("continuous_attribute", "stochastic"),
        ("equalized_odds", "deterministic"),
    ],
)
def test_regret_is_small(train, exp, encoder):
    assert train(exp, encoder=encoder, **TWO_STAGE).record.regret.value < 0.01


@pytest.mark.parametrize("exp", ["continuous_attribute", "equalized_odds"])
def test_budget_is_met_and_used(train, exp):
    record = train(exp, budget=0.01, **TWO_STAGE).record
    assert record.point.leakage <= 0.01 + BUDGET_TOLERANCE
    assert record.regret.value < 0.01
