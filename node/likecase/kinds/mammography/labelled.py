"""A table of labelled regions as training and evaluation go through it: image by image, and split by patient."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from likecase.cases import Patient, Region
from likecase.kinds.mammography.loading import mammogram_of
from likecase.kinds.mammography.rows import RegionRow, read_regions
from likecase.mammo.patches import Mammogram
from likecase.tables.images import attempt
from likecase.tables.rows import sound


def read_labelled(table: Path) -> list[RegionRow]:
    """The rows of a table of labelled regions. Raises UnusableError at the first bad one."""
    return sound(read_regions(table, labelled=True))


def by_image(rows: Sequence[RegionRow]) -> Iterator[tuple[Mammogram, list[Region]]]:
    """Each image, read once, with its regions. A row that cannot be used stops the job, which must leave none out."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.image, row.spacing, row.frame].append(row)
    for group in groups.values():
        (mammogram,) = sound([attempt(mammogram_of, group[0])])
        sound(attempt(partial(_check, mammogram), row) for row in group)
        yield mammogram, [row.region() for row in group]


def _check(mammogram: Mammogram, row: RegionRow) -> None:
    mammogram.check(row.box)


def held_out(patient: Patient, share: float) -> bool:
    """Whether a patient is among that share of all patients. A smaller share's are among a larger one's."""
    return int.from_bytes(hashlib.sha256(patient.id.encode()).digest()[:4]) < share * 2**32
