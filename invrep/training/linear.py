"""The two-stage model of regression: a network gives two features, and a linear map mixes them.

By Theorem C.3, the best Z is a combination of E[Y|X] and E[A|X], so two features are enough.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from invrep.encoders import MLP, Activation, FittedEncoder, VectorEncoder
from invrep.training.batches import Batch, BatchLoader
from invrep.training.best_response import LeastSquaresHead
from invrep.training.heads import Representation
from invrep.training.layers import StackedMLP, draw_normal
from invrep.training.model import Selector, create_weight_generators
from invrep.training.optimizers import StackedAdam, build_decay
from invrep.training.two_stage import TwoStageModel

MIN_REFERENCE_SIZE, MAX_REFERENCE_VALUES = 2**16, 2**24  # samples, and values of X
INITIAL_NOISE = 0.3  # a standard deviation


class LinearModel(TwoStageModel[MLP]):
    """Z = readout·features(X), of variance 1. The statistics are Cov(features, Y, A).

    Args:
        loader: The stack's samples.
        hidden: The widths of the hidden layers. With none, the readout is applied to X itself.
        activation: The network's nonlinearity.
        selector: The encoder's selector, or None.
        column_count: The width of Z.
        noise: The standard deviation of Z's Gaussian noise, or None to learn it for each column.
    """

    weight_decay_scale = 100.0

    def __init__(
        self,
        loader: BatchLoader,
        *,
        hidden: Sequence[int],
        activation: Activation,
        selector: Selector | None,
        column_count: int,
        noise: float | None,
    ) -> None:
        self.selector, self.is_noiseless = selector, noise == 0
        run_count, selector = len(loader.jobs), selector or Selector()
        generators = create_weight_generators(loader)
        sizes = [loader.schema.feature_count, *hidden, 2]
        network = StackedMLP(sizes, activation, generators) if hidden else None
        self.feature_count = 2 if hidden else loader.schema.feature_count
        super().__init__(loader, network, (self.feature_count + 2, self.feature_count + 2))
        shape = len(selector.weights), column_count, self.feature_count
        self.readout = nn.Parameter(draw_normal(generators, *shape) / self.feature_count**0.5)
        log_weights = torch.tensor(selector.weights).log().repeat(run_count, 1)
        self.log_weights = nn.Parameter(log_weights, requires_grad=selector.free)
        deviation = INITIAL_NOISE if noise is None else noise
        deviations = torch.full((run_count, 1, column_count), deviation)
        self.noise = nn.Parameter(deviations, requires_grad=noise is None)
        self.predictor, self.adversary = (
            LeastSquaresHead(label_index=0),
            LeastSquaresHead(label_index=1),
        )

    def get_reference_size(self, run: int) -> int:
        size = int(MIN_REFERENCE_SIZE * 2 * self.loader.jobs[run].tradeoff.sample_size_factor)
        return max(
            min(size, MAX_REFERENCE_VALUES // max(self.loader.schema.feature_count, 8)),
            MIN_REFERENCE_SIZE,
        )

    def build_optimizers(self, lr: Tensor) -> list[StackedAdam]:
        parameters = [p for p in (self.readout, self.log_weights, self.noise) if p.requires_grad]
        return [
            *super().build_optimizers(lr),
            StackedAdam(parameters, lr, build_decay(0.5, 1, power=3, scale=2)),
        ]

    def compute_batch_statistics(self, outputs: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        labels = torch.stack([batch.y, batch.a], 1)
        columns = torch.cat([outputs, labels], 1)
        columns = columns - columns.mean(2, keepdim=True)
        return columns @ columns.mT / columns.shape[2], (outputs - labels).square().mean(2).sum(1)

    def compute_reference_statistics(self, run: int) -> tuple[Tensor, MLP]:
        affine = self.loader.whitening[run]
        features = MLP([affine[:, :-1]], [affine[:, -1:]])
        if self.network is not None:
            features = self.network.export_network(run, affine)
        sums = affine.new_zeros(self.feature_count + 3, self.feature_count + 3, dtype=torch.float64)
        for x, y, a in self.loader.iterate_reference_blocks(run, self.get_reference_size(run)):
            labels = torch.stack(self.loader.standardize_labels(run, y, a))
            block = torch.cat([features(x).T, labels, torch.ones_like(y)[None]])
            sums += block @ block.T
        sums = sums / sums[-1, -1]
        return sums[:-1, :-1] - sums[-1, :-1].outer(sums[-1, :-1]), features

    def project_statistics(self, statistics: Tensor) -> Representation:
        readout, weights = self._normalize_readout(statistics), self.log_weights.softmax(1)
        features, labels = (readout @ statistics[:, None, : self.feature_count]).split(
            [self.feature_count, 2], 3
        )
        covariances = [features @ readout.mT + self.noise.square().diag_embed(), labels]
        if self.selector and not self.selector.reveal and weights.shape[1] > 1:  # one head for all
            covariances = [(c * weights[..., None, None]).sum(1, keepdim=True) for c in covariances]
        return *covariances, weights

    def export_encoder(self, run: int, lam: float, leakage_target: float | None) -> FittedEncoder:
        features, selector = self.get_reference(run), self.selector or Selector()
        learned = self.log_weights[run].double().softmax(0).cpu()
        return VectorEncoder(
            dim=self.loader.schema.feature_count,
            weights=learned if selector.free else learned.new_tensor(selector.weights),
            reveal=selector.reveal,
            map=features.append_linear(
                self._normalize_readout(self.statistics)[run].flatten(0, 1)
            ).to("cpu"),
            noise=None if self.is_noiseless else self.noise[run].abs().flatten().cpu(),
        )

    def _normalize_readout(self, statistics: Tensor) -> Tensor:
        """Return the readout, scaled to give Z variance 1, so that no small scale can hide A."""
        covariance = statistics[:, None, : self.feature_count, : self.feature_count]
        variance = (self.readout @ covariance * self.readout).sum(3, keepdim=True)
        return self.readout * (variance + 1e-12).rsqrt()
