"""Which record a vote is given under: that of the query's own type of image, or else that of 2-D mammograms."""

from collections.abc import Iterable
from dataclasses import replace
from typing import get_args

from likecase.cases import ImageType
from likecase.kinds.mammography.voting import MALIGNANCY
from likecase.search.vote_records import VoteRecords

IMAGE_TYPES: tuple[ImageType, ...] = get_args(ImageType)
_PLURALS = {"synthesised": "synthesised views", "slice": "tomosynthesis slices"}


def record_name(vote: str, image_type: ImageType) -> str:
    """What a vote's record on one type of image is kept under, such as "mass on tomosynthesis slices"."""
    return f"{vote} on {_PLURALS[image_type]}" if image_type else vote


def type_of_lesion(types: Iterable[ImageType]) -> ImageType:
    """The type that a joint vote on several views counts as: the one least like a 2-D mammogram."""
    return max(types, key=IMAGE_TYPES.index)


def records_for(records: VoteRecords, vote: str, image_type: ImageType) -> tuple[VoteRecords, str]:
    """The records with the one that serves this type of image under the vote's name, and a note if it is borrowed.

    A type's own record serves once it has outgrown the shipped calibration, or has shown that the vote has no skill.
    Where the measured method's mass vote has failed, no other method's is given.
    """
    for tried in dict.fromkeys((image_type, IMAGE_TYPES[0])):
        own = {name.partition(" on ")[0]: one for name, one in records.own.items() if _type_in(name) == tried}
        related = (one for name, one in own.items() if (name == MALIGNANCY) == (vote == MALIGNANCY))
        record = next((one for one in related if not one.given), own.get(vote))
        if record and not (tried and record.given and record.calibration.shipped):
            return replace(records, own={vote: record}), "" if tried == image_type else _borrowed(vote, image_type)
    return replace(records, own={}), _borrowed(vote, image_type)


def _type_in(name: str) -> ImageType:
    return next((one for one in IMAGE_TYPES[1:] if name.endswith(record_name("", one))), "")


def _borrowed(vote: str, image_type: ImageType) -> str:
    if not image_type:
        return ""
    return (
        f"The {vote.split()[0]} vote's record comes from other images: 2-D mammograms. It has not been measured on "
        f"enough {_PLURALS[image_type]} here yet, and may be less reliable on them."
    )
