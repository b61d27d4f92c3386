"""The mammography networks: each is three stages of ConvNeXt-Pico (Liu et al. 2022) under its own head."""

from collections import OrderedDict
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from likecase.mammo.networks import ENCODER_SIZE
from likecase.training.samples import MARGINS, SHAPES, TRAITS

WIDTHS = (64, 128, 256)
DEPTHS = (2, 2, 6)


def imagenet_weights() -> Path:
    """Downloads ConvNeXt-Pico's published weights, unless they are in the hub's cache."""
    return Path(hf_hub_download("timm/convnext_pico.d1_in1k", "model.safetensors"))


class ChannelNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Block(nn.Module):
    """A ConvNeXt block. Here and in the trunk, parts are named as in the published weights."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw, self.norm = nn.Conv2d(width, width, 7, padding=3, groups=width), ChannelNorm(width, 1e-6)
        self.mlp = nn.ModuleDict({"fc1": nn.Conv2d(width, 4 * width, 1), "fc2": nn.Conv2d(4 * width, width, 1)})
        self.gamma = nn.Parameter(torch.full((width,), 0.1))
        # On a CPU these filters' gradients take a third of the time, and the pretrained ones serve well.
        self.conv_dw.requires_grad_(False)

    def forward(self, x: Tensor) -> Tensor:
        change = self.mlp["fc2"](functional.gelu(self.mlp["fc1"](self.norm(self.conv_dw(x)))))
        return x + change * self.gamma.view(-1, 1, 1).to(x.dtype)


class Trunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(1, WIDTHS[0], 4, 4), ChannelNorm(WIDTHS[0], 1e-6))
        self.stages = nn.ModuleList()
        for before, width, depth in zip((0, *WIDTHS), WIDTHS, DEPTHS, strict=False):
            halve = [ChannelNorm(before, 1e-6), nn.Conv2d(before, width, 2, 2)] if before else []
            blocks = [Block(width) for _ in range(depth)]
            self.stages.append(
                nn.Sequential(OrderedDict(downsample=nn.Sequential(*halve), blocks=nn.Sequential(*blocks)))
            )

    def start_from(self, pretrained: Path) -> None:
        weights = load_file(pretrained)
        weights["stem.0.weight"] = weights["stem.0.weight"].sum(1, keepdim=True)  # colour to grey
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Feature maps at an eighth and a sixteenth of the picture's size."""
        fine = self.stages[1](self.stages[0](self.stem(picture)))
        return fine, self.stages[2](fine)


