"""Tells whether a picture bears lettering, with a small network that `likecase.training.lettering` trains."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.inference import load_network

Grey = NDArray[np.uint8]

WEIGHTS = Path(__file__).with_name("detector.onnx")
THRESHOLD = 3.5
_LEAST_SIDE = 64


def network_input(picture: Grey) -> NDArray[np.float32]:
    """Three planes: the grey levels, their fine detail, and that detail relative to the texture around it."""
    grey = picture.astype(np.float32)
    detail = grey - cv2.blur(grey, (11, 11))
    size = np.abs(detail)
    return np.stack([grey / 128 - 1, detail / np.sqrt(size + 2) / 4, detail / (cv2.blur(size, (31, 31)) + 2) / 2])


def bears_lettering(picture: Grey) -> bool:
    """Whether a picture may hold letters or digits: turned, mirrored, crisp or soft, light or dark."""
    return lettering_logit(picture) > THRESHOLD


def lettering_logit(picture: Grey) -> float:
    """The network's greatest logit, over the picture and over reductions in which large letters fit its view."""
    network, logits = load_network(WEIGHTS), []
    while True:
        logits.append(float(network.run(None, {"picture": network_input(picture)[None]})[0].max()))
        if min(picture.shape) < 2 * _LEAST_SIDE:
            return max(logits)
        picture = np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
