"""Local texture of the lungs, as the first stages of a frozen ImageNet network see it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from likecase.chest.field import LungField, Map
from likecase.chest.lungs import resized
from likecase.inference import load_network

WEIGHTS = Path(__file__).with_name("backbone.onnx")
EMBEDDING_SIZE = 256
MAX_SLICES = 8


def embedding(fields: Sequence[LungField]) -> Map:
    """The mean and standard deviation of each feature map over the lungs, on slices spread through the exam."""
    cells, weights = [], []
    for band in np.array_split(np.arange(len(fields)), min(MAX_SLICES, len(fields))):
        field = fields[band[len(band) // 2]]
        picture = (field.density.clip(0, 1) - 0.45) / 0.25
        ((maps,),) = load_network(WEIGHTS).run(None, {"picture": picture[None, None].astype(np.float32)})
        cells.append(maps.reshape(len(maps), -1))
        weights.append(resized(field.whole.astype(np.float32), maps.shape[2], maps.shape[1]).ravel() + 1e-6)
    values, shares = np.hstack(cells), np.hstack(weights)
    shares /= shares.sum()
    mean = values @ shares
    return np.concatenate([mean, np.sqrt((values - mean[:, None]) ** 2 @ shares)]).astype(np.float32)
