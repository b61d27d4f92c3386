"""Tells whether a picture bears lettering, with a small network that `likecase.training.lettering` trains."""

import math
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.inference import load_network

Grey = NDArray[np.uint8]

WEIGHTS = Path(__file__).with_name("detector.onnx")
THRESHOLD = 0.8
"""It withheld 2% of the clean pictures of the patients on which it was chosen."""
_UNSURE = (-2.0, 4.0)
_LEAST_SIDE = 64


def network_input(picture: Grey) -> NDArray[np.float32]:
    """Three planes: the grey levels, their fine detail, and that detail relative to the texture around it."""
    grey = picture.astype(np.float32)
    detail = grey - cv2.blur(grey, (11, 11))
    size = np.abs(detail)
    return np.stack([grey / 128 - 1, detail / np.sqrt(size + 2) / 4, detail / (cv2.blur(size, (31, 31)) + 2) / 2])


def bears_lettering(*pictures: Grey) -> bool:
    """Whether pictures of one case may hold letters or digits: turned, mirrored, crisp or soft, light or dark.

    Text that is on only one of several must be clearer, since each further picture is one more chance of a false alarm.
    """
    logits = [lettering_logit(picture) for picture in pictures]
    return max(logits) > THRESHOLD + math.log(len(logits)) or median(logits) > THRESHOLD


def lettering_logit(picture: Grey) -> float:
    """The evidence of lettering. Where a first look is unsure, it is averaged with looks at other proportions."""
    first = _greatest_logit(picture)
    if not _UNSURE[0] <= first <= _UNSURE[1] or min(picture.shape) < 2:
        return first
    # Letters are stretched where an image's pixels were not square.
    squeezed = max(_greatest_logit(_scaled(picture, 1, 0.5)), _greatest_logit(_scaled(picture, 0.5, 1)))
    return (first + squeezed + _greatest_logit(_scaled(picture, 0.7, 0.7).T.copy())) / 3


def _scaled(picture: Grey, across: float, down: float) -> Grey:
    return np.asarray(cv2.resize(picture, None, fx=across, fy=down, interpolation=cv2.INTER_AREA), np.uint8)


def _greatest_logit(picture: Grey) -> float:
    """The network's greatest logit, over the picture and over reductions in which large letters fit its view."""
    network, logits = load_network(WEIGHTS), []
    while True:
        logits.append(float(network.run(None, {"picture": network_input(picture)[None]})[0].max()))
        if min(picture.shape) < 2 * _LEAST_SIDE:
            return max(logits)
        picture = _scaled(picture, 0.5, 0.5)
