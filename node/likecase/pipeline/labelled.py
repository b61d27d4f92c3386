"""A table of labelled regions as training and evaluation go through it: image by image, and split by patient."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from likecase.cases import Patient, Region
from likecase.dicom.pixels import read_picture
from likecase.errors import UnusableError
from likecase.mammo.patches import Mammogram
from likecase.tables.rows import RegionRow, read_regions, sound


def read_labelled(table: Path) -> list[RegionRow]:
    return sound(read_regions(table, labelled=True))


def by_image(rows: Sequence[RegionRow]) -> Iterator[tuple[Mammogram, list[Region]]]:
    """Each image, read once, with its regions. A row that cannot be used stops the job, which must leave none out."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.image, row.spacing].append(row)
    for (path, spacing), group in groups.items():
        row = group[0]
        try:
            mammogram = Mammogram(read_picture(path, spacing))
            for row in group:
                mammogram.check(row.box)
        except UnusableError as error:
            raise UnusableError(f"line {row.line}: {error}") from None
        yield mammogram, [row.region() for row in group]


def held_out(patient: Patient, share: float) -> bool:
    """Whether a patient is among that share of all patients. A smaller share's are among a larger one's."""
    return int.from_bytes(hashlib.sha256(patient.id.encode()).digest()[:4]) < share * 2**32
