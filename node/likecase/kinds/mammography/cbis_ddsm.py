"""Reads the masses of CBIS-DDSM from a download, as The Cancer Imaging Archive hands it out.

The paths in its tables do not match the download, a lesion's mask and crop are often swapped, and some masks have
another size than their image. So files are found by their subject's name, and told apart by their pixels.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from likecase.cases import Box
from likecase.dicom.attributes import number, text
from likecase.dicom.pixels import read_image
from likecase.dicom.reading.files import is_dicom, read_file
from likecase.errors import UnusableError
from likecase.kinds.mammography.rows import RegionRow, parse_region
from likecase.tables import rows
from likecase.tables.cells import Cells
from likecase.tables.images import FileMapper
from likecase.tables.rows import BadRow

CREDIT = "CBIS-DDSM (Lee et al. 2017, The Cancer Imaging Archive, CC BY 3.0)"
ISSUER = "CBIS-DDSM"
"""It keeps the collection's patient IDs apart from a site's own."""
LEAST_BINARY = 0.97
"""The share of a mask's pixels that are black or white."""
MOST_STRETCH = 0.1
"""How far a mask's proportions may differ from its image's."""

_SUBJECT = re.compile(r"(?:(Mass|Calc)-[A-Za-z]+_)?(P_\d+_(?:LEFT|RIGHT)_(?:CC|MLO)(?:_\d+)?)")
_VIEW_COLUMNS = ("patient_id", "left_or_right_breast", "image_view")
_COLUMNS = {
    "patient": "patient_id",
    "laterality": "left_or_right_breast",
    "view": "image_view",
    "pathology": "pathology",
    "shape": "mass_shape",
    "margins": "mass_margins",
    "assessment": "assessment",
    "density": "breast_density",
}
"""The collection's name for each column of a table of regions."""


@dataclass(frozen=True)
class Mass:
    """One row of the collection's tables, with the files that the download holds for it."""

    table: Path
    cells: Cells
    name: str
    images: Sequence[Path]
    masks: Sequence[Path]
    """Its mask and its crop, in any order."""


@dataclass(frozen=True)
class Download:
    masses: list[Mass | BadRow]
    absent: int
    """How many masses of the tables have no file at all, as when only a part was downloaded."""
    with_calcifications: set[str]
    """The views that the tables of calcifications name."""


def survey(folder: Path) -> Download:
    """Matches the tables anywhere under `folder` with its files. Raises UnusableError if either are missing."""
    if not folder.is_dir():
        raise UnusableError(f"{folder} is not a folder")
    paths = sorted(
        Path(root, name) for root, _, names in os.walk(folder, followlinks=True) for name in names if name[0] != "."
    )
    tables = {
        kind: [p for p in paths if re.fullmatch(rf"{kind}_case_description.*\.csv", p.name, re.I)]
        for kind in ("mass", "calc")
    }
    if not tables["mass"]:
        raise UnusableError(f"{folder} holds no mass_case_description table: download those too, and put them in it")
    files = _by_subject(folder, paths)
    listed = [one for table in tables["mass"] for one in _masses(table, files)]
    held = [one for one in listed if isinstance(one, BadRow) or one.images or one.masks]
    if not any(isinstance(one, Mass) for one in held):
        raise UnusableError(f"{folder} holds the DICOM files of none of the {len(listed)} masses in its tables")
    calcified = {view for table in tables["calc"] for view in rows.sound(rows.read_rows(table, _VIEW_COLUMNS, _view))}
    return Download(held, len(listed) - len(held), calcified)


def _by_subject(folder: Path, paths: Sequence[Path]) -> dict[str, list[Path]]:
    """The files of each view, such as P_00001_LEFT_CC, and of each mass in it, such as P_00001_LEFT_CC_1."""
    files = defaultdict(list)
    for path in filter(is_dicom, paths):
        subject = next(filter(None, map(_SUBJECT.fullmatch, reversed(path.relative_to(folder).parts[:-1]))), None)
        if not subject:  # Some download tools name the folders by UID.
            with suppress(UnusableError):
                subject = _SUBJECT.match(text(read_file(path).header, "PatientID"))
        if subject and subject[1] != "Calc":
            files[subject[2]].append(path)
    return files


