"""`InvariantEncoder`, as scikit-learn and its users expect it to behave."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted
from torch import nn

from invrep import InputError, InvariantEncoder, measure

SHORT_TRAINING = {"train.steps": 150}
FEW_TREES = {"encoder.trees": 10, "encoder.folds": 2}


class EncoderWithAttribute(InvariantEncoder):
    """scikit-learn's checks call `fit(X, y)`, which the estimator refuses: this supplies an A."""

    def fit(self, X, y):
        rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, np.arange(rows) % 2)


@parametrize_with_checks([EncoderWithAttribute(kind="classification", settings={"train.steps": 3})])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def generate_table(rows, seed=0):
    rng = np.random.default_rng(seed)
    sex, skill = rng.choice(["f", "m"], rows), rng.normal(size=rows)
    x = pd.DataFrame({"skill": skill, "job": rng.choice(["a", "b", None], rows), "sex": sex})
    return x, pd.Series(np.where(skill + (sex == "m") > 0.5, "high", "low")), x["sex"]


def fit_encoder(*arguments, **keywords):
    keywords = {"settings": SHORT_TRAINING, "random_state": 0} | keywords
    return InvariantEncoder(*arguments, **keywords).fit(*generate_table(2000))


def test_the_default_lambda_removes_the_leakage_of_lambda_0():
    x, y, a = generate_table(20_000, seed=1)
    unconstrained, penalized = fit_encoder(lam=0), fit_encoder(settings={"train.steps": 600})
    assert penalized.config_["lambda"] == 10
    assert measure(unconstrained.transform(x), y, a).point.leakage > 0.08
    utility, leakage = measure(penalized.transform(x), y, a).point
    assert utility > 0.4 and leakage < 0.01


@pytest.mark.parametrize(
    ("encoder", "settings"),
    [
        ("mixture", SHORT_TRAINING),
        ("continuous", SHORT_TRAINING),
        ("plugin", FEW_TREES),
        ("leace", None),
    ],
)
def test_a_seed_fixes_the_encoder_through_clones_pickles_and_batches(encoder, settings):
    first, (x, y, a) = fit_encoder(encoder, settings=settings), generate_table(2000)
    z = first.transform(x)
    assert np.ptp(z) > 0
    assert np.array_equal(z, clone(first).fit_transform(x, y, sensitive_features=a))
    assert np.array_equal(z, pickle.loads(pickle.dumps(first)).transform(x))
    assert np.allclose(
        z[:20], np.vstack([first.transform(x[k : k + 1]) for k in range(20)]), 0, 1e-5
    )


