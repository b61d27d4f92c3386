"""Runs the nodule network on a box: whether it holds a nodule, where that lies, and what readers would say of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likecase.cases import Box
from likecase.inference import load_network
from likecase.nodules.patches import Floats, Patch, longer_side, square, view
from likecase.nodules.version import WEIGHTS

SIZE = 32
CONTEXT, MARGIN_MM = 1.35, 8.0
LOGIT_A_GRADE = 2.0
"""Puts the logit of "suspicious" on the scale of the rating, so that the two outputs can be averaged."""

Network = Callable[[Floats], Floats]
"""Gives a row of outputs for each input, whose two channels are a view in Hounsfield units and its side in mm."""


@dataclass(frozen=True, eq=False)
class Prediction:
    presence: float
    """The logit of the box's holding a nodule."""
    box: Box
    """The square that readers' outlines of the nodule would fill."""
    rating: float
    """The readers' mean suspicion, from 1 to 5."""
    traits: Floats
    """The logits of every trait's values, in the order of TRAITS."""


def shipped(inputs: Floats) -> Floats:
    return np.asarray(load_network(WEIGHTS).run(None, {"picture": inputs})[0])


def field_around(box: Box) -> Box:
    """The square that the network sees for a box."""
    return square(box.centre, CONTEXT * longer_side(box) + MARGIN_MM)


def predict(patch: Patch, box: Box, network: Network = shipped, turns: int = 4) -> Prediction:
    """The network's outputs for a box in millimetres, averaged over two or four turns of its view."""
    field = field_around(box)
    upright = view(patch, field, SIZE)
    views = np.stack([upright, upright[::-1, ::-1], upright.T[::-1], upright.T[:, ::-1]][:turns])
    outputs = network(np.stack([views, np.full_like(views, field.width)], axis=1))
    # The second view is the first turned half round, so its offset points the other way.
    x, y = field.centre + field.width * (outputs[0, 1:3] - outputs[1, 1:3]).astype(float) / 2
    presence, _, _, log_side, rating, suspicious = outputs.mean(0)[:6].tolist()
    found = square((x, y), field.width * math.exp(log_side))
    return Prediction(presence, found, 3 + (rating + suspicious / LOGIT_A_GRADE) / 2, outputs.mean(0)[6:])
