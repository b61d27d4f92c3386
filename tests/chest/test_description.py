from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.cases import Volume
from likecase.chest.appearance import BLOCK_SIZES
from likecase.chest.description import PICTURES, describe, described_again
from likecase.chest.lungs import find_lungs, resized, windowed
from likecase.chest.showing import fit_to_show, matching_pictures, most_opaque
from likecase.chest.slices import describe_slice, is_on_level, lung_slices
from likecase.chest.texture import voi_features
from likecase.demo.phantoms import chest
from likecase.errors import UnusableError
from likecase.lettering.detector import bears_lettering

MIDDLE = 14


def one_slice(pixels):
    return Volume(pixels[None])


def teaching_slice(finding="normal"):
    return resized(windowed(chest(1, finding)[0].voxels[MIDDLE]), 384, 384)


def body(*ovals, slices=20):
    """Soft tissue in air, with ovals given as centre, radii and Hounsfield units."""
    pixels = cv2.ellipse(np.full((256, 256), -1000, np.int16), (128, 128), (110, 85), 0, 0, 360, 40, -1)
    for centre, radii, units in ovals:
        cv2.ellipse(pixels, centre, radii, 0, 0, 360, units, -1)
    return Volume(pixels + np.random.default_rng(0).integers(-10, 11, (slices, 256, 256), np.int16))


def lung_bases():
    volume = chest(1)[0]
    liver = np.where(volume.voxels[MIDDLE] > -980, 40, -1000).astype(np.int16)
    return replace(volume, voxels=np.concatenate([volume.voxels[MIDDLE : MIDDLE + 6], np.tile(liver, (30, 1, 1))]))


NO_LUNGS = {
    "blank": lambda: Volume(np.zeros((12, 64, 64), np.int16)),
    "no slices": lambda: Volume(np.zeros((0, 64, 64), np.int16)),
    "tiny": lambda: Volume(np.zeros((1, 4, 4), np.uint8)),
    "noise": lambda: Volume(np.random.default_rng(0).integers(-1000, 400, (12, 128, 128), np.int16)),
    "grey noise": lambda: Volume(np.random.default_rng(0).integers(0, 256, (1, 64, 64), np.uint8)),
    "solid": body,
    "head with sinuses": lambda: body(((95, 90), (22, 22), -1000), ((160, 90), (22, 22), -1000)),
    "abdomen with gas": lambda: body(((160, 100), (40, 25), -1000), ((80, 120), (12, 12), -1000)),
    "brain in its window": lambda: one_slice(windowed(body(((128, 128), (98, 75), -800)).voxels[0])),
    "abdomen with lung bases": lung_bases,
}


@pytest.mark.parametrize("kind", NO_LUNGS)
def test_a_scan_without_lungs_is_refused_with_the_reason(kind):
    with pytest.raises(UnusableError, match="lungs"):
        describe(NO_LUNGS[kind]())


@pytest.mark.parametrize(("step", "top"), [(0.11, 0), (0.625, -1234.5), (1.1, 7), (5, 100), (1e6, 0)])
def test_few_slices_are_read_and_they_span_the_lungs_however_many_there_are(step, top):
    count, lung, asked = max(round(330 / step), 60), describe_slice(teaching_slice(), 1), []

    def describer(indexes):
        asked.extend(indexes)
        return [lung if 0.1 < index / count < 0.9 else None for index in indexes]

    volume = Volume(np.broadcast_to(np.int16(0), (count, 64, 64)), (step, 1, 1), top)
    chosen = list(lung_slices(volume, describer))
    assert 18 <= len(chosen) < len(asked) <= 60
    assert (chosen[0] / count, chosen[-1] / count) == pytest.approx((0.1, 0.9), abs=0.05)
    assert all(is_on_level(top - index * step, step) for index in chosen)


def test_a_description_is_small_plain_arrays():
    described = describe(chest(0)[0])
    assert described.features.shape == (sum(BLOCK_SIZES),)
    assert described.vois.shape[1] == 128
    assert len(described.picture_ends) == PICTURES
    assert all(np.isfinite(array).all() for array in vars(described).values())
    assert sum(array.nbytes for name, array in vars(described).items() if not name.startswith("picture")) < 60_000


def test_a_teaching_slice_and_a_volume_of_that_slice_are_described_alike():
    pixels = chest(2, "ground glass")[0].voxels[MIDDLE]
    as_slice, as_volume = describe(one_slice(windowed(pixels))), describe(Volume(np.tile(pixels, (5, 1, 1))))
    np.testing.assert_allclose(as_slice.features, as_volume.features, atol=1e-5)


def test_padding_outside_the_field_of_view_changes_nothing():
    pixels = chest(2)[0].voxels[MIDDLE]
    air, padded = (np.pad(pixels, 8, constant_values=units) for units in (-1024, -3024))
    np.testing.assert_array_equal(describe(one_slice(air)).features, describe(one_slice(padded)).features)


