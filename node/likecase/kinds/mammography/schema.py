"""How regions are stored and counted."""

from collections.abc import Sequence
from typing import Any

from likecase.cases import Certainty, ImageType, Label, Pathology, Region, Side
from likecase.library.schema import CaseSchema, StoredBox, StoredCase


class StoredRegion(StoredCase, kw_only=True):
    label: Label
    box: StoredBox
    image_uid: str = ""
    study_date: str = ""
    laterality: Side = ""
    view: str = ""
    pathology: Pathology = ""
    certainty: Certainty = ""
    histology: str = ""
    shape: str = ""
    margins: str = ""
    assessment: str = ""
    density: str = ""
    image_type: ImageType = ""
    frame: int = 0


def _with_certainty(region: dict[str, Any]) -> dict[str, Any]:
    """Version 1 took malignancy from biopsies alone, but did not tell a benign biopsy from a benign follow-up."""
    return region | {"certainty": "biopsy" if region.get("pathology") == "malignant" else ""}


class RegionSchema(CaseSchema[Region]):
    name = "regions"
    reference_letter = "M"
    case_type = Region
    stored_type = StoredRegion
    upgrades = (_with_certainty,)
    inverted_files = ("vectors", "codes", "words", "lesions", "terms", "facets")
    forward_files = ("paths",)

    def classes(self, case: Region) -> Sequence[str]:
        return (case.label,)

    def outcomes(self, case: Region) -> Sequence[str]:
        return (pathology,) if (pathology := case.as_shown.pathology) else ()