def _neck(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.neck = Trunk(), _neck(WIDTHS[2], 256)
        self.heads = nn.Sequential(nn.Dropout(0.2), nn.Linear(512, 2 + len(TRAITS)))
        self.box = nn.Sequential(nn.Conv2d(256, 8, 1), nn.Flatten(), nn.Linear(8 * (ENCODER_SIZE // 16) ** 2, 3))

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Pooled features; the logits of mass, non_breast and TRAITS; and the mass's place in the box."""
        maps = self.neck(self.trunk(picture)[1]).relu()
        features = torch.cat([maps[:, :, 2:-2, 2:-2].mean((2, 3)), maps.mean((2, 3))], 1)
        return features, self.heads(features), 0.2 * self.box(maps)

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        _, logits, box = (output.float() for output in self(batch["picture"]))
        mass, non_breast, shape, margin, malignant = logits.split([1, 1, len(SHAPES), len(MARGINS), 1], 1)
        true_shape, true_margin, true_malignant = batch["traits"].split([len(SHAPES), len(MARGINS), 1], 1)
        # Smoothed labels: some masses cannot be seen in their view, and some normals are unmarked masses.
        return (
            _binary(mass[:, 0], 0.02 + 0.96 * batch["mass"])
            + 0.5 * _binary(non_breast[:, 0], batch["non_breast"])
            + 0.15 * (_choice(shape, true_shape) + _choice(margin, true_margin) + _binary(malignant, true_malignant))
            + 2 * _distance(box, batch["box"])
        )


class Classifier(nn.Module):
    """Reads a close view of a region. Features are pooled over rings, which keeps core, margin and surround apart."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk()
        self.trunk.stem.requires_grad_(False)
        self.trunk.stages[0].requires_grad_(False)
        self.rings = [_rings(ENCODER_SIZE // stride) for stride in (8, 16)]
        width = 3 * (WIDTHS[1] + WIDTHS[2])
        self.norm, self.dropout = nn.BatchNorm1d(width).requires_grad_(False), nn.Dropout(0.3)
        self.heads = nn.Linear(width, 1 + len(TRAITS))
        nn.init.zeros_(self.heads.weight)

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Pooled features, and the logits of mass and TRAITS."""
        pooled = [maps.flatten(2) @ rings for maps, rings in zip(self.trunk(picture), self.rings, strict=True)]
        features = self.norm(torch.cat(pooled, 1).flatten(1))
        return features, self.heads(self.dropout(features))

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        mass, shape, margin, malignant = self(batch["picture"])[1].float().split([1, len(SHAPES), len(MARGINS), 1], 1)
        true_shape, true_margin, true_malignant = batch["traits"].split([len(SHAPES), len(MARGINS), 1], 1)
        return (
            _binary(mass[:, 0], 0.02 + 0.96 * batch["mass"])
            + 0.25 * (_choice(shape, true_shape) + _choice(margin, true_margin))
            + 0.5 * _binary(malignant, 0.05 + 0.9 * true_malignant)
        )


def _rings(side: int) -> Tensor:
    """The weights that average a square map's cells over three rings, as cells x rings."""
    steps = (torch.arange(side) - (side - 1) / 2) / side
    ring = torch.bucketize(torch.hypot(steps[:, None], steps).flatten(), torch.tensor([0.22, 0.4]))
    members = functional.one_hot(ring).float()
    return members / members.sum(0)


class Proposer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk()
        self.fine, self.coarse = _neck(WIDTHS[1], 64), _neck(WIDTHS[2], 64)
        self.mix = nn.Sequential(nn.ReLU(), nn.Conv2d(64, 64, 3, 1, 1, bias=False), nn.BatchNorm2d(64), nn.ReLU())
        self.maps = nn.Conv2d(64, 4, 1)
        self.maps.bias = nn.Parameter(torch.tensor([-3.0, 0, 0, 0]))  # most cells hold no mass

    def forward(self, picture: Tensor) -> Tensor:
        """For each cell, the logit of a mass, its offset in 16 pixels along x and y, and the log of its side / 32."""
        fine, coarse = self.trunk(picture)
        return self.maps(self.mix(self.fine(fine) + functional.interpolate(self.coarse(coarse), scale_factor=2)))

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        """A focal loss that forgives cells near a mass's centre (Zhou et al. 2019), with every crop's mass alike."""
        maps, heat = self(batch["picture"]).float(), batch["heat"]
        logit, core = maps[:, 0], (heat == 1).float()
        missed = -functional.logsigmoid(logit) * (1 - logit.sigmoid()) * core / core.sum((1, 2), True).clamp(min=1)
        false = -functional.logsigmoid(-logit) * logit.sigmoid() ** 2 * (1 - heat) ** 4
        return (missed.sum() + 0.5 * false.sum()) / len(heat) + _distance(maps[:, 1:], batch["box"])


def _known_mean(losses: Tensor, targets: Tensor) -> Tensor:
    known = ~targets.isnan()
    return (losses * known).sum() / known.sum().clamp(min=1)


def _binary(logits: Tensor, targets: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, targets.nan_to_num(), reduction="none")
    return _known_mean(losses, targets)


def _choice(logits: Tensor, shares: Tensor) -> Tensor:
    return _known_mean(functional.cross_entropy(logits, shares.nan_to_num(), reduction="none"), shares[:, 0])


def _distance(found: Tensor, targets: Tensor) -> Tensor:
    return _known_mean((found - targets.nan_to_num()).abs(), targets)
