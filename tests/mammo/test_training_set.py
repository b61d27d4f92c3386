from dataclasses import replace

import numpy as np

from likecase.demo.phantoms import mammogram
from likecase.kinds.mammography.labelled import by_image, held_out, read_labelled
from likecase.mammo.encoder import encode
from likecase.mammo.patches import Mammogram
from likecase.mammo.training_set import seen_in_training


def seen(patches):
    return seen_in_training(np.array([encoding.vector for encoding in encode(patches)])).tolist()


def test_a_phantom_was_not_seen():
    phantom = mammogram(0, mass=True)
    assert seen([Mammogram(phantom.image).patch(phantom.mass)]) == [False]


def test_training_masses_are_recognised_at_another_contrast_and_held_out_ones_are_not(data):
    masses = [row for row in read_labelled(data / "mammo/library.csv") if row.label == "mass"]
    for unseen in (False, True):
        patches = []
        for opened, regions in by_image([row for row in masses if held_out(row.patient, 0.1) == unseen][:48:6]):
            darker = replace(opened.image, pixels=(255 * (opened.image.pixels / 255) ** 1.2).astype(np.uint8))
            patches += [Mammogram(darker).patch(region.box) for region in regions]
        assert seen(patches) == [not unseen] * 8
