"""A measurement depends on the information in Z, not on how the rows and symbols are stored."""

import io

import numpy as np
import pandas as pd
import pytest

import invrep
from invrep.measurement import check_row_alignment, encode_labels

KINDS = ["classification", "regression"]
VECTORS = np.random.default_rng(0).standard_normal((128, 8))
RELABELLINGS = {
    "vectors": lambda symbols: VECTORS[symbols],
    "floats": lambda symbols: symbols / 10,
    "text": lambda symbols: [f"symbol {symbol}" for symbol in symbols],
    "vectors as text": lambda symbols: [str(row) for row in VECTORS[symbols].tolist()],
    "zero-padded text": lambda symbols: ["0" * symbol + "1" for symbol in symbols],
}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("row_count", [800, 20_000])
@pytest.mark.parametrize("name", RELABELLINGS)
def test_relabelling_symbols_changes_nothing(rng, name, row_count, kind):
    symbols = rng.integers(128, size=row_count)
    y, a = symbols % 2, symbols // 2 % 2
    expected = invrep.measure(symbols, y, a, kind=kind)
    actual = invrep.measure(RELABELLINGS[name](symbols), y, a, kind=kind)
    assert actual.point.kind == "counted"
    assert actual.point.leakage == pytest.approx(actual.region.corner.leakage, rel=0.01)
    assert tuple(actual.point) == pytest.approx(tuple(expected.point))
    assert actual.point.leakage_interval == pytest.approx(expected.point.leakage_interval)
    assert actual.note == expected.note


def test_a_district_that_determines_a_continuous_attribute_leaks_its_variance(rng):
    districts = rng.integers(100, size=5_000)
    y, a = rng.standard_normal((2, 100))[:, districts]
    assert invrep.measure(districts, y, a).point.leakage == pytest.approx(a.var())


def test_ambiguous_copies_give_the_higher_leakage_until_groups_are_given(rng):
    groups = np.repeat(np.arange(200), 25)
    z, (y, a) = rng.standard_normal(200)[groups], rng.integers(2, size=(2, 200))[:, groups]
    ambiguous = invrep.measure(z, y, a)
    assert ambiguous.point.leakage > 0.95
    assert "groups" in ambiguous.to_dict()["note"]
    assert ambiguous.note in repr(ambiguous)

    copies = invrep.measure(z, y, a, groups=[f"record {group}" for group in groups])
    assert copies.point.leakage_interval[0] == 0
    assert copies.point.leakage < 0.05
    independent = invrep.measure(z, y, a, groups=np.arange(len(z)))
    assert independent.point == ambiguous.point
    assert copies.note is independent.note is None


def test_unambiguous_symbols_have_no_note(rng):
    z, y, a = rng.integers([[200], [10], [3]], size=(3, 20_000))
    assert invrep.measure(z, y, a).note is None
    assert invrep.measure(3 * y + a, y, a).note is None


@pytest.mark.parametrize("kind", KINDS)
def test_grouped_copies_give_the_interval_of_the_records(rng, kind):
    z, y = rng.integers([[6], [2]], size=(2, 500))
    a, groups = z + rng.integers(4, size=500) > 3, rng.permutation(2_000) // 4
    expected = invrep.measure(z, y, a, kind=kind).point
    actual = invrep.measure(z[groups], y[groups], a[groups], kind=kind, groups=groups).point
    assert actual.leakage == pytest.approx(expected.leakage)
    assert actual.value_interval(5) == pytest.approx(expected.value_interval(5))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (np.arange(99), "each of the 100 rows"),
        (np.arange(100) % 2, "groups has 2 distinct values"),
        ([None, *range(99)], "groups is missing"),
    ],
)
def test_invalid_groups_are_refused(groups, message):
    y = np.arange(100) % 2
    with pytest.raises(invrep.InputError, match=message):
        invrep.measure(y, y, y, groups=groups)


