"""What the networks are fed, in training and in use, and how their shipped weights are run."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.inference import load_network

Floats = NDArray[np.float32]

WEIGHTS = Path(__file__).parent
ENCODER_SIZE = 112
ENCODER_CONTEXT = 2.5
"""The side of the encoder's picture, in longer sides of the box."""
CLASSIFIER_CONTEXT = 1.7
"""The same for the classifier, which looks more closely at the margin."""
PROPOSER_MM = 0.55
PROPOSER_STRIDE = 8
_BLANK = 2
"""Grey levels up to this are blanked background, after JPEG."""


def session(name: str) -> Any:
    """The shipped network of that name, loaded once."""
    return load_network(WEIGHTS / f"{name}.onnx")


def standardised(picture: NDArray[Any]) -> Floats:
    """The encoder's input: grey levels relative to the tissue in the middle, whatever the scanner's window."""
    grey = picture.astype(np.float32)
    bell = cv2.getGaussianKernel(len(grey), len(grey) / 4, cv2.CV_32F)
    weight = bell * bell.T * (grey > _BLANK) + 1e-12
    weight /= weight.sum()
    grey -= (weight * grey).sum()
    return _squashed(grey / (np.sqrt((weight * grey * grey).sum()) + 0.5))


def flattened(picture: NDArray[Any]) -> Floats:
    """The proposer's input: grey levels relative to the tissue within a few centimetres."""
    grey = picture.astype(np.float32)
    tissue = (grey > _BLANK).astype(np.float32)
    grey -= _local_mean(grey, tissue, 14 / PROPOSER_MM)
    return _squashed(grey / (np.sqrt(_local_mean(grey * grey, tissue, 22 / PROPOSER_MM)) + 0.5)) * tissue


def _local_mean(values: Floats, tissue: Floats, sigma: float) -> Floats:
    height, width = values.shape
    coarse = cv2.resize(
        cv2.merge([values * tissue, tissue]), (-(-width // 8), -(-height // 8)), interpolation=cv2.INTER_AREA
    )
    blurred = cv2.GaussianBlur(coarse, (0, 0), sigma / 8, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(cv2.resize(blurred[..., 0] / (blurred[..., 1] + 1e-6), (width, height)), np.float32)


def _squashed(scores: NDArray[Any]) -> Floats:
    """Limits z-scores softly to 3, so that clips, calcifications and the film's edge do not dominate."""
    return np.asarray(3 * np.tanh(scores / 3), np.float32)
