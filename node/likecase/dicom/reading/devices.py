"""Telling a device's output from a person's, in an object that names no observer."""

import re

from pydicom import Dataset

from likecase.dicom.attributes import concept, items, words

_DESCRIPTIONS = ("SeriesDescription", "ContentLabel", "ContentDescription", "DocumentTitle", "ManufacturerModelName")
_ALGORITHM = re.compile(r"(?<![A-Z])(CAD[EX]?|AI)(?![A-Z])")
_READ_WITH_HELP = re.compile(r"\b(WITH|W/?|INCL\w*\.?) ?(CAD|AI)\b|\bCAD.?RADS")
"""An exam's name, such as "screening mammogram with CAD", and a scale for the coronary arteries."""


def made_by_device(header: Dataset) -> bool:
    """Whether its descriptions or its contributing equipment name an algorithm."""
    purposes = (
        concept(item, "PurposeOfReferenceCodeSequence") for item in items(header, "ContributingEquipmentSequence")
    )
    described = _READ_WITH_HELP.sub("", words(header, *_DESCRIPTIONS))
    return bool(_ALGORITHM.search(described)) or any("algorithm" in purpose.meaning.lower() for purpose in purposes)
