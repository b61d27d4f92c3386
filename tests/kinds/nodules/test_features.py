import numpy as np

from likecase.kinds.nodules import features
from likecase.mammo import sift
from likecase.nodules import descriptor


def test_a_stored_nodule_needs_the_network_for_its_keypoints_only_under_another_descriptor(rated_once, monkeypatch):
    with rated_once.store.transaction("nodules") as cases:
        material = cases.material(next(cases.records()).number)
    described, runs = descriptor.describe(features.unpack_patch(material)), []
    monkeypatch.setattr(features, "_description", lambda material: runs.append(material) or described)
    assert np.array_equal(features.describe(material, "dense"), sift.describe_grid(described.margin_view))
    assert not runs
    monkeypatch.setattr(features, "descriptor_version", lambda: "another")
    features.describe(material, "dense")
    assert runs == [material]
