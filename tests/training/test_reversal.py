import torch

from invrep.theory import table_point
from invrep.training.best_response import LeastSquaresHead, PosteriorHead
from invrep.training.layers import reverse_gradient


def test_the_value_passes_and_each_runs_gradient_is_scaled_by_its_minus_lambda():
    z = torch.randn(3, 2, 5, generator=torch.Generator().manual_seed(0), requires_grad=True)
    lam = torch.tensor([0.0, 1.0, 5.0])
    (passed,) = reverse_gradient((z,), lam)
    passed.pow(3).sum().backward()
    assert torch.equal(passed, z)
    assert torch.allclose(z.grad, -lam[:, None, None] * 3 * z.square())


def test_the_minimax_gradient_is_that_of_utility_less_lambda_times_leakage():
    masses = torch.rand(1, 2, 3, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    masses = (masses / masses.sum()).requires_grad_()
    reversed_ = reverse_gradient((masses,), masses.new_tensor([5.0]))
    predictor, adversary = (PosteriorHead(axis, conditional=False) for axis in (1, 2))
    (predictor((masses,), None) + adversary(reversed_, None)).backward()

    def value(shift):
        moved = masses.detach()[0].clone()
        moved[1, 2, :2] += torch.tensor([shift, -shift], dtype=torch.float64)
        utility, leakage = table_point(moved.permute(2, 0, 1).numpy())
        return utility - 5 * leakage

    slope = (value(1e-6) - value(-1e-6)) / 2e-6
    assert abs(slope) > 0.1
    assert abs(masses.grad[0, 1, 2, 1] - masses.grad[0, 1, 2, 0] - slope) < 1e-6


def test_least_squares_finds_the_explained_variance():
    own, with_labels = torch.tensor([[[[4.0]]]]), torch.tensor([[[[1.2, -0.6]]]])
    head = LeastSquaresHead(label_index=1)
    loss = head((own, with_labels, torch.ones(1, 1)), None)
    assert torch.allclose(head.estimate_information(), torch.tensor(0.09))
    assert torch.allclose(loss, torch.tensor(0.91))
