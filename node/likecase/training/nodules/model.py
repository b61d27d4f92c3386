"""The nodule network: a small convolutional network that finds the nodule in a box and predicts its readers' words."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from likecase.nodules.network import SIZE
from likecase.nodules.traits import TRAITS

WINDOWS = ((-1000, 200), (-950, -450), (-200, 200), (100, 900))
"""Hounsfield ranges that show the lung, ground glass, soft tissue and calcium."""
VALUES = [len(values) for values in TRAITS.values()]


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    kernel = 2 + stride
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class Member(nn.Module):
    """One network of the ensemble."""

    low: Tensor
    high: Tensor
    radius: Tensor

    def __init__(self) -> None:
        super().__init__()
        low, high = torch.tensor(WINDOWS).float().T.reshape(2, 1, -1, 1, 1)
        steps = torch.linspace(-1, 1, SIZE)
        self.register_buffer("low", low.clone())
        self.register_buffer("high", high.clone())
        self.register_buffer("radius", torch.hypot(steps[:, None], steps[None])[None, None] - 0.7)
        self.trunk = nn.Sequential(
            _layer(len(WINDOWS) + 2, 16),
            _layer(16, 24, 2),
            _layer(24, 32),
            nn.MaxPool2d(2),
            _layer(32, 48),
            _layer(48, 48),
            nn.MaxPool2d(2),
            _layer(48, 96),
        )
        self.neck = nn.Sequential(nn.Linear(2 * 96 + 1, 96), nn.BatchNorm1d(96), nn.ReLU(), nn.Dropout(0.15))
        self.heads = nn.Linear(96, 4 + sum(VALUES))
        self.offset = nn.Linear(96 * (SIZE // 8) ** 2, 2)

    def forward(self, picture: Tensor, side: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For views in Hounsfield units and their sides in millimetres, gives four things.

        They are the logit of a nodule; its offset and the log of its side, both in sides of the view; its rating less
        3 and the logit of its being suspicious; and the logits of the traits' values.
        """
        scale = 2 * (side.log() - 3.2)
        windows = 2 * ((picture - self.low) / (self.high - self.low)).clamp(0, 1) - 0.7
        blank = torch.zeros_like(picture)
        inputs = torch.cat([windows, blank + self.radius, blank + scale[:, :, None, None]], 1)
        maps = self.trunk(inputs.contiguous(memory_format=torch.channels_last))
        pooled = torch.cat([maps[:, :, 1:-1, 1:-1].mean((2, 3)), maps.mean((2, 3)), scale], 1)
        nodule, size, suspicion, traits = self.heads(self.neck(pooled)).split([1, 1, 2, sum(VALUES)], 1)
        return nodule, torch.cat([0.03 * self.offset(maps.flatten(1)), 0.3 * size - 1], 1), suspicion, traits

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        nodule, *outputs = (output.float() for output in self(batch["picture"], batch["side"]))
        count = len(batch["box"])
        box, suspicion, traits = (output[:count] for output in outputs)
        rated, rating = ~batch["rating"].isnan(), batch["rating"].nan_to_num(3) - 3
        # The readers' mean is a matter of degree, so the class is a soft target.
        suspicious = functional.binary_cross_entropy_with_logits(
            suspicion[:, 1], (3.5 * rating).sigmoid(), reduction="none"
        )
        return (
            functional.binary_cross_entropy_with_logits(nodule[:, 0], (torch.arange(len(nodule)) < count).float())
            + ((box - batch["box"]).abs() * torch.tensor([4, 4, 2])).sum(1).mean()
            + (rated * (0.7 * (suspicion[:, 0] - rating) ** 2 + 1.5 * suspicious)).mean()
            + 0.6 * sum(map(functional.cross_entropy, traits.split(VALUES, 1), (batch[trait] for trait in TRAITS)))
        )


class Ensemble(nn.Module):
    """The network as it ships: its members' mean outputs, for inputs as `nodules.network.Network` takes them."""

    def __init__(self, members: Sequence[Member]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, picture: Tensor) -> Tensor:
        return torch.stack(
            [torch.cat(member(picture[:, :1], picture[:, 1:, 0, 0]), 1) for member in self.members]
        ).mean(0)
