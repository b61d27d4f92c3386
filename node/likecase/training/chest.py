"""Cuts the chest backbone out of the ImageNet weights. Nothing is trained: `python -m likecase.training.chest FILE`."""

import sys
from pathlib import Path

import torch
from torch import nn

from likecase.chest.field import HEIGHT, WIDTH
from likecase.training.export import export
from likecase.training.models import Trunk, imagenet_weights


def write_backbone(pretrained: Path, path: Path) -> None:
    """Writes the stem and the first two stages, whose maps are an eighth of the picture's size."""
    trunk = Trunk()
    trunk.start_from(pretrained)
    export(nn.Sequential(trunk.stem, trunk.stages[0], trunk.stages[1]), torch.zeros(1, 1, HEIGHT, WIDTH), {}, path)


if __name__ == "__main__":
    write_backbone(imagenet_weights(), Path(sys.argv[1]))
