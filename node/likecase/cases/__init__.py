"""What every part of Likecase talks about: cases, the evidence for them, and answers."""

from likecase.cases.answers import Answer, Comparison, Match, Precedent, Result, Tally, Vote
from likecase.cases.case import Case, Exam, Ground, Region
from likecase.cases.common import Box, Certainty, ImageType, Label, Pathology, Patient, Side
from likecase.cases.evidence import (
    IMAGE_KINDS,
    Biopsy,
    Code,
    Drawing,
    DrawnShape,
    Evaluation,
    Instance,
    Merge,
    Origin,
    Plane,
    Report,
)
from likecase.cases.pixels import Image, Picture, SliceSource, Volume

__all__ = [
    "IMAGE_KINDS",
    "Answer",
    "Biopsy",
    "Box",
    "Case",
    "Certainty",
    "Code",
    "Comparison",
    "Drawing",
    "DrawnShape",
    "Evaluation",
    "Exam",
    "Ground",
    "Image",
    "ImageType",
    "Instance",
    "Label",
    "Match",
    "Merge",
    "Origin",
    "Pathology",
    "Patient",
    "Picture",
    "Plane",
    "Precedent",
    "Region",
    "Report",
    "Result",
    "Side",
    "SliceSource",
    "Tally",
    "Volume",
    "Vote",
]
