"""The learned descriptor: a unit vector for each patch, and a doubt where the patch is not breast tissue."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likecase.mammo import networks
from likecase.mammo.networks import ENCODER_CONTEXT, ENCODER_SIZE, Floats
from likecase.mammo.patches import Patch, view
from likecase.mammo.version import CLOSE_UP, MASS_RANGE, MASS_WEIGHT

MIN_TISSUE = 0.3
NON_BREAST_LOGIT = -2.0
"""Held-out breasts stay under -4, which leaves room for other scanners."""
NON_BREAST_IMAGE_LOGIT = -4.0
"""Whole mammograms stay well under this. An image above it adds the excess to the doubt about its regions."""


@dataclass(frozen=True, eq=False)
class Encoding:
    vector: Floats
    doubt: str
    """Why the region is not fit for a vote, in words for a radiologist, or empty."""


def encode(patches: Sequence[Patch]) -> list[Encoding]:
    encodings = []
    for patch in patches:
        embedding, mass, non_breast = predict(patch)
        encodings.append(Encoding(_vector(embedding, mass), _doubt(patch, non_breast)))
    return encodings


def predict(patch: Patch, turns: int = 4) -> tuple[Floats, float, float]:
    """A patch's embedding, and the logits of its being a mass and being no breast tissue, averaged over turns."""
    embedding, logits = networks.session("encoder").run(None, {"picture": pictures(patch, turns)})
    mass, non_breast = logits.mean(0).tolist()
    return embedding.mean(0), mass, non_breast + max(patch.image_non_breast_logit - NON_BREAST_IMAGE_LOGIT, 0)


def pictures(patch: Patch, turns: int) -> Floats:
    """The network's inputs for a patch: up to four turned views, wide and close by turns."""
    wide, close = (networks.standardised(view(patch, zoom * ENCODER_CONTEXT, ENCODER_SIZE)) for zoom in (1, CLOSE_UP))
    return np.stack([wide, close[::-1, ::-1].T, wide.T[:, ::-1], close[::-1]][:turns])[:, None]


def _vector(embedding: Floats, mass: float) -> Floats:
    """Joins the embedding and the mass logit. The logit becomes an angle, so that a product falls as two differ."""
    angle = math.pi / 2 * math.tanh(mass / MASS_RANGE)
    arc = math.sqrt(MASS_WEIGHT) * np.array([math.cos(angle), math.sin(angle)])
    return np.concatenate([arc, math.sqrt(1 - MASS_WEIGHT) * embedding / np.linalg.norm(embedding)]).astype(np.float32)


def _doubt(patch: Patch, non_breast: float) -> str:
    if patch.tissue < MIN_TISSUE:
        return "the region lies mostly on background or lettering, not on the breast"
    if non_breast > NON_BREAST_LOGIT or view(patch, 1, 32).std() < 0.3:
        return "the region does not embedding like breast tissue on a mammogram"
    return ""
