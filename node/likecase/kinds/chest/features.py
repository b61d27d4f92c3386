"""From a CT exam's files to its description, and from that to what the library keeps."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np

from likecase.cases import Exam
from likecase.chest.description import Description, describe, described_again
from likecase.chest.version import DESCRIPTOR_VERSION
from likecase.dicom.reading.volumes import candidate_series, open_volume
from likecase.errors import UnusableError
from likecase.library.generations import pack_arrays, unpack_arrays
from likecase.search.prepared import PreparedCase


def describe_exam(paths: Sequence[Path]) -> Description:
    """Describe the best series that shows lungs. Raises UnusableError if none does."""
    return described_series(paths)[1]


def described_series(
    paths: Sequence[Path], describe_series: Callable[[list[Path]], Description] = lambda one: describe(open_volume(one))
) -> tuple[list[Path], Description]:
    """The files of the best series that shows lungs, and its description."""
    faults = []
    for series in candidate_series(paths):
        try:
            return series, describe_series(series)
        except UnusableError as fault:
            faults.append(fault)
    raise faults[0]


def prepare_exam(exam: Exam, source: str, described: Description) -> PreparedCase[Exam]:
    return PreparedCase(exam, source, _packed(described))


def _packed(described: Description) -> bytes:
    return pack_arrays({**vars(described), "version": np.array(DESCRIPTOR_VERSION)}, compress=True)


def unpack_description(material: bytes) -> Description:
    return Description(**{name: array for name, array in unpack_arrays(material).items() if name != "version"})


def renewed_material(material: bytes) -> bytes | None:
    """An exam described anew from its kept slices, or None if it is up to date or they do not allow that."""
    if (
        not material
        or str(unpack_arrays(material, ["version"]).get("version", DESCRIPTOR_VERSION)) == DESCRIPTOR_VERSION
    ):
        return None
    try:
        return _packed(described_again(unpack_description(material)))
    except UnusableError:
        return None


def without_pictures(material: bytes) -> Description:
    """A stored description without the pixels."""
    wanted = [field.name for field in fields(Description) if field.name not in ("pictures", "picture_chests")]
    return Description(**unpack_arrays(material, wanted), pictures=np.zeros(0, np.uint8))


def for_fitting(material: bytes, method: str) -> Description:
    """Only what the space of this method reads of a stored description, so that thousands fit in memory."""
    arrays = unpack_arrays(material, ["features", "layout", "embedding", *([] if method == "findings" else ["vois"])])
    nothing = np.zeros(0)
    return Description(**{field.name: arrays.get(field.name, nothing) for field in fields(Description)})


def is_volume(material: bytes) -> bool:
    """Whether a stored exam has more than one slice. Its pictures stay packed."""
    return len(unpack_arrays(material, ["picture_opacities"])["picture_opacities"]) > 1
