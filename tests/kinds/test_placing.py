import numpy as np

from likecase.cases import Box
from likecase.demo import objects
from tests.support import dicom
from tests.support.node import ask, cases, list_text, mammogram, study, teach


def cropped_segmentation(image, box):
    """A mask of 200 x 320 pixels that lies 50 to the left of the box and 100 above it."""
    mask = np.zeros((320, 200))
    mask[100 : 100 + box.height, 50 : 50 + box.width] = 1
    spacing = image.ImagerPixelSpacing[::-1]
    return dicom.moved_segmentation(image, mask, ((box.x - 50) * spacing[0], (box.y - 100) * spacing[1], 0), spacing)


def test_a_cropped_segmentation_teaches_its_place_on_an_image_that_comes_later(home):
    _, image = mammogram(study("P"))
    teach(home, cropped_segmentation(image, Box(210, 360, 60, 70)))
    teach(home, image)
    assert [(case.label, case.box) for case in cases(home)] == [("mass", Box(210, 360, 60, 70))]


def test_a_cropped_segmentation_is_answered_as_the_same_box_is(taught):
    phantom, image = mammogram(study("Q"), 99)
    by_box = list_text(ask(taught, image, objects.drawing(image, [phantom.mass])))
    assert list_text(ask(taught, cropped_segmentation(image, phantom.mass))) == by_box
