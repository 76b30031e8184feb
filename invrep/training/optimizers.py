"""Adam for a stack. Each run has its own learning rate, which `torch.optim` cannot give."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

MIN_PROBABILITY = 1e-13  # in a channel

RateSchedule = Callable[[float], float]  # progress in [0, 1) → a multiple of the learning rate


def build_decay(
    start: float, end: float, power: float = 1, scale: float = 1, warmup: float = 0
) -> RateSchedule:
    """Return a schedule that is `scale` until `start`, and falls to 0 at `end`.

    Args:
        start: The progress at which the decay starts.
        end: The progress at which it ends.
        power: The exponent of the remaining fraction of that interval.
        scale: The peak.
        warmup: If positive, the rate also rises quadratically from 0 until this progress.
    """

    def compute_rate(progress: float) -> float:
        rate = scale * min(max((end - progress) / (end - start), 0), 1) ** power
        return rate * (progress / warmup) ** 2 if progress < warmup else rate

    return compute_rate


class StackedAdam(nn.Module):
    """Adam with β₂ = 0.99. The parameters share one buffer, so a step is a few operations.

    Args:
        parameters: Tensors [run, ...]. Each becomes a view of `flat`.
        lr: Each run's learning rate, [run].
        rate: The schedule that multiplies `lr`.
        momentum: β₁.
        weight_decay: Each run's decoupled weight decay, [run].
        trainable: A tensor [run] that the caller sets to 0 to freeze a run, and otherwise to 1.

    Attributes:
        flat: The parameters, [run, parameter].
    """

    flat: Tensor
    mean: Tensor
    square: Tensor

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: Tensor,
        rate: RateSchedule,
        momentum: float = 0.9,
        weight_decay: Tensor | None = None,
        trainable: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.members, self.rate, self.momentum = list(parameters), rate, momentum
        self.lr, self.trainable = lr[:, None], None if trainable is None else trainable[:, None]
        has_decay = weight_decay is not None and weight_decay.any()
        self.weight_decay = (
            weight_decay[:, None] if weight_decay is not None and has_decay else None
        )
        self.epsilon = lr.new_tensor(1e-24)  # keeps a gradient of exactly 0 from being divided by 0
        self.register_buffer("flat", _concatenate_runs(member.detach() for member in self.members))
        self.register_buffer("mean", torch.zeros_like(self.flat))
        self.register_buffer("square", torch.zeros_like(self.flat))
        self.state = self.flat, self.mean, self.square  # looking up a buffer is slow
        parts = self.flat.split([member.numel() // len(lr) for member in self.members], 1)
        self.values = [part.view(m.shape) for part, m in zip(parts, self.members, strict=True)]
        for member, value in zip(self.members, self.values, strict=True):
            member.data = value

    def step(self, step: int, progress: float) -> None:
        """Apply and clear the gradients of the last backward pass, if it left any.

        Args:
            step: The number of this optimizer's earlier steps.
            progress: The argument of the schedule.
        """
        if all(member.grad is None for member in self.members):
            return
        gradient, (flat, mean, square) = self._collect_gradient(), self.state
        for member in self.members:
            member.grad = None
        direction = mean.lerp_(gradient, 1 - self.momentum) if self.momentum else gradient
        square.lerp_(torch.addcmul(self.epsilon, gradient, gradient), 0.01)
        correction = (1 - 0.99 ** (step + 1)) ** 0.5 / (1 - self.momentum ** (step + 1))
        lr = self.lr if self.trainable is None else self.lr * self.trainable
        rate = self.rate(progress)
        if self.weight_decay is not None:
            flat.mul_(torch.exp(lr * self.weight_decay * -rate))
        self._apply_update(flat, square.rsqrt().mul_(direction), lr, -rate * correction)

    def _collect_gradient(self) -> Tensor:
        return _concatenate_runs(
            torch.zeros_like(m) if m.grad is None else m.grad for m in self.members
        )

    def _apply_update(self, flat: Tensor, direction: Tensor, lr: Tensor, size: float) -> None:
        flat.addcmul_(direction, lr, value=size)


class MirrorAdam(StackedAdam):
    """Adam by multiplicative steps on one channel [run, state, symbol].

    A softmax would scale each entry's gradient by its probability, so an unused symbol would
    recover slowly. Here rare symbols change as fast as common ones.
    """

    def _collect_gradient(self) -> Tensor:
        channel, gradient = self.values[0], self.members[0].grad
        assert gradient is not None
        return gradient.sub_((gradient * channel).sum(2, keepdim=True)).flatten(1)

    def _apply_update(self, flat: Tensor, direction: Tensor, lr: Tensor, size: float) -> None:
        flat.mul_(torch.addcmul(self.epsilon, direction, lr, value=size).exp_())
        channel = self.values[0]
        channel.div_(channel.sum(2, keepdim=True)).clamp_min_(MIN_PROBABILITY)


def _concatenate_runs(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([t.flatten(1) if t.ndim > 1 else t[:, None] for t in tensors], 1)
