"""Local texture of the lungs, as the first stages of a frozen ImageNet network see it."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from likecase.chest.field import LungField, Map
from likecase.chest.lungs import resized
from likecase.inference import load_network

WEIGHTS = Path(__file__).with_name("backbone.onnx")
EMBEDDING_SIZE = 256
MAX_SLICES = 8

Mapper = Callable[..., Iterable[Any]]
"""The built-in `map`, or that of a pool of threads."""


def embedding(fields: Sequence[LungField], mapper: Mapper = map) -> Map:
    """The mean and standard deviation of each feature map over the lungs, on slices spread through the exam."""
    bands = np.array_split(np.arange(len(fields)), min(MAX_SLICES, len(fields)))
    cells, weights = zip(*mapper(_cells, [fields[band[len(band) // 2]] for band in bands]), strict=True)
    values, shares = np.hstack(cells), np.hstack(weights)
    shares /= shares.sum()
    mean = values @ shares
    return np.concatenate([mean, np.sqrt((values - mean[:, None]) ** 2 @ shares)]).astype(np.float32)


def _cells(field: LungField) -> tuple[Map, Map]:
    """The features of each cell of one slice, and how much of each cell is lung."""
    picture = (field.density.clip(0, 1) - 0.45) / 0.25
    ((maps,),) = load_network(WEIGHTS).run(None, {"picture": picture[None, None].astype(np.float32)})
    lung = resized(field.whole.astype(np.float32), maps.shape[2], maps.shape[1])
    return maps.reshape(len(maps), -1), lung.ravel() + 1e-6
