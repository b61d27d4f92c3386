"""What the demo teaches and asks, and what it keeps of the answers."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

from PIL import Image
from pydicom import Dataset

from likecase.cases import Patient
from likecase.demo import nodules, objects, phantoms
from likecase.dicom.pixels import read_picture
from likecase.dicom.writing.answers import read_lines
from likecase.dicom.writing.envelope import role_of
from likecase.kinds.mammography.rows import RegionRow
from likecase.tables.rows import BadRow

MAMMOGRAMS, CHESTS, NODULES = 44, 40, 24
STUDIES = MAMMOGRAMS + CHESTS + NODULES
_SPICULATED = "Left breast: irregular mass with spiculated margins. BI-RADS 5.\nLeft breast pathology: malignant."
_CIRCUMSCRIBED = "Left breast: round mass with circumscribed margins. BI-RADS 4.\nLeft breast pathology: benign."


def _study(name: str) -> objects.Study:
    return objects.Study(Patient(f"PHANTOM-{name}"), accession=f"A-{name}")


def phantom_studies() -> Iterator[list[Dataset]]:
    """Mammograms with labelled drawings and reports, chest CT series with reports, and named lung nodules."""
    for seed in range(MAMMOGRAMS):
        study, phantom = _study(f"M{seed}"), phantoms.mammogram(seed, mass=seed % 3 == 0)
        image = objects.mammogram(study, phantom.image)
        drawn = [objects.drawing(image, phantom.normals[:2], "normal")]
        if phantom.mass:
            report = _SPICULATED if phantom.spiculated else _CIRCUMSCRIBED
            drawn += [objects.drawing(image, [phantom.mass], "mass"), objects.report(study, report)]
        yield [image, *drawn]
    for seed, finding in enumerate(islice(cycle(list(phantoms.REPORTED)[:4]), CHESTS)):
        study, (volume, text) = _study(f"C{seed}"), phantoms.chest(seed, finding)
        yield [*objects.ct_series(study, volume), objects.report(study, text)]
    for seed in range(NODULES):
        made = nodules.nodule(seed, suspicious=seed % 2 == 0)
        drawn_on = objects.ct_series(_study(f"N{seed}"), made.volume)[1]
        yield [drawn_on, objects.drawing(drawn_on, [made.box], name=made.name)]


def phantom_questions() -> dict[str, list[Dataset]]:
    phantom = phantoms.mammogram(1000, mass=True)
    assert phantom.mass
    image = objects.mammogram(_study("ASKER-M"), phantom.image)
    made = nodules.nodule(1000, suspicious=True)
    slices = objects.ct_series(_study("ASKER-N"), made.volume)
    return {
        "mammogram": [image, objects.drawing(image, [phantom.mass])],
        "chest CT": objects.ct_series(_study("ASKER-C"), phantoms.chest(1000, "effusion")[0]),
        "lung nodule": [*slices, objects.drawing(slices[1], [made.box])],
    }


def question_from(rows: Sequence[RegionRow | BadRow], refused: Sequence[BadRow]) -> list[Dataset]:
    """The table's first mass, or else its first region, as a mammogram with a bare drawing."""
    lines = {bad.line for bad in refused}
    usable = [row for row in rows if isinstance(row, RegionRow) and row.line not in lines]
    row = min(usable, key=lambda row: row.label != "mass")
    view = row.view if row.view in objects.VIEWS else "CC"
    study = objects.Study(row.patient, name="Demo^Query")
    image = objects.mammogram(study, read_picture(row.image, row.spacing), row.laterality or "L", view)
    return [image, objects.drawing(image, [row.box])]


def save_answer(returned: Sequence[Dataset], folder: Path, name: str) -> list[str]:
    """Writes the objects, and the montage as a PNG too. Returns the lines of the list."""
    lines = []
    for dataset in returned:
        part = role_of(dataset)
        path = folder / f"{name.lower().replace(' ', '-')}-{part}.dcm"
        dataset.save_as(path)
        if part == "montage":
            Image.fromarray(dataset.pixel_array).save(path.with_suffix(".png"))
        elif part == "list":
            lines = read_lines(dataset)
    return lines
