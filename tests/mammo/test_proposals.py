import numpy as np
import pytest

from likecase.cases import Box, Image
from likecase.demo.phantoms import mammogram
from likecase.mammo.patches import Mammogram, resized
from likecase.mammo.proposals import SCORE_THRESHOLD, propose

PHANTOMS = [mammogram(seed, mass=True) for seed in range(4)]


@pytest.mark.parametrize("phantom", PHANTOMS)
def test_the_first_proposal_is_the_mass_also_where_pixels_are_not_square(phantom):
    mm, box = phantom.image.spacing[0], phantom.mass
    wide = Image(resized(phantom.image.pixels, 1200, 800), (mm / 2, mm))
    proposals = propose(Mammogram(wide), 7)
    assert proposals[0].box.overlap(Box(2 * box.x, box.y, 2 * box.width, box.height)) > 0.4
    assert proposals[0].score > SCORE_THRESHOLD
    assert len(proposals) == 7
    assert proposals == sorted(proposals, key=lambda proposal: -proposal.score)


def test_little_stands_out_in_a_breast_without_a_mass():
    scores = [p.score for seed in range(4) for p in propose(Mammogram(mammogram(seed, mass=False).image))]
    assert len(scores) == 20
    assert sum(score >= SCORE_THRESHOLD for score in scores) <= 4


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (400, 300)])
def test_an_image_without_a_breast_has_no_proposals(shape):
    assert propose(Mammogram(Image(np.zeros(shape, np.uint8)))) == []
