"""The tables of nodules."""

from dataclasses import dataclass, replace
from pathlib import Path

from likecase.errors import UnusableError
from likecase.kinds.nodules.schema import LIDC_CREDIT, USUAL_RATINGS, Nodule, is_from_lidc, suspicion_of
from likecase.nodules.traits import TRAITS
from likecase.tables import rows
from likecase.tables.cells import Cells
from likecase.tables.rows import BadRow, ImageRow

_PROVED = {name: rows.PATHOLOGIES[name] for name in ("benign", "malignant")}
_SPELLINGS = {trait: {value: value for value in values} for trait, values in TRAITS.items()}
_SPELLINGS["attenuation"] |= {"part solid": "part-solid", "ground glass": "ground-glass", "non-solid": "ground-glass"}
_SPELLINGS["margins"] |= {"ill defined": "ill-defined", "circumscribed": "smooth"}
_SPELLINGS["calcification"] |= {"non-calcified": "not calcified", "no": "not calcified", "yes": "calcified"}


@dataclass(frozen=True)
class NoduleRow(ImageRow):
    nodule: Nodule


def read_nodules(path: Path, *, labelled: bool = False) -> list[NoduleRow | BadRow]:
    """The rows of a table of nodules. Only with `labelled` are ratings, pathology and traits read."""

    def parse(cells: Cells) -> NoduleRow:
        line, row_id, patient = rows.head(cells)
        nodule = Nodule(id=row_id, patient=patient, box=rows.box(cells))
        return NoduleRow(
            line, row_id, patient, *rows.image(cells, path), _labelled(nodule, cells) if labelled else nodule
        )

    return rows.read_rows(path, ("id", "patient", "image", *rows.BOX), parse)


def _labelled(nodule: Nodule, cells: Cells) -> Nodule:
    label = rows.choice(cells, "suspicion", {str(name): name for name in USUAL_RATINGS})
    rating = cells.number("rating") if cells.optional("rating") else None
    if rating is not None and not 1 <= rating <= 5:
        raise UnusableError(f"rating is {rating:g}, not from 1 to 5")
    if rating is not None and label and abs(USUAL_RATINGS[label] - USUAL_RATINGS[suspicion_of(rating)]) > 1:
        raise UnusableError(f"suspicion is {label!r}, but a rating of {rating:g} says the opposite")
    readers = cells.number("readers") if cells.optional("readers") else 0
    if not 0 <= readers <= 1000 or readers % 1:
        raise UnusableError(f"readers is {readers:g}, which is no number of people")
    pathology, certainty = rows.choice(cells, "pathology", _PROVED) or ("", "")
    traits = {trait: rows.choice(cells, trait, spellings) or "" for trait, spellings in _SPELLINGS.items()}
    return replace(
        nodule,
        label=label or ("" if rating is None else suspicion_of(rating)),
        rating=rating,
        readers=int(readers),
        pathology=pathology,
        certainty=certainty,
        attenuation=traits["attenuation"],
        margins=traits["margins"],
        calcification=traits["calcification"],
        laterality=rows.choice(cells, "laterality", rows.SIDES) or "",
        report=cells.optional("report"),
        credit=rows.credit(cells) or (LIDC_CREDIT if is_from_lidc(nodule.patient) else ""),
    )
