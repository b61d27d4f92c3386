import numpy as np

from likecase.cases import Volume
from likecase.chest.backbone import EMBEDDING_SIZE
from likecase.chest.description import describe
from likecase.demo.phantoms import chest


def embedded(seed, kind):
    return describe(Volume(chest(seed, kind)[0].voxels[14:15])).embedding


def test_lungs_of_one_texture_lie_nearer_than_lungs_of_another():
    first, second, other = embedded(0, "emphysema"), embedded(1, "emphysema"), embedded(0, "normal")
    assert first.shape == (EMBEDDING_SIZE,)
    assert np.linalg.norm(first - second) < np.linalg.norm(first - other)
