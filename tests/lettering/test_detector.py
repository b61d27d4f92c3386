import cv2
import numpy as np
import pytest

from likecase.chest.lungs import resized, windowed
from likecase.demo import phantoms
from likecase.lettering.detector import bears_lettering
from likecase.mammo.patches import Mammogram
from tests.support.lettering import written

PHANTOM = phantoms.mammogram(3, mass=True)
PICTURES = {
    "mass": Mammogram(PHANTOM.image).patch(PHANTOM.mass).pixels,
    "lung": resized(windowed(phantoms.chest(1, "ground glass")[0].voxels[14]), 256, 256),
}


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize(
    ("ink", "blur", "mirrored"), [(255, 0, False), (255, 1.2, True), (0, 0, True), (0, 1.2, False)]
)
def test_a_name_is_found_however_it_is_written(picture, degrees, ink, blur, mirrored):
    assert bears_lettering(written(PICTURES[picture], (90, 128), degrees, ink=ink, blur=blur, mirrored=mirrored))


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("ink", [0, 255])
def test_a_crisp_name_is_found_at_a_slant(picture, ink):
    assert bears_lettering(written(PICTURES[picture], (90, 128), 35, ink=ink))


def test_letters_that_fill_the_picture_are_found():
    assert bears_lettering(written(PICTURES["mass"], (128, 128), height=60))


def test_a_name_on_one_of_many_slices_is_found():
    assert bears_lettering(*[PICTURES["lung"]] * 7, written(PICTURES["lung"], (90, 128), 90))


def test_tissue_calcifications_and_a_wire_are_no_letters():
    marked = cv2.line(PICTURES["mass"].copy(), (0, 40), (140, 130), 255, 2)
    for spot in np.random.default_rng(0).integers(90, 170, (8, 2)).tolist():
        cv2.circle(marked, spot, 1, 240, cv2.FILLED)
    assert not any(map(bears_lettering, [*PICTURES.values(), marked]))


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (71, 71)])
def test_a_blank_picture_of_any_size_has_none(shape):
    assert not bears_lettering(np.full(shape, 90, np.uint8))