def _view(cells: Cells) -> str:
    return "_".join(cells.text(column, required=True).upper() for column in _VIEW_COLUMNS)


def _masses(table: Path, files: Mapping[str, list[Path]]) -> list[Mass | BadRow]:
    def parse(cells: Cells) -> Mass:
        name = f"{_view(cells)}_{cells.number('abnormality_id'):g}"
        return Mass(table, cells, name, files.get(_view(cells), []), files.get(name, []))

    found = rows.read_rows(table, (*_VIEW_COLUMNS, "abnormality_id", "pathology"), parse)
    return [replace(one, cause=f"{one.cause}, in {table.name}") if isinstance(one, BadRow) else one for one in found]


def read_masses(download: Download, map_files: FileMapper) -> Iterator[RegionRow | BadRow]:
    """Each mass as a row of a table of regions, with the box that its mask gives."""
    sound = [one for one in download.masses if isinstance(one, Mass)]
    regions = map_files(_region, [([*one.images, *one.masks], one) for one in sound])
    return (one if isinstance(one, BadRow) else next(regions) for one in download.masses)


def fully_marked(download: Download, regions: Sequence[RegionRow | BadRow]) -> list[RegionRow]:
    """The masses of the images in which every lesion has a box, so that the rest of the breast may be called normal."""
    unmarked = {one.id.rpartition("_")[0] for one in regions if isinstance(one, BadRow)} | download.with_calcifications
    return [one for one in regions if isinstance(one, RegionRow) and one.id.rpartition("_")[0] not in unmarked]


def _region(copies: Sequence[Path], mass: Mass) -> RegionRow | BadRow:
    try:
        if not mass.images:
            raise UnusableError("the download lacks its full mammogram")
        sizes = [_size(path) for path in copies[: len(mass.images)]]
        image, size = max(zip(mass.images, sizes, strict=True), key=lambda pair: pair[1][0] * pair[1][1])
        box = _masked_box(copies[len(mass.images) :], size)
        values = {column: mass.cells.optional(theirs) for column, theirs in _COLUMNS.items()}
        values |= {"id": mass.name, "image": str(image.absolute()), "label": "mass", "credit": CREDIT, "issuer": ISSUER}
        values |= dict(zip(rows.BOX, (f"{length:.1f}" for length in astuple(box)), strict=True))
        return parse_region(Cells(mass.cells.line, values, "."), mass.table, labelled=True)
    except (UnusableError, OSError) as error:
        return BadRow(mass.cells.line, mass.name, f"{mass.name} of {mass.table.name}: {error}")


def _size(path: Path) -> tuple[float, float]:
    header = read_file(path).header
    return number(header, "Columns") or 1, number(header, "Rows") or 1


def _masked_box(candidates: Sequence[Path], image_size: tuple[float, float]) -> Box:
    """The box of a mass in its image's pixels, from whichever of the files is its mask."""
    for path in sorted(candidates, key=lambda path: -np.prod(_size(path))):
        pixels = read_image(path).pixels
        inside, brightest = pixels > pixels.max() / 2, int(pixels.max())
        sample = pixels[::4, ::4]
        if (
            not 0 < inside.mean() < 0.5
            or np.mean((sample <= brightest // 8) | (sample >= brightest - brightest // 8)) < LEAST_BINARY
        ):
            continue
        across, down = image_size[0] / pixels.shape[1], image_size[1] / pixels.shape[0]
        if abs(across / down - 1) > MOST_STRETCH:
            raise UnusableError("its mask has other proportions than its mammogram")
        # Some masks have specks far from the mass.
        outlines, _ = cv2.findContours(inside.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        x, y, width, height = cv2.boundingRect(max(outlines, key=cv2.contourArea))
        return Box(x * across, y * down, width * across, height * down)
    raise UnusableError("the download lacks its mask")
