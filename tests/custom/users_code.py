"""Encoders, penalties and callbacks as users write them."""

from pathlib import Path

import torch
from hydra.experimental.callback import Callback
from torch import nn


class Net(nn.Module):
    def __init__(self, dim, width=16):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(dim, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, 2)
        )

    def forward(self, x):
        return self.layers(x)


class Noisy(Net):
    def forward(self, x):
        z = super().forward(x)
        return z + 0.1 * torch.randn_like(z)


class Failing(Net):
    def forward(self, x):
        if len(x) > 2:
            raise ValueError("this encoder is broken")
        return super().forward(x)


def covariance(z, y, a):
    return (z * (a - a.float().mean())[:, None]).mean(0).square().sum()


class ValueWriter(Callback):
    def on_job_end(self, config, job_return, **kwargs):
        Path(config.hydra.runtime.output_dir, "value.txt").write_text(str(job_return.return_value))


class SmallCnn(nn.Module):
    """It needs exactly the 64 pixels of an 8×8 image."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(72, 1))

    def forward(self, x):
        return self.layers(x.reshape(len(x), 1, 8, 8))
