"""The tables of regions."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from likecase.cases import Box, Certainty, Label, Pathology, Region, Side
from likecase.errors import UnusableError
from likecase.tables import rows
from likecase.tables.cells import Cells
from likecase.tables.rows import BadRow, ImageRow

_LABELS: dict[str, Label] = {"mass": "mass", "normal": "normal"}


@dataclass(frozen=True)
class RegionRow(ImageRow):
    box: Box
    label: Label | None
    laterality: Side
    view: str
    pathology: Pathology
    certainty: Certainty
    shape: str
    margins: str
    assessment: str
    density: str
    report: str
    lesion: str = ""
    """Rows of one patient with the same value here are views of one lesion."""
    credit: str = ""

    def normal_beside(self, row_id: str, box: Box) -> "RegionRow":
        """A normal region elsewhere in this row's image."""
        facts = replace(self, pathology="", certainty="", shape="", margins="", assessment="", lesion="")
        return replace(facts, id=row_id, box=box, label="normal")

    def region(self) -> Region:
        """The row as a case. Raises UnusableError if it has no label."""
        if self.label is None:
            raise UnusableError("label is empty")
        shared = vars(self).keys() & Region.__dataclass_fields__.keys()
        return Region(**{name: getattr(self, name) for name in shared - {"frame"}}, frame=self.frame or 0)


def read_regions(path: Path, *, labelled: bool = False) -> list[RegionRow | BadRow]:
    """The rows of a table. Labels and pathology are read only if it is `labelled`, which needs a label."""

    parse = partial(parse_region, path=path, labelled=labelled)
    return rows.read_rows(path, ("id", "patient", "image", *rows.BOX, *(["label"] if labelled else [])), parse)


def _frame(cells: Cells) -> int | None:
    if not cells.optional("frame"):
        return None
    if (number := cells.number("frame")) < 1 or number % 1:
        raise UnusableError("frame must be a whole number from 1, as DICOM counts the slices of a volume")
    return int(number) - 1


def parse_region(cells: Cells, path: Path, *, labelled: bool) -> RegionRow:
    """One row of the table at `path`."""
    box = rows.box(cells)
    pathology, certainty = (rows.choice(cells, "pathology", rows.PATHOLOGIES) if labelled else None) or ("", "")
    row = RegionRow(
        *rows.head(cells),
        *rows.image(cells, path),
        frame=_frame(cells),
        box=box,
        label=rows.choice(cells, "label", _LABELS, required=True) if labelled else None,
        laterality=rows.choice(cells, "laterality", rows.SIDES) or "",
        view=cells.optional("view").upper(),
        pathology=pathology,
        certainty=certainty,
        shape=cells.optional("shape"),
        margins=cells.optional("margins"),
        assessment=cells.optional("assessment"),
        density=cells.optional("density"),
        report=cells.optional("report"),
        lesion=cells.optional("lesion"),
        credit=rows.credit(cells),
    )
    # Tables often repeat a patient's findings on each of her rows, but they describe her mass.
    return replace(row, pathology="", certainty="", shape="", margins="") if row.label == "normal" else row
