"""Answers made up for the writers, and their objects as read back from files."""

from dataclasses import replace

import numpy as np
from pydicom import dcmread

from likecase import phrasing
from likecase.cases import Answer, Box, Match, Precedent, Result, Tally, Vote
from likecase.dicom.writing.answers import write_answer
from tests.support.dicom import save, validation_errors

BOX = Box(10, 20, 30, 40)
MALIGNANCY = Tally("malignancy", 0.07, 3, 0.48, Precedent(61, 5, False), 80)
VOTE = Vote((Tally("mass", 0.82, 11, 0.22, Precedent(40, 24, False)), Tally("normal", 0.18, 9, 0.78), MALIGNANCY), 20)
MASS = Match(
    reference="7KQ2", rank=1, score=0.91, label="mass", pathology="benign", shape="OVAL", margins="ILL_DEFINED"
)


def flat(grey):
    return np.full((64, 64), grey, np.uint8)


def region(image, **changes):
    matches = (MASS, Match(reference="8AB3", rank=41, score=0.4, label="normal", picture=flat(77)))
    result = Result(vote=VOTE, matches=matches, picture=flat(99), image_uid=image.SOPInstanceUID, box=BOX)
    return replace(result, **{"where": "Left CC", **changes})


def answered(folder, *sources, answer=None, uid_seed="job", **options):
    answer = answer or Answer(kind="regions", results=(region(sources[-1]),), generation=7)
    written = write_answer(
        answer, phrasing.wordings(), [save(folder, one) for one in sources], uid_seed=uid_seed, **options
    )
    return [dcmread(save(folder, one)) for one in written]


def assert_valid(program, datasets):
    errors = [error for one in datasets for error in validation_errors(program, one.filename)]
    assert not errors, errors
