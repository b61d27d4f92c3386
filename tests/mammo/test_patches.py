import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.cases import Box, Image
from likecase.demo.phantoms import mammogram
from likecase.dicom.pixels import read_image
from likecase.errors import UnusableError
from likecase.lettering.tissue import lettering_cover
from likecase.mammo.patches import SIZE, Mammogram, resized, view

PHANTOM = mammogram(1, mass=True)
MIDDLE = Box(150, 370, 60, 60)


def written(text_at, ink, scale, thickness, pixels=PHANTOM.image.pixels):
    marked = cv2.putText(pixels.copy(), "DOE^JANE 1961", text_at, 0, scale, ink, thickness, cv2.LINE_AA)
    return Mammogram(Image(marked, PHANTOM.image.spacing))


@pytest.mark.parametrize("spacing", [(0.05, 0.05), (0.16, 0.3), (0.3, 0.07)])
def test_a_disc_is_round_central_and_a_third_of_its_patch_at_any_spacing(spacing):
    y, x = np.ogrid[0 : 90 : spacing[1], 0 : 70 : spacing[0]]
    inside = np.hypot(x + spacing[0] / 2 - 30, y + spacing[1] / 2 - 50) < 8
    image = Image(np.where(inside, 140, 120).astype(np.uint8), spacing)
    patch = Mammogram(image).patch(Box(22 / spacing[0], 42 / spacing[1], 16 / spacing[0], 16 / spacing[1]))
    rows, columns = np.nonzero(patch.pixels > 130)
    assert [rows.mean(), columns.mean()] == pytest.approx([(SIZE - 1) / 2] * 2, abs=0.5)
    assert [np.ptp(rows), np.ptp(columns)] == pytest.approx([SIZE / 3 - 1] * 2, abs=2)
    assert (view(patch, 1, 50) > 130).mean() == pytest.approx(math.pi / 4, abs=0.03)


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        (Box(600, 0, 9, 9), "outside"),
        (Box(-9, 0, 9, 9), "outside"),
        (Box(5, 5, 0, 9), "no size"),
        (Box(5, 5, -4, -4), "no size"),
        (Box(math.nan, 5, 9, 9), "not a number"),
        (Box(5, 5, math.inf, 9), "not a number"),
        (Box(0, 0, 1e7, 1e7), "larger"),
    ],
)
def test_an_impossible_box_is_refused_with_its_cause(box, cause):
    with pytest.raises(UnusableError, match=cause):
        Mammogram(PHANTOM.image).patch(box)


@given(
    shape=st.tuples(*[st.sampled_from([1, 2, 7, 64, 301])] * 2),
    spacing=st.none() | st.tuples(*[st.sampled_from([1e-9, 0.02, 0.07, 0.3, 1.0, 50.0])] * 2),
    corner=st.tuples(*[st.floats(0, 0.999)] * 2),
    size=st.tuples(*[st.floats(1e-6, 2)] * 2),
    centred=st.booleans(),
)
def test_any_box_that_touches_any_image_gives_a_patch(shape, spacing, corner, size, centred):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    extent = np.array(shape[::-1])
    start = (np.array(corner) - centred * np.array(size) / 2) * extent
    patch = Mammogram(Image(pixels, spacing)).patch(Box(*start, *(size * extent)))
    assert patch.pixels.shape == (SIZE, SIZE)
    assert 0 <= patch.tissue <= 1


@pytest.mark.parametrize("background", [0, 35])
def test_a_film_label_beside_the_breast_is_blanked(background):
    film = np.maximum(PHANTOM.image.pixels, background)
    patch = written((420, 50), 230, 0.8, 2, film).patch(Box(490, 25, 36, 36))
    assert patch.pixels.max() == patch.tissue == 0


@pytest.mark.parametrize(
    ("ink", "scale", "thickness"), [(255, 0.35, 1), (255, 0.7, 2), (255, 1.6, 5), (0, 0.7, 2), (200, 0.7, 2)]
)
@pytest.mark.parametrize(("text_at", "box"), [((110, 380), MIDDLE), ((200, 120), Box(260, 110, 60, 60))])
def test_text_over_the_breast_or_across_its_skin_leaves_no_strokes(ink, scale, thickness, text_at, box):
    def sharpest(mammogram):
        pixels = mammogram.patch(box).pixels.astype(np.float32)
        tissue = cv2.erode(Mammogram(PHANTOM.image).patch(box).pixels, np.ones((15, 15))) > 0
        return np.abs(pixels - cv2.medianBlur(pixels.astype(np.uint8), 15))[tissue].max()

    assert sharpest(written(text_at, ink, scale, thickness)) < sharpest(Mammogram(PHANTOM.image)) + 15


def test_calcifications_and_noise_are_not_taken_for_text():
    pixels = PHANTOM.image.pixels.copy()
    for spot in ((160, 380), (200, 400), (170, 430)):
        cv2.circle(pixels, spot, 1, 255, cv2.FILLED)
    assert (Mammogram(Image(pixels, PHANTOM.image.spacing)).patch(MIDDLE).pixels > 240).sum() > 9
    noisy = (PHANTOM.image.pixels + np.random.default_rng(0).normal(0, 15, pixels.shape)).clip(0, 255)
    assert Mammogram(Image(noisy.astype(np.uint8))).patch(MIDDLE).tissue == 1


def test_a_crop_of_dark_fat_around_a_bright_mass_is_all_breast():
    box = PHANTOM.mass
    crop = PHANTOM.image.pixels[int(box.y) - 30 :, int(box.x) - 30 :][:140, :140]
    stretched = cv2.normalize(crop, None, 20, 255, cv2.NORM_MINMAX)
    assert Mammogram(Image(stretched)).patch(Box(47, 47, 46, 46)).pixels[8:-8, 8:-8].min() > 0


def test_a_real_digital_mammogram_keeps_its_tissue_also_at_twice_the_contrast(data):
    image = read_image(data / "dicom/mg/ge-presentation-jpeg-lossless.dcm")
    pixels = cv2.convertScaleAbs(resized(image.pixels, 1197, 1531), alpha=2)
    assert (lettering_cover(pixels, 0.19)[300:1100, 650:1150] > 0).mean() < 0.01
