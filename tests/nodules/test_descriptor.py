import numpy as np
import pytest

from likecase.cases import Box
from likecase.dicom.reading.slices import read_ct_slice
from likecase.errors import UnusableError
from likecase.nodules.descriptor import describe, with_stated_traits
from likecase.nodules.patches import cut, picture, square


def lung_with_disc(diameter_mm, spacing=(0.7, 0.7), hounsfield=30):
    """Noisy lung 140 mm wide, with a disc in its middle."""
    xs, ys = ((np.arange(round(140 / mm)) + 0.5) * mm - 70 for mm in spacing)
    inside = np.clip(diameter_mm / 2 - np.hypot(xs, ys[:, None]) + 0.5, 0, 1) * (diameter_mm > 0)
    noise = np.random.default_rng(0).normal(0, 20, inside.shape)
    return (-850 + (hounsfield + 850) * inside + noise).astype(np.int16)


def described(diameter_mm, box_mm, spacing=(0.7, 0.7), off_mm=0, **more):
    box = square((70 + off_mm, 70 - off_mm), box_mm)
    in_pixels = Box(box.x / spacing[0], box.y / spacing[1], box.width / spacing[0], box.height / spacing[1])
    return describe(cut(lung_with_disc(diameter_mm, spacing, **more), spacing, in_pixels))


@pytest.mark.parametrize("diameter", [5, 9, 16, 28, 42])
@pytest.mark.parametrize("spacing", [(0.5, 0.5), (0.95, 0.95), (0.6, 0.9)])
def test_a_nodule_is_sized_in_millimetres_whatever_its_box_and_pixels(diameter, spacing):
    tight = described(diameter, diameter + 1, spacing)
    loose = described(diameter, 1.7 * diameter, spacing, off_mm=0.15 * diameter)
    assert (tight.doubt, loose.doubt) == ("", "")
    assert [tight.size_mm, loose.size_mm] == pytest.approx([diameter, diameter], rel=0.08, abs=0.7)
    assert tight.vector @ loose.vector > 0.97


def test_a_nodule_is_most_like_one_of_its_own_size_and_density():
    query = described(12, 14).vector
    others = [
        described(13, 15),
        described(24, 26),
        described(12, 14, hounsfield=-600),
        described(12, 14, hounsfield=900),
    ]
    alike, *unlike = (query @ one.vector for one in others)
    assert np.linalg.norm(query) == pytest.approx(1)
    assert max(unlike) < alike - 0.02


def test_a_box_without_a_nodule_says_why():
    assert "no nodule was found" in described(0, 14).doubt
    assert "outside the aerated lung" in described(130, 14).doubt
    assert "far larger than a nodule" in described(20, 100).doubt


def test_stated_traits_replace_only_their_own_part_of_a_vector():
    vector = described(12, 14).vector
    stated = with_stated_traits(vector, {"calcification": "calcified", "margins": "unheard of"})
    assert np.flatnonzero(stated != vector).tolist() == [len(vector) - 2, len(vector) - 1]
    assert np.linalg.norm(stated) == pytest.approx(1)


@pytest.mark.parametrize("box", [Box(500, 5, 9, 9), Box(5, 5, 0, 0), Box(float("nan"), 5, 9, 9)])
def test_a_box_off_the_slice_is_refused(box):
    with pytest.raises(UnusableError, match="outside the image"):
        cut(lung_with_disc(0), (0.7, 0.7), box)


def test_pictures_have_one_scale_whatever_the_pixels():
    for mm in (0.5, 0.9):
        patch = cut(lung_with_disc(20, (mm, mm)), (mm, mm), square((70 / mm, 70 / mm), 22 / mm))
        assert (picture(patch, 40, 200)[100] > 160).sum() == pytest.approx(100, abs=3)


def test_a_box_on_a_whole_slice_is_described_exactly_as_on_its_crop(data):
    crop = read_ct_slice(data / "nodules/images/N0001.dcm")
    whole = read_ct_slice(data / "ct-series/LIDC-IDRI-0001/ct-157b39a7.dcm")
    on_crop = describe(cut(crop.hounsfield, crop.spacing, Box(17, 13, 38, 46)))
    on_slice = describe(cut(whole.hounsfield, whole.spacing, Box(298, 340, 38, 46)))
    assert on_slice.vector == pytest.approx(on_crop.vector, abs=1e-4)
    assert on_slice.size_mm == pytest.approx(32.7, rel=0.1)  # The mean of its four readers' outlines.


@pytest.mark.parametrize("centre", [(150, 300), (380, 260), (70, 250), (256, 130), (270, 220)])
def test_clear_lung_chest_wall_and_heart_of_a_real_slice_hold_no_nodule(data, centre):
    whole = read_ct_slice(data / "ct-series/LIDC-IDRI-0001/ct-157b39a7.dcm")
    assert all(describe(cut(whole.hounsfield, whole.spacing, square(centre, side))).doubt for side in (14, 28, 44))
