"""The learned descriptors of a patch, from two networks: the encoder sees it wide, and the classifier close."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from likecase.mammo import networks
from likecase.mammo.networks import CLASSIFIER_CONTEXT, ENCODER_CONTEXT, ENCODER_SIZE, Floats
from likecase.mammo.patches import Patch, view

ENCODER_VIEWS = (ENCODER_CONTEXT, 0.8 * ENCODER_CONTEXT)
"""The sides of the encoder's views, in sides of the box. The second is closer, since boxes are often drawn loose."""
MIN_TISSUE = 0.3
NON_BREAST_LOGIT = -2.0
"""99% of breast tissue stays under -5, which leaves room for other scanners."""
NON_BREAST_IMAGE_LOGIT = -4.0
"""Whole mammograms stay well under this. An image above it adds the excess to the doubt about its regions."""
MASS_WEIGHT = 0.3
"""The share of two vectors' product that comes from how mass-like they are. The rest is their embedding."""
MALIGNANCY_WEIGHT = 0.7
"""The share of two lesion vectors' product that comes from how malignant they look."""
LOGIT_RANGE = 4.0
"""Logits well beyond this count as equally sure."""


@dataclass(frozen=True, eq=False)
class Encoding:
    vector: Floats
    """A unit vector that ranks all regions."""
    doubt: str
    """Why the region is not fit for a vote, in words for a radiologist, or empty."""
    lesion_vector: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    """A unit vector that ranks masses, chiefly by how malignant they look. It means nothing for other tissue."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """The networks' outputs over all views. The three numbers are logits."""

    embedding: Floats
    lesion_embedding: Floats
    mass: float
    malignant: float
    non_breast: float


def encode(patches: Sequence[Patch]) -> list[Encoding]:
    encodings = []
    for patch in patches:
        found = predict(patch)
        vector = _joined(found.mass, found.embedding, MASS_WEIGHT)
        lesion_vector = _joined(found.malignant, found.lesion_embedding, MALIGNANCY_WEIGHT)
        encodings.append(Encoding(vector, _doubt(patch, found.non_breast), lesion_vector))
    return encodings


def predict(patch: Patch, views: int = 2) -> Prediction:
    """Runs the encoder on one or two views of a patch and the classifier on one, and averages what both give."""
    embedding, (mass, non_breast, malignant) = _run("encoder", pictures(patch, ENCODER_VIEWS[:views]))
    close = pictures(patch, [CLASSIFIER_CONTEXT])[..., ::-1].copy()  # Mirrored, to err otherwise than the encoder.
    lesion_embedding, (close_mass, close_malignant) = _run("classifier", close)
    return Prediction(
        embedding,
        lesion_embedding,
        mass=float(mass.mean() + close_mass.mean()) / 2,
        malignant=float(malignant.mean() + close_malignant.mean()) / 2,
        non_breast=float(non_breast.max()) + max(patch.image_non_breast_logit - NON_BREAST_IMAGE_LOGIT, 0),
    )


def pictures(patch: Patch, contexts: Sequence[float]) -> Floats:
    """A network's inputs for a patch. The second view is mirrored, so that the two err differently."""
    views = [networks.standardised(view(patch, context, ENCODER_SIZE)) for context in contexts]
    return np.stack(views[:1] + [picture[::-1, ::-1].T for picture in views[1:]])[:, None]


def _run(network: str, views: Floats) -> tuple[Floats, Floats]:
    """A network's mean embedding, and its logits with a column for each view."""
    embeddings, logits = networks.session(network).run(None, {"picture": views})
    return embeddings.mean(0), logits.T


def _joined(logit: float, embedding: Floats, weight: float) -> Floats:
    """A unit vector of a logit and an embedding. The logit becomes an angle, so that a product falls as two differ."""
    angle = math.pi / 2 * math.tanh(logit / LOGIT_RANGE)
    arc = math.sqrt(weight) * np.array([math.cos(angle), math.sin(angle)])
    return np.concatenate([arc, math.sqrt(1 - weight) * embedding / np.linalg.norm(embedding)]).astype(np.float32)


def _doubt(patch: Patch, non_breast: float) -> str:
    if patch.tissue < MIN_TISSUE:
        return "the region lies mostly on background or lettering, not on the breast"
    if non_breast > NON_BREAST_LOGIT or view(patch, 1, 32).std() < 0.3:
        return "the region does not look like breast tissue on a mammogram"
    return ""
