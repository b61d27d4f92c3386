"""Mines normal regions for a table that marks every mass in its images."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

from likecase.cases import Box
from likecase.kinds.mammography.loading import mammogram_of
from likecase.kinds.mammography.rows import RegionRow
from likecase.mammo.blobs import blobs_away_from
from likecase.tables.images import FileMapper, attempt, found_files
from likecase.tables.rows import BadRow


def mined_normals(
    rows: Sequence[RegionRow], normals_per_mass: float, map_files: FileMapper
) -> Iterator[list[RegionRow]]:
    """For each row in turn, the normal regions to add to the table. An image's come with its first mass.

    An image that already has normals gets none, and neither does one that cannot be read: its own rows report that.
    Nor does a volume, in which a mass that is marked on one slice shows on many.
    """
    on_image = defaultdict(list)
    for row in rows:
        on_image[row.image].append(row)
    groups = [group for group in on_image.values() if all(row.label == "mass" and row.frame is None for row in group)]
    mined = map_files(partial(_mine, normals_per_mass), [(found_files(group[0].image)[:1], group) for group in groups])
    firsts = {id(group[0]) for group in groups}
    return (next(mined) if id(row) in firsts else [] for row in rows)


def _mine(normals_per_mass: float, files: Sequence[Path], masses: Sequence[RegionRow]) -> list[RegionRow]:
    def boxes(first: RegionRow) -> list[Box]:
        mammogram = mammogram_of(first, files)
        for mass in masses:
            mammogram.check(mass.box)
        return blobs_away_from(mammogram, [mass.box for mass in masses], math.ceil(normals_per_mass * len(masses)))

    found = attempt(boxes, masses[0])
    rounded = (
        [] if isinstance(found, BadRow) else [Box(*(round(length, 1) for length in astuple(box))) for box in found]
    )
    return [masses[0].normal_beside(f"{masses[0].id}-normal-{number}", box) for number, box in enumerate(rounded, 1)]
