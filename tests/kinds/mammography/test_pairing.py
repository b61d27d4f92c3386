from dataclasses import replace

import cv2
import numpy as np
import pytest

from likecase.kinds.mammography.features import Query
from likecase.kinds.mammography.pairing import View, pair_views
from likecase.mammo.encoder import Encoding
from likecase.mammo.nipple import find_nipple
from likecase.mammo.patches import Patch

NO_PIXELS = np.zeros((0, 0), np.uint8)


def view(projection, nipple_mm=50, size=20, look=1, side="L"):
    lesion_vector = np.array([0, 0, look, 0.1], np.float32)
    return View(
        Query(Patch(NO_PIXELS, (1, 0, size, 1, 0)), Encoding(lesion_vector, "", lesion_vector)),
        side,
        projection,
        nipple_mm,
    )


@pytest.mark.parametrize(
    "other",
    [
        view("CC"),
        view(""),
        view("MLO", side="R"),
        view("MLO", 95),
        view("MLO", None),
        view("MLO", size=50),
        view("MLO", look=-1),
    ],
    ids=["same view", "no view", "side", "distance", "no nipple", "size", "look"],
)
def test_regions_that_disagree_are_two_lesions(other):
    assert pair_views([view("CC"), other]) == [(0,), (1,)]


def test_each_lesion_finds_its_other_view():
    views = [view("CC", 30), view("CC", 80), view("MLO", 85, 22), view("MLO", 36), view("MLO", 30, side="R")]
    assert pair_views(views) == [(0, 3), (1, 2), (4,)]
    assert pair_views([replace(one, side="") for one in views]) == [(place,) for place in range(5)]


def test_a_region_with_two_equally_good_partners_stays_alone():
    assert pair_views([view("CC", 50), view("MLO", 46), view("MLO", 55)]) == [(0,), (1,), (2,)]


def test_the_nipple_is_found_on_either_side_and_not_in_a_crop():
    mask = cv2.ellipse(np.zeros((240, 180), np.uint8), (0, 120), (100, 90), 0, 0, 360, 255, cv2.FILLED)
    assert find_nipple(mask, oblique=False) == pytest.approx((99, 120), abs=2)
    assert find_nipple(mask[:, ::-1].copy(), oblique=False) == pytest.approx((80, 120), abs=2)
    assert find_nipple(np.full((60, 60), 255, np.uint8), oblique=False) is None