@pytest.mark.parametrize("name", ["z", "y", "a", "groups"])
def test_a_permuted_index_is_refused(name):
    label = pd.Series(np.arange(100) % 2)
    inputs = {"z": label, "y": label, "a": label, "groups": pd.Series(range(100))}
    inputs[name] = inputs[name].sample(frac=1, random_state=0)
    with pytest.raises(invrep.InputError, match=rf"\b{name}\b.* different orders"):
        invrep.measure(**inputs)


@pytest.mark.parametrize("container", [list, lambda columns: dict(enumerate(columns))])
def test_crossed_columns_with_conflicting_indexes_are_refused(container):
    label = pd.Series(np.arange(100) % 2)
    with pytest.raises(invrep.InputError, match="different orders"):
        encode_labels(label.to_numpy(), container([label, label[::-1]]))


def test_a_default_index_matches_a_subset_by_position_but_a_shifted_index_does_not():
    column = pd.Series(np.arange(200) % 2)
    subset = column.sample(100, random_state=0)
    assert invrep.measure(pd.Series(subset.to_numpy()), subset, subset).point.leakage > 0.9
    with pytest.raises(invrep.InputError, match="X and y"):
        check_row_alignment(X=column[1:101].to_frame(), y=column[2:102])


@pytest.mark.parametrize("serialize", [list, np.asarray, tuple])
def test_an_embedding_saved_as_text_is_parsed(rng, serialize):
    y, a = rng.integers(2, size=(2, 300))
    z = np.column_stack([y, a]) + rng.random((300, 2)) / 10
    text = pd.DataFrame({"embedding": [serialize(row) for row in z.tolist()]}).to_csv(index=False)
    assert min(invrep.measure(pd.read_csv(io.StringIO(text)), y, a).point) > 0.9


@pytest.mark.parametrize("template", ["[{0} ... {0}]", "tensor([{0}], grad_fn=<AddBackward0>)"])
def test_text_that_is_an_unreadable_list_is_refused(rng, template):
    z = pd.Series([template.format(x) for x in rng.random(100)], name="embedding")
    with pytest.raises(invrep.InputError, match="embedding holds lists as text"):
        invrep.measure(z, np.arange(100) % 2, np.arange(100) % 2)


@pytest.mark.parametrize("container", [list, pd.Series, pd.MultiIndex.from_tuples, pd.Index])
def test_tuples_of_attributes_are_crossed(container):
    pairs = [("f", 0), ("f", 1), ("m", 0), ("m", 1)] * 50
    result = invrep.measure(np.arange(200) % 4, np.arange(200) % 2, container(pairs))
    assert result.attribute.classes == ("f × 0", "f × 1", "m × 0", "m × 1")
    assert result.point.leakage == pytest.approx(2)


LABELS = {
    "binary text": np.resize(["f", "m"], 1_000),
    "three classes": np.resize(["a", "b", "c"], 1_000),
    "crossed": {"first": np.arange(1_000) % 2, "second": np.arange(1_000) % 3},
    "grades": np.arange(1_000) % 21,
    "ages": 18 + np.arange(1_000) % 50,
    "continuous": np.linspace(0, 1, 1_000),
}


@pytest.mark.parametrize("name", LABELS)
def test_a_message_proposes_only_kinds_that_are_accepted(name):
    errors, kinds = {}, ["discrete", "continuous"]
    for kind in [None, *kinds]:
        try:
            encode_labels(LABELS[name], LABELS["binary text"], target_kind=kind)
        except invrep.InputError as error:
            errors[kind] = str(error)
    proposals = " ".join(message.partition("set target_kind to")[2] for message in errors.values())
    proposed = {kind for kind in kinds if kind in proposals}
    assert proposed == ({kind for kind in kinds if kind not in errors} if errors else set())


@pytest.mark.parametrize(
    "values",
    [np.arange(1_000) % 21, np.repeat(np.arange(40), 5 + np.arange(40))],
    ids=["grades", "smooth histogram"],
)
def test_the_kind_of_consecutive_integers_is_requested(values):
    with pytest.raises(invrep.InputError, match="set target_kind to discrete or continuous"):
        encode_labels(values, np.arange(len(values)) % 2)
