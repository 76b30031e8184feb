import math
import pickle

import numpy as np
import pytest

from invrep import InputError
from invrep.theory import (
    CertificationError,
    ClassificationRegion,
    RegressionRegion,
    _interior,
    channel_point,
    gaussian_region,
    linear_code,
    linear_point,
    mix_channels,
    mix_points,
    region_from_dict,
    revealing_code,
    sample_channel,
    verdict,
)

TABLE = ClassificationRegion([[4, 1], [1, 4]])
TARGET_CHANNEL, EYE = [[[1, 0]], [[0, 1]]], np.eye(2)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([[1, 2], [3]], "ragged"),
        ([["a", 1]], "not a number"),
        ([[1, -1], [1, 1]], "negative"),
        ([[1, math.nan]], "finite"),
        ([[1, math.inf]], "finite"),
        ([[0, 0], [0, 0]], "all zero"),
        ([1, 2], "2-dimensional"),
        ([[]], "empty"),
        (np.ones((13, 3)), "too large at 13×3"),
        (np.ones((2, 201)), "too large at 2×201"),
    ],
)
def test_invalid_table_is_rejected(table, cause):
    with pytest.raises(InputError, match=cause):
        ClassificationRegion(table)


@pytest.mark.parametrize("region", [TABLE, RegressionRegion(1, 1, 0.5)])
@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("optimum", [-1], "lambda must be at least 0"),
        ("optimum", [math.nan], "lambda must be at least 0"),
        ("optimum", [None], "lambda must be a number"),
        ("regret", [(0, 0), -1], "lambda must be at least 0"),
        ("frontier", [-0.1], "leakage must be at least 0"),
        ("within", [-0.1], "budget must be at least 0"),
        ("contains", [(0, math.nan)], "point must be finite"),
        ("contains", [(0, 0, 0)], "point must have shape"),
        ("curve", [1], "at least 2"),
        ("boundary", [2.5], "must be an integer"),
    ],
)
def test_invalid_argument_is_rejected(region, method, arguments, cause):
    with pytest.raises(InputError, match=cause):
        getattr(region, method)(*arguments)


BAD_CALLS = {
    "var_y must be at least 0": lambda: RegressionRegion(-1, 1, 0),
    "var_a must be at least 0": lambda: RegressionRegion(1, -1, 0),
    "must be finite": lambda: RegressionRegion(math.inf, 1, 0),
    "rho must be between -1 and 1": lambda: RegressionRegion(1, 1, 1.01),
    "noise_a must be at least 0": lambda: RegressionRegion(1, 1, 0).game_value(1, 0, -1),
    "cov is not positive semidefinite": lambda: gaussian_region([[1, 2], [2, 1]], *EYE),
    "not positive semidefinite": lambda: gaussian_region(np.diag([1, -1e-12]), *EYE),
    "cov is not symmetric": lambda: gaussian_region([[1, 0.5], [0, 1]], *EYE),
    "cov must be square": lambda: gaussian_region([[1, 0]], *EYE),
    "y must have shape": lambda: gaussian_region(EYE, [1], [1, 0]),
    "explained is not positive semidefinite": lambda: revealing_code(EYE, -EYE),
    "explained exceeds cov": lambda: revealing_code(EYE, 2 * EYE),
    "exceeds cov": lambda: revealing_code(np.diag([1, 0]), EYE / 2),
    "either lam or budget": lambda: linear_code(EYE, *EYE),
    "X is a multiple of A": lambda: linear_code([[1]], [1], [1], budget=0.5),
    "noise must contain 1 or 2": lambda: linear_point(EYE, *EYE, EYE, noise=[1, 1, 1]),
    "give either": lambda: TABLE.channel(2, budget=0.1),
    "binary A": lambda: ClassificationRegion(np.ones((2, 3))).delta,
    "sum to 1": lambda: channel_point([[1]], [[[0.5, 0.4]]]),
    "channel must have shape": lambda: channel_point(EYE, TARGET_CHANNEL),
    "weights must have shape": lambda: mix_channels([TARGET_CHANNEL], [1, 1], reveal=True),
    "weights has a negative": lambda: mix_points(EYE, [2, -1]),
    "y must contain integers from 0 to 1": lambda: sample_channel(TARGET_CHANNEL, [-1], [0]),
    "needs kind": lambda: region_from_dict({"kind": "ranking"}),
    "kind must be one of": lambda: verdict(TABLE, (0, 0), (0, 0), (0, 0), "guessed"),
    "from low to high": lambda: verdict(TABLE, (0, 0), (1, 0), (0, 0), "counted"),
}


@pytest.mark.parametrize("cause", BAD_CALLS)
def test_invalid_call_is_rejected(cause):
    with pytest.raises(InputError, match=cause):
        BAD_CALLS[cause]()


def test_step_limit_raises_with_valid_bounds(monkeypatch):
    table = np.eye(3) + 0.2
    best = ClassificationRegion(table).optimum(4)
    monkeypatch.setattr(_interior, "MAX_STEPS", 2)
    region = ClassificationRegion(table)
    with pytest.raises(CertificationError, match=r"lambda=4: it lies in \[") as caught:
        region.optimum(4)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.lower < best.lower <= best.upper < error.upper
    for query in region.curve, lambda: region.frontier(0.1), lambda: region.channel(4):
        with pytest.raises(CertificationError):
            query()
