"""A lung nodule as a case, and how it is stored and counted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from likecase.cases import Box, Case, Certainty, Pathology, Patient, Side
from likecase.library.schema import CaseSchema, StoredBox, StoredCase
from likecase.nodules.traits import TRAITS

Suspicion = Literal["suspicious", "indeterminate", "unsuspicious", ""]

USUAL_RATINGS: dict[Suspicion, float] = {"suspicious": 4.0, "indeterminate": 3.0, "unsuspicious": 2.0}
LIDC_CREDIT = "LIDC-IDRI (Armato et al. 2011, The Cancer Imaging Archive, CC BY 3.0)"


def suspicion_of(rating: float) -> Suspicion:
    """The class of a mean rating from 1 to 5."""
    return "suspicious" if rating >= 3.5 else "unsuspicious" if rating <= 2.5 else "indeterminate"


def is_from_lidc(patient: Patient) -> bool:
    return bool(re.fullmatch(r"LIDC-IDRI-\d{4}", patient.id))


@dataclass(frozen=True, kw_only=True)
class Nodule(Case):
    """One nodule on the CT slice where it is largest."""

    box: Box
    label: Suspicion = ""
    """How suspicious its readers found it. That is an opinion, and only `pathology` is a proof."""
    rating: float | None = None
    """Their mean suspicion of cancer, from 1 to 5."""
    readers: int = 0
    pathology: Pathology = ""
    certainty: Certainty = ""
    histology: str = ""
    attenuation: str = ""
    margins: str = ""
    calcification: str = ""
    size_mm: float | None = None
    """Its longest diameter, if its readers measured or outlined it."""
    image_uid: str = ""
    study_date: str = ""
    laterality: Side = ""

    @property
    def traits(self) -> dict[str, str]:
        """The traits that its readers stated."""
        return {trait: value for trait in TRAITS if (value := getattr(self, trait))}

    @property
    def voting_rating(self) -> float | None:
        """The rating that it votes with: its readers', unless there is only a label or staff have changed that."""
        if self.rating is not None and suspicion_of(self.rating) == self.label:
            return self.rating
        return USUAL_RATINGS.get(self.label)


class StoredNodule(StoredCase, kw_only=True):
    box: StoredBox
    label: Suspicion = ""
    rating: float | None = None
    readers: int = 0
    pathology: Pathology = ""
    certainty: Certainty = ""
    histology: str = ""
    attenuation: str = ""
    margins: str = ""
    calcification: str = ""
    size_mm: float | None = None
    image_uid: str = ""
    study_date: str = ""
    laterality: Side = ""


class NoduleSchema(CaseSchema[Nodule]):
    name = "nodules"
    reference_letter = "N"
    case_type = Nodule
    stored_type = StoredNodule
    inverted_files = ("vectors", "codes", "words", "terms", "facets")
    forward_files = ("paths",)

    def classes(self, case: Nodule) -> Sequence[str]:
        return (case.label,) if case.label else ()

    def outcomes(self, case: Nodule) -> Sequence[str]:
        return (case.pathology,) if case.pathology and case.certainty == "biopsy" else ()
