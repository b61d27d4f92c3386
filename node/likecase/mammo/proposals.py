"""Finds mass-like regions unasked: one network scans the breast, and the other two rescore its best candidates."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from likecase.cases import Box
from likecase.mammo import encoder, networks
from likecase.mammo.breast import Grey
from likecase.mammo.networks import PROPOSER_MM, PROPOSER_STRIDE, Floats
from likecase.mammo.patches import Mammogram

SCORE_THRESHOLD = 0.45
"""The score from which a region is worth showing: on held-out patients, about one false mark in two images."""
RESCORED_CANDIDATES = 6
LEAST_RESCORED, USUAL_MASS_LOGIT = -1.25, -2.4
"""Rescoring hardly ever lifts a candidate with a lower logit than the first to the threshold. It gets the second."""
ENCODER_WEIGHT = 0.35
_MARGIN = 16


@dataclass(frozen=True)
class Proposal:
    box: Box
    score: float
    """From 0 to 1. It ranks regions, and is no probability."""


def propose(mammogram: Mammogram, count: int = 5) -> list[Proposal]:
    """The `count` most mass-like regions however weak, best first. An image without a breast has none."""
    pixels, (left, top) = mammogram.whole_breast(PROPOSER_MM)
    proposals = []
    for candidate, scanned in candidates(scan(pixels), pixels, max(count, RESCORED_CANDIDATES)):
        box = mammogram.in_pixels(Box(left + candidate.x, top + candidate.y, candidate.width, candidate.height))
        logit = scanned + (_rescored(mammogram, box) if scanned > LEAST_RESCORED else ENCODER_WEIGHT * USUAL_MASS_LOGIT)
        proposals.append(Proposal(box, (1 + math.tanh(logit / 2)) / 2))
    return sorted(proposals, key=lambda proposal: -proposal.score)[:count]


def _rescored(mammogram: Mammogram, box: Box) -> float:
    """What a closer look adds to a candidate's logit."""
    found = encoder.predict(mammogram.patch(box), views=1)
    return ENCODER_WEIGHT * found.mass - max(found.non_breast - encoder.NON_BREAST_LOGIT, 0)


def scan(pixels: Grey) -> Floats:
    """The proposer's maps of a breast."""
    return np.asarray(networks.session("proposer").run(None, {"picture": padded(pixels)})[0][0], np.float32)


def padded(pixels: Grey) -> Floats:
    """The proposer's input, with a margin and sides that its stride divides."""
    margins = [(_MARGIN, _MARGIN + -side % (2 * PROPOSER_STRIDE)) for side in pixels.shape]
    return np.pad(networks.flattened(pixels), margins)[None, None]


def candidates(maps: Floats, pixels: Grey, count: int) -> list[tuple[Box, float]]:
    """The strongest separate candidates on tissue: each one's box in millimetres, and its logit."""
    logits = cv2.GaussianBlur(maps[0], (3, 3), 0.5)
    peaks = logits >= cv2.dilate(logits, np.ones((3, 3), np.uint8))
    found: list[tuple[Box, float]] = []
    # Cells beside a peak come last, and serve only where a small breast has too few peaks.
    for cell in np.lexsort((-logits.ravel(), ~peaks.ravel())).tolist():
        row, column = divmod(cell, logits.shape[1])
        across, down, size = maps[1:, row, column].tolist()
        x = (column + 0.5) * PROPOSER_STRIDE + 16 * across - _MARGIN
        y = (row + 0.5) * PROPOSER_STRIDE + 16 * down - _MARGIN
        if not (0 <= x < pixels.shape[1] - 1 and 0 <= y < pixels.shape[0] - 1 and pixels[int(y), int(x)]):
            continue
        side = min(32 * math.exp(size), max(pixels.shape))
        box = Box(*(PROPOSER_MM * length for length in (x - side / 2, y - side / 2, side, side)))
        if not any(other.holds(box.centre) or box.holds(other.centre) for other, _ in found):
            found.append((box, float(logits[row, column])))
            if len(found) == count:
                break
    return found
