"""Describes the nodule in a drawing: its size, and a unit vector whose products say how alike two nodules are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Box
from likecase.nodules.network import Network, Prediction, predict, shipped
from likecase.nodules.patches import Floats, Patch, in_lung_window, longer_side, square, trimmed, view
from likecase.nodules.sizing import diameter_mm
from likecase.nodules.traits import TRAITS

LARGEST_BOX_MM = 80
LEAST_PRESENCE = 1.5
"""About one nodule in a hundred of unseen patients falls below this logit."""
NOT_FOUND = "no nodule was found in the drawing"
AERATED_HU, LEAST_AERATED = -400, 0.03
"""A nodule has aerated lung beside it, in at least this share of the square around it."""
RATING_WEIGHT, SIZE_WEIGHT, TRAIT_WEIGHT = 0.52, 0.3, 0.06
"""The shares of two vectors' product. Each of the three traits has the last."""
USUAL_SHARES = {"attenuation": (0.81, 0.10, 0.09), "margins": (0.75, 0.05, 0.08, 0.12), "calcification": (0.88, 0.12)}
"""How common each value was in training. Dividing by it lets a rare value win where it is the best fit."""
MARGIN_VIEW_SIZE, MARGIN_VIEW_CONTEXT = 64, 2.0


@dataclass(frozen=True, eq=False)
class Description:
    vector: Floats
    size_mm: float
    margin_view: NDArray[np.uint8]
    """The nodule and its margin in the lung window, centred and at a fixed size, for local descriptors."""
    doubt: str
    """Why the drawing seems to hold no nodule, in words for a radiologist, or empty."""
    found: Box
    """Where the nodule lies in the trimmed patch."""


def describe(drawn: Patch, network: Network = shipped) -> Description:
    """Finds the nodule in the drawn box and describes it there, so that a loose box gives what a tight one does."""
    patch = trimmed(drawn)
    first = predict(patch, patch.box, network, turns=2)
    second = predict(patch, first.box, network)
    found = second.box
    around = _around(patch, found)
    doubt = ""
    if longer_side(patch.box) > LARGEST_BOX_MM:
        doubt = f"the drawing is over {LARGEST_BOX_MM} mm across, far larger than a nodule"
    elif (around < AERATED_HU).mean() < LEAST_AERATED:
        doubt = "the drawing lies outside the aerated lung"
    elif first.presence < LEAST_PRESENCE:
        doubt = NOT_FOUND
    return Description(_vector(second), diameter_mm(patch, found), in_lung_window(around), doubt, found)


def margin_view(drawn: Patch, found: Box) -> NDArray[np.uint8]:
    """A description's `margin_view`, from its `found` and without the network."""
    return in_lung_window(_around(trimmed(drawn), found))


def _around(patch: Patch, found: Box) -> Floats:
    return view(patch, square(found.centre, MARGIN_VIEW_CONTEXT * found.width), MARGIN_VIEW_SIZE)


def with_stated_traits(vector: Floats, stated: Mapping[str, str]) -> Floats:
    """A case's vector with the traits that its readers stated in place of the predicted ones."""
    changed, end = vector.copy(), len(vector)
    for trait, values in reversed(TRAITS.items()):
        if stated.get(trait) in values:
            changed[end - len(values) : end] = math.sqrt(TRAIT_WEIGHT) * (np.array(values) == stated[trait])
        end -= len(values)
    return changed


def _vector(prediction: Prediction) -> Floats:
    parts = [
        math.sqrt(RATING_WEIGHT) * _arc((prediction.rating - 3) / 2),
        math.sqrt(SIZE_WEIGHT) * _arc(math.log(prediction.box.width / 14) / 1.5),
    ]
    start = 0
    for trait, values in TRAITS.items():
        logits = prediction.traits[start : start + len(values)] - np.log(USUAL_SHARES[trait])
        shares = np.exp(logits - logits.max())
        parts.append(math.sqrt(TRAIT_WEIGHT) * shares / np.linalg.norm(shares))
        start += len(values)
    return np.concatenate(parts).astype(np.float32)


def _arc(value: float) -> NDArray[np.float64]:
    """A value from -1 to 1 as a point on a half circle, so that a product falls as two values differ."""
    angle = math.pi / 2 * min(max(value, -1), 1)
    return np.array([math.cos(angle), math.sin(angle)])