def test_without_a_seed_the_noise_repeats_and_global_generators_are_unchanged():
    before = torch.get_rng_state(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    encoder, x = fit_encoder("stochastic", random_state=None), generate_table(500)[0]
    z = encoder.transform(x)
    assert encoder.code_.has_variates and np.array_equal(z, encoder.transform(x))
    assert np.array_equal(z[::-1], pickle.loads(pickle.dumps(encoder)).transform(x[::-1]))
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == pickle.dumps(np.random.get_state())  # noqa: NPY002


def test_a_second_fit_is_independent_of_the_first():
    x = np.random.default_rng(0).normal(size=(300, 4))
    new = InvariantEncoder(settings=SHORT_TRAINING, random_state=0).fit(x, x[:, 0], x[:, 1])
    assert np.array_equal(fit_encoder().fit(x, x[:, 0], x[:, 1]).transform(x), new.transform(x))
    with pytest.raises(InputError):
        new.fit(x, x[:, 0])
    with pytest.raises(sklearn.exceptions.NotFittedError):
        new.transform(x)
    with pytest.raises(sklearn.exceptions.NotFittedError):
        check_is_fitted(new)


def test_a_search_routes_the_attribute_through_a_pipeline():
    x, y, a = generate_table(600)
    encoder = InvariantEncoder(settings=SHORT_TRAINING, random_state=0)
    pipeline = make_pipeline(encoder, OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(
            pipeline, {"invariantencoder__lam": [50, 0]}, cv=2, error_score="raise"
        )
        search.fit(x, y, sensitive_features=a)
    assert search.best_params_ == {"invariantencoder__lam": 0} and search.best_score_ > 0.9


def test_rows_are_matched_by_position_and_keep_their_index():
    x, y, a = generate_table(2000)
    x.index = x.index[::-1]
    encoder = InvariantEncoder(settings=SHORT_TRAINING, random_state=0).set_output(
        transform="pandas"
    )
    z = encoder.fit_transform(x, y, sensitive_features=a.to_numpy())
    assert list(z) == ["invariantencoder0"] and z.index.equals(x.index)
    assert np.array_equal(z, fit_encoder().transform(x))


def test_the_attribute_must_be_aligned_with_a_dataframe_but_not_with_an_array():
    x, y, a = generate_table(200)
    encoder = InvariantEncoder("constant")
    assert encoder.fit_transform(x[["skill"]].to_numpy()[::-1], y[::-1], a[::-1]).shape == (200, 1)
    with pytest.raises(InputError, match="different orders"):
        encoder.fit(x, y.to_numpy(), a[::-1])


def test_groups_reach_the_training_split():
    x, y, a = generate_table(200)
    encoder = InvariantEncoder("constant")
    for groups in (False, np.arange(200) // 2):
        assert encoder.fit_transform(x, y, a, groups=groups).shape == (200, 1)
    with pytest.raises(InputError, match="groups"):
        encoder.fit_transform(x, y, a, groups=np.arange(50))


def test_ten_classes_and_crossed_attributes():
    x, y = load_digits(return_X_y=True)
    a = {"ink": x.sum(1) > 310, "left": x[:, 26] > 8}
    encoder = InvariantEncoder("plugin", lam=1, settings=FEW_TREES, random_state=0)
    z = encoder.fit(x[:1200], y[:1200], pd.DataFrame(a)[:1200]).transform(x[1200:])
    digit = pd.crosstab(encoder.transform(x[:1200])[:, 0], y[:1200]).idxmax(axis=1)
    assert (pd.Series(z[:, 0]).map(digit) == y[1200:]).mean() > 0.5


def test_a_module_instance_gets_one_input_for_each_column_and_is_not_changed():
    x = np.random.default_rng(0).normal(size=(5000, 3))
    module = nn.Linear(3, 1)
    before = module.weight.clone()
    encoder = InvariantEncoder(module, lam=1, settings={"train.steps": 400}, random_state=0)
    z = encoder.fit(x, x[:, 0], x[:, 1]).transform(x)
    assert abs(np.corrcoef(z[:, 0], x[:, 0])[0, 1]) > 0.9 and torch.equal(before, module.weight)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"lam": 1, "budget": 0.1}, "not both"),
        ({"lam": -1}, "lambda must"),
        ({"encoder": "plug"}, "one of .*plugin"),
        ({"encoder": "oracle"}, "only a synthetic"),
        ({"kind": "ranking"}, "kind must"),
        ({"target_kind": "ordinal"}, "target_kind must"),
        ({"conditional": "yes"}, "conditional must"),
        ({"settings": {"conditional": True}}, "argument conditional"),
        ({"settings": {"lambda": 1}}, "argument lam"),
        ({"settings": {"train.step": 1}}, "train.step is not a setting"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises(InputError, match=message):
        fit_encoder(**keywords)


def test_bad_labels_are_named():
    x, y, a = generate_table(100)
    for labels, message in [
        ((y, None), "sensitive_features"),
        ((y[:50], a[:50]), "X has 100 rows"),
        ((y, a.mask(a == "f")), "sex is missing"),
    ]:
        with pytest.raises(InputError, match=message):
            InvariantEncoder().fit(x, *labels)


@pytest.mark.parametrize("labels", [("score", "sex"), ("label", "age")])
def test_mixed_labels_need_no_type_and_leakage_falls_with_lambda(labels):
    generator = np.random.default_rng(0)
    skill, age = generator.normal(size=(2, 6000))
    x = pd.DataFrame({"skill": skill, "age": age})
    table = x.assign(score=skill + age, label=skill + age > 0, sex=age > 0)
    y, a = table[labels[0]], table[labels[1]]
    points = []
    for lam in 0, 20:
        encoder = InvariantEncoder(lam=lam, settings={"train.steps": 300}, random_state=0)
        z = encoder.fit(x[:3000], y[:3000], a[:3000]).transform(x[3000:])
        points.append(measure(z, y[3000:], a[3000:]).point)
    assert points[1].leakage < 0.1 * points[0].leakage and points[1].utility > 0.15


def test_conditional_invariance_keeps_the_leakage_that_y_explains():
    generator = np.random.default_rng(0)
    y = generator.integers(2, size=3000)
    a = y ^ (generator.random(3000) < 0.2)
    x = np.c_[y, a] + 0.1 * generator.normal(size=(3000, 2))
    utilities = []
    for conditional in False, True:
        encoder = InvariantEncoder(conditional=conditional, settings=SHORT_TRAINING, random_state=0)
        utilities.append(measure(encoder.fit_transform(x, y, a), y, a).point.utility)
    assert utilities[0] < 0.5 and utilities[1] > 0.95
    with pytest.raises(InputError, match="conditional"):
        InvariantEncoder(conditional=True, target_kind="continuous").fit(x, y, a)


def test_a_wide_embedding_keeps_its_target():
    rng = np.random.default_rng(0)
    y, a = rng.integers(2, size=(2, 3000))
    latent = rng.normal(size=(3000, 24)) + 5 * np.pad(np.c_[y, a], [(0, 0), (0, 22)])
    x = latent @ rng.normal(size=(24, 768))
    encoder = InvariantEncoder(settings={"train.steps": 600}, random_state=0)
    encoder.fit(x[:2000], y[:2000], sensitive_features=a[:2000])
    utility, leakage = measure(encoder.transform(x[2000:]), y[2000:], a[2000:]).point
    assert utility > 0.8 and leakage < 0.02
