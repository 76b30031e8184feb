"""The heads of the two-stage scheme, whose best response has a closed form.

A discrete Z is given as p(y, a, z) [run, Y, A, symbol], where a continuous label's axis has size 1.
With a continuous label, a second tensor holds that probability times the label's mean.
"""

import math

import torch
from torch import Tensor

from invrep.training.heads import Head, Representation
from invrep.variables import DataSchema

TARGET_AXIS, ATTRIBUTE_AXIS, SYMBOL_AXIS = 1, 2, 3
MIN_MASS = 1e-30


class TableHead(Head):
    """The best response to a discrete Z: a table with one prediction for each symbol.

    Args:
        label_axis: The axis of the predicted label.
        conditional: Whether there is one prediction for each class of the other label too.
    """

    def __init__(self, label_axis: int, conditional: bool) -> None:
        super().__init__()
        self.label_axis, self.conditional = label_axis, conditional
        self.last = list[Tensor]()  # updated in place, since assigning a module's attribute is slow

    def marginalize(self, joint: Tensor) -> Tensor:
        """Sum `joint` [run, Y, A, symbol] over the other label, unless it is conditioned on."""
        other_axis = TARGET_AXIS + ATTRIBUTE_AXIS - self.label_axis
        return joint if self.conditional else joint.sum(other_axis, keepdim=True)


class PosteriorHead(TableHead):
    """The cross-entropy of p(label | symbol), in bits."""

    def forward(self, z: Representation, label: Tensor, y: Tensor | None = None) -> Tensor:
        masses = self.marginalize(z[0].detach()).clamp_min(MIN_MASS)
        surprisal = masses.sum(self.label_axis, keepdim=True).div(masses).log2_()
        self.last[:] = masses, surprisal
        return (z[0] * surprisal).sum((1, 2, 3))

    def estimate_information(self) -> Tensor:
        masses, surprisal = self.last
        totals = masses.sum(SYMBOL_AXIS, keepdim=True)
        prior = totals / totals.sum(self.label_axis, keepdim=True)
        return -(masses * surprisal.add(prior.log(), alpha=1 / math.log(2))).sum((1, 2, 3))


class MeanHead(TableHead):
    """The squared error of E[label | symbol], less the label's mean square."""

    def forward(self, z: Representation, label: Tensor, y: Tensor | None = None) -> Tensor:
        masses, sums = map(self.marginalize, z)
        self.last[:] = masses.detach().clamp_min(MIN_MASS), sums.detach()
        means = self.last[1] / self.last[0]
        return (means * (means * masses).sub(sums, alpha=2)).sum((1, 2, 3))

    def estimate_information(self) -> Tensor:
        masses, sums = self.last
        prior = sums.sum(SYMBOL_AXIS, keepdim=True) / masses.sum(SYMBOL_AXIS, keepdim=True)
        return ((sums - masses * prior).square() / masses).sum((1, 2, 3))


def build_table_heads(schema: DataSchema) -> tuple[TableHead, TableHead]:
    """Return the predictor and the adversary of a discrete Z."""
    heads: dict[str, type[TableHead]] = {"discrete": PosteriorHead, "continuous": MeanHead}
    return (
        heads[schema.target.kind](TARGET_AXIS, conditional=False),
        heads[schema.attribute.kind](ATTRIBUTE_AXIS, schema.conditional),
    )


class LeastSquaresHead(Head):
    """The squared error of the best linear response, for each component of a mixture.

    Z is given as its covariances with itself [run, component, column, column] and with the
    standardized labels [run, component, column, 2], and the components' weights.

    Args:
        label_index: 0 for Y, and 1 for A.
    """

    def __init__(self, label_index: int) -> None:
        super().__init__()
        self.label_index = label_index

    def forward(self, z: Representation, label: Tensor, y: Tensor | None = None) -> Tensor:
        covariance, cross_covariance, weights = z
        target = cross_covariance[..., self.label_index, None]
        with torch.no_grad():
            ridge = 1e-6 * torch.eye(covariance.shape[-1], device=covariance.device)
            slopes = torch.linalg.solve_ex(covariance + ridge, target).result
        explained = ((slopes * (2 * target - covariance @ slopes)).sum((2, 3)) * weights).sum(1)
        self.explained = explained.detach()
        return 1 - explained

    def estimate_information(self) -> Tensor:
        return self.explained
