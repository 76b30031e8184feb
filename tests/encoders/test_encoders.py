import numpy as np
import pytest
import torch

from invrep import serialization
from invrep.encoders import MLP, Argmax, DiscreteEncoder
from invrep.encoders._networks import ACTIVATIONS
from invrep.errors import InputError

CHANNEL = np.array([[0.2, 0.8, 0.0], [0.0, 0.3, 0.7]])


@pytest.fixture
def encoder():
    sign = MLP([torch.tensor([[-1.0], [1.0]])], [torch.zeros(2, 1)])
    return DiscreteEncoder.from_channel(1, Argmax(sign), CHANNEL)


def test_a_hidden_mixture_follows_its_channel_also_on_equal_rows(encoder):
    for state, x in enumerate([-1.0, 1.0]):
        z = encoder.encode(np.full((20_000, 1), x), seed=0)
        assert np.bincount(z[:, 0], minlength=3) / len(z) == pytest.approx(
            CHANNEL[state], abs=0.015
        )


def test_rows_get_the_same_representation_alone_or_together(encoder):
    x = np.random.default_rng(0).normal(size=(200, 1))
    together = encoder.encode(x, seed=3)
    assert np.array_equal(together, np.vstack([encoder.encode(row[None], seed=3) for row in x]))
    assert not np.array_equal(together, encoder.encode(x, seed=4))


@pytest.mark.parametrize(("x", "cause"), [(np.zeros((3, 2)), "shape"), ([[np.nan]], "NaN")])
def test_rows_that_cannot_be_encoded_are_refused(encoder, x, cause):
    with pytest.raises(InputError, match=cause):
        encoder.encode(x)


def test_serialization_preserves_an_encoder_and_a_truncated_file_is_named(encoder, tmp_path):
    path, x = tmp_path / "encoder", np.linspace(-1, 1, 50)[:, None]
    path.write_bytes(serialization.serialize(encoder))
    assert np.array_equal(serialization.load_serialized(path).encode(x, 1), encoder.encode(x, 1))
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(InputError, match="encoder is damaged"):
        serialization.load_serialized(path)


def test_the_fast_sine_has_the_right_gradient():
    h = torch.linspace(-9, 9, 25, dtype=torch.float64, requires_grad=True)
    assert torch.allclose(ACTIVATIONS["sin"](h), h.sin())
    assert torch.autograd.gradcheck(ACTIVATIONS["sin"], h)
