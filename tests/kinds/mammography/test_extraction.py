"""No slow step is taken twice."""

from unittest.mock import patch

from likecase.demo import objects
from likecase.kinds.engine import Engine
from likecase.kinds.mammography import extraction, features
from tests.support.library import region
from tests.support.node import cases, mammogram, study, teach


def counting(owner, name):
    return patch.object(owner, name, side_effect=getattr(owner, name))


def test_an_image_is_decoded_once_for_all_its_drawings_and_each_region_is_encoded_once(home):
    phantom, image = mammogram(study("A"))
    drawings = objects.drawing(image, [phantom.mass], "mass"), objects.drawing(image, phantom.normals[:2], "normal")
    negative = mammogram(hers := study("B"), 1, mass=False)[1], objects.report(hers, "Negative. BI-RADS 1.")
    with counting(extraction, "decode_mammogram") as decoded, counting(features.encoder, "encode") as encoded:
        teach(home, image, *drawings)
        teach(home, *negative)
    assert (len(cases(home)), decoded.call_count, encoded.call_count) == (5, 2, 5)


def test_training_computes_each_regions_sift_once(tmp_path):
    regions = Engine(tmp_path).regions
    regions.update([region(f"R{seed}", seed) for seed in range(6)])
    with counting(features.sift, "describe") as described:
        regions.train()
    assert described.call_count == 6