@pytest.mark.parametrize("finding", ["consolidation", "nodule", "ground glass", "effusion"])
def test_the_mask_keeps_dense_disease_and_leaves_the_chest_wall(finding):
    healthy, ill = (find_lungs(teaching_slice(name)).whole for name in ("normal", finding))
    assert (ill & healthy).sum() > 0.9 * healthy.sum()
    assert (ill & ~healthy).sum() < 0.06 * healthy.sum()


def test_lungs_cut_by_a_tight_crop_are_still_found():
    grey = teaching_slice()[100:285, 62:322]
    assert find_lungs(grey).aerated.mean() == pytest.approx((grey < 150).mean(), abs=0.05)


@pytest.mark.parametrize(("scale", "thickness"), [(0.4, 1), (0.7, 2)])
@pytest.mark.parametrize("place", [(2, 16), (130, 300), (65, 200)], ids=["air", "chest wall", "lung"])
def test_burned_in_text_is_blanked_from_a_picture_or_found_in_it(place, scale, thickness):
    def picture(text):
        grey = cv2.putText(teaching_slice(), text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, thickness, cv2.LINE_AA)
        return describe(one_slice(grey)).picture(0)

    # Letters would differ between two names in strokes.
    difference = picture("DOE JANE 1957").astype(np.float32) - picture("ROE MARK 1968")
    blanked = (abs(difference - cv2.GaussianBlur(difference, (0, 0), 2)) > 45).sum() < 15
    assert blanked or bears_lettering(picture("DOE JANE 1957"))


def test_a_picture_is_black_outside_the_body():
    grey = teaching_slice()
    grey[-20:-10] = 255  # The couch.
    picture = describe(one_slice(grey)).picture(0)
    assert not picture[:20].any()
    assert not picture[-20:].any()
    assert picture[len(picture) // 2].any()


def test_a_picture_holds_the_slices_own_pixels():
    pixels = cv2.resize(chest(2)[0].voxels[MIDDLE], (768, 768)) + np.random.default_rng(0).integers(-60, 60, (768, 768))
    picture = describe(one_slice(pixels.astype(np.int16))).picture(0)
    middle = picture[len(picture) // 2 - 40 :, len(picture) // 2 - 40 :][:80, :80]
    grey = windowed(pixels.astype(np.int16))
    x, y = cv2.minMaxLoc(cv2.matchTemplate(grey, middle, cv2.TM_SQDIFF))[2]
    assert np.array_equal(grey[y : y + 80, x : x + 80], middle)


def test_the_slices_that_made_the_match_are_shown_and_never_the_domes():
    voxels = chest(3)[0].voxels.copy()
    for depth in range(18, len(voxels)):
        cv2.circle(voxels[depth], (38, 60), 3 * depth - 44, 40, cv2.FILLED)
    query = describe(Volume(voxels))
    places = fit_to_show(query)
    assert query.picture_opacities.argmax() > places.max() >= most_opaque(query)

    def vector_of(one):
        return np.array([np.array_equal(one.layout, layout) for layout in query.picture_layouts], float)

    for place in (places[0], places[-1]):
        assert matching_pictures(query, [query], vector_of, [np.eye(PICTURES)[place]]) == (place, [place])
    assert matching_pictures(query, [query], vector_of, [np.eye(PICTURES)[-1]])[0] in places


def test_the_kept_slices_are_enough_to_describe_an_exam_again():
    first, other = (describe(chest(seed, "ground glass")[0]) for seed in (3, 4))
    again = described_again(replace(first, features=0 * first.features, embedding=0 * first.embedding))
    for part in ("features", "embedding"):
        near, far = (np.linalg.norm(getattr(one, part) - getattr(first, part)) for one in (again, other))
        assert near < far
    assert np.array_equal(again.picture(5), first.picture(5))


def test_voi_texture_sees_stripes_along_the_third_axis():
    grey = np.zeros((16, 128, 128), np.uint8)
    grey[::2] = 16
    contrasts = voi_features(grey, np.ones(grey.shape, bool))[0, 24:].reshape(13, 8)[:, 2]
    np.testing.assert_allclose(contrasts, [0] * 4 + [15 / 16] * 9)


@given(st.integers(1, 200), st.integers(1, 200), st.integers(0, 2**32 - 1), st.sampled_from([2, 4, 9]))
def test_any_picture_is_described_in_finite_numbers_or_refused(height, width, seed, blobs):
    coarse = np.random.default_rng(seed).integers(0, 256, (blobs, blobs), np.uint8)
    try:
        described = describe(one_slice(cv2.resize(np.pad(coarse, 1, constant_values=255), (width, height))))
    except UnusableError:
        return
    assert all(np.isfinite(array).all() for array in vars(described).values())
