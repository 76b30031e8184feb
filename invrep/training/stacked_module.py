"""Ordinary modules, written for one run, evaluated as a stack."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class StackedModule(nn.Module):
    """One module for each run. Every argument and the result have a leading run axis.

    Several runs go through `torch.vmap`, which refuses randomness and data-dependent control flow.
    The stack then raises, and its runs are trained one at a time, without `vmap`.
    """

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        super().__init__()
        self.originals = list(modules)
        parameters, buffers = torch.func.stack_module_state(self.originals)
        self.names = [*parameters, *buffers]
        for index, tensor in enumerate(parameters.values()):
            self.register_parameter(str(index), nn.Parameter(tensor, tensor.requires_grad))
        for index, tensor in enumerate(buffers.values(), len(parameters)):
            self.register_buffer(str(index), tensor)

    def forward(self, *arguments: Tensor) -> Tensor:
        if len(self.originals) == 1:
            single = (argument[0] for argument in arguments)
            return self._call_module(self._get_state(0), *single)[None]
        return torch.vmap(self._call_module)(self._get_state(slice(None)), *arguments)

    def export_module(self, run: int) -> nn.Module:
        """Return one run's module, with its trained parameters and buffers."""
        module = self.originals[run]
        tensors = dict(module.named_parameters()) | dict(module.named_buffers())
        for name, tensor in self._get_state(run).items():
            tensors[name].data.copy_(tensor)
        return module

    def _get_state(self, runs: int | slice) -> dict[str, Tensor]:
        return {name: getattr(self, str(index))[runs] for index, name in enumerate(self.names)}

    def _call_module(self, state: dict[str, Tensor], *arguments: Tensor) -> Tensor:
        return torch.func.functional_call(self.originals[0], state, arguments)
