"""From a CT exam's files to its description, and from that to what the library keeps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from likecase.cases import Exam
from likecase.chest.description import Description, describe
from likecase.dicom.reading.volumes import candidate_series, read_volume
from likecase.errors import UnusableError
from likecase.library.generations import pack_arrays, unpack_arrays
from likecase.search.prepared import PreparedCase


def describe_exam(paths: Sequence[Path]) -> Description:
    """Describe the best series that shows lungs. Raises UnusableError if none does."""
    return described_series(paths)[1]


def described_series(paths: Sequence[Path]) -> tuple[list[Path], Description]:
    """The files of the best series that shows lungs, and its description."""
    faults = []
    for series in candidate_series(paths):
        try:
            return series, describe(read_volume(series))
        except UnusableError as fault:
            faults.append(fault)
    raise faults[0]


def prepare_exam(exam: Exam, source: str, described: Description) -> PreparedCase[Exam]:
    return PreparedCase(exam, source, pack_arrays(vars(described), compress=True))


def unpack_description(material: bytes) -> Description:
    return Description(**unpack_arrays(material))


def without_pictures(material: bytes) -> Description:
    """A stored description without the pixels, so that many fit in memory."""
    return replace(unpack_description(material), pictures=np.zeros((0, 0, 0), np.uint8))


def is_volume(material: bytes) -> bool:
    """Whether a stored exam has more than one slice. Its pictures stay packed."""
    return len(unpack_arrays(material, ["picture_opacities"])["picture_opacities"]) > 1
