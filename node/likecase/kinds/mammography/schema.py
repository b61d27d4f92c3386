"""How regions are stored and counted."""

from collections.abc import Sequence

from likecase.cases import Label, Pathology, Region, Side
from likecase.library.records import Record
from likecase.library.schema import CaseSchema, StoredBox, StoredCase


class StoredRegion(StoredCase, kw_only=True):
    label: Label
    box: StoredBox
    image_uid: str = ""
    study_date: str = ""
    laterality: Side = ""
    view: str = ""
    pathology: Pathology = ""
    shape: str = ""
    margins: str = ""
    assessment: str = ""
    density: str = ""


class RegionSchema(CaseSchema[Region]):
    name = "regions"
    reference_letter = "M"
    case_type = Region
    stored_type = StoredRegion
    inverted_files = ("vectors", "words", "terms", "facets")
    forward_files = ("paths",)

    def classes(self, case: Region) -> Sequence[str]:
        return (case.label,)

    def counted_as(self, record: Record[Region]) -> list[str]:
        return [*super().counted_as(record), *filter(None, [record.case.as_shown.pathology])]
