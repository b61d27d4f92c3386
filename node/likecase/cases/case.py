"""A case, and the grounds for what is known of it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from likecase.cases.common import Box, Certainty, ImageType, Label, Pathology, Patient, Side


@dataclass(frozen=True, kw_only=True)
class Ground:
    """One piece of evidence that a fact about a case rests on."""

    fact: Literal["label", "pathology", "report"]
    source: Literal["drawing", "report", "table", "staff"]
    uid: str = ""
    """The object's SOP instance UID, or the digest of an HL7 report."""
    words: str = ""
    """The report's sentence, or the drawing's name."""
    certainty: Certainty = "opinion"


@dataclass(frozen=True, kw_only=True)
class Case:
    """What every kind of case has. It identifies a patient, so it never enters an answer."""

    id: str
    patient: Patient
    study_uid: str = ""
    accession: str = ""
    report: str = ""
    burned_in_text: bool = False
    """Its images say that they bear text. Since some could escape the cleaning, no answer shows their pixels."""
    credit: str = ""
    """The public collection that it comes from, if it is not the site's own."""
    grounds: tuple[Ground, ...] = ()
    """What was received or corrected about it. What a table stated of an imported case is not among them."""


@dataclass(frozen=True, kw_only=True)
class Region(Case):
    """A labelled region of one mammogram."""

    label: Label
    box: Box
    image_uid: str = ""
    image_type: ImageType = ""
    frame: int = 0
    """The slice of a volume, counted from 0."""
    study_date: str = ""
    laterality: Side = ""
    view: str = ""
    pathology: Pathology = ""
    certainty: Certainty = ""
    """How its pathology is known."""
    histology: str = ""
    """The biopsy's diagnoses, in the terminology's words."""
    shape: str = ""
    margins: str = ""
    assessment: str = ""
    density: str = ""

    @property
    def as_shown(self) -> Region:
        """The region without a mass's attributes if it is a normal. They stay stored, as staff may relabel it again."""
        if self.label == "mass" or not (self.pathology or self.shape or self.margins):
            return self
        return replace(self, pathology="", certainty="", histology="", shape="", margins="")


@dataclass(frozen=True, kw_only=True)
class Exam(Case):
    """A chest CT exam: its images, its report, or both."""

    diagnosis: str = ""
