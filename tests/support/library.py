"""Cheap cases for tests of the library and the vote."""

from functools import cache

import cv2
import numpy as np

from likecase.cases import Box, Patient, Region
from likecase.demo import phantoms
from likecase.kinds.mammography.features import pack_patch
from likecase.mammo import encoder
from likecase.mammo.patches import Mammogram, Patch
from likecase.search.prepared import PreparedCase


def texture(seed):
    """A patch of smooth noise, which gives SIFT something to see."""
    noise = np.random.default_rng(seed).random((24, 24), np.float32)
    pixels = np.clip(cv2.resize(noise, (256, 256), interpolation=cv2.INTER_CUBIC) * 255, 0, 255)
    return Patch(pixels.astype(np.uint8), _like().facts)


@cache
def _like():
    phantom = phantoms.mammogram(0, mass=True)
    return Mammogram(phantom.image).patch(phantom.mass)


@cache
def vector_length():
    return len(encoder.encode([_like()])[0].vector)


def unit(vector):
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def region(case_id, seed, label="normal", patient=None, vector=None, lesion_vector=None, **facts):
    """A draft with made-up vectors, which spares the encoder."""
    if vector is None:
        vector = unit(np.random.default_rng(seed).normal(size=vector_length()))
    if lesion_vector is None:
        lesion_vector = unit(vector[1:])
    case = Region(id=case_id, patient=patient or Patient(f"P-{case_id}"), label=label, box=Box(0, 0, 9, 9), **facts)
    return PreparedCase(
        case, f"source {seed}", pack_patch(texture(seed)), {"vector": vector, "lesion_vector": lesion_vector}
    )
