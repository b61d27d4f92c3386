"""What was received or imported: objects, drawings, reports, biopsies and merges."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from likecase.cases.common import Box, Certainty, ImageType, Label, Pathology, Patient, Side

IMAGE_KINDS = ("mammogram", "tomosynthesis", "ct")
"""The kinds of `Instance` that are images to search or learn from."""
DrawnShape = Literal["ruler", "axes", "box", "ellipse", "outline", "segmentation", ""]
"""Axes are a long and a short one that cross. Format 1 stored no shape."""


@dataclass(frozen=True)
class Origin:
    """Who sent an object, and whether it was sent to ask or to teach."""

    peer: str
    asks: bool = False


@dataclass(frozen=True)
class Code:
    """A coded entry of DICOM or HL7. Any part may be missing."""

    value: str = ""
    scheme: str = ""
    meaning: str = ""


@dataclass(frozen=True)
class Evaluation:
    """What a drawing's author stated of it in codes, such as its finding, its site or a rating."""

    name: Code
    value: Code
    """A number has its digits as the value and its unit as the meaning."""


@dataclass(frozen=True, kw_only=True)
class Plane:
    """Where a grid of pixels lies in the patient (PS3.3 C.7.6.2)."""

    frame_of_reference: str
    position: tuple[float, ...]
    """The centre of the top left pixel in millimetres, or empty if it is not known."""
    orientation: tuple[float, ...]
    """The direction of x and then that of y, three cosines each."""
    spacing: tuple[float, float] | None
    """Millimetres a pixel along x and y."""
    size: tuple[int, int] = (0, 0)
    """Columns and rows."""


@dataclass(frozen=True, kw_only=True)
class Drawing:
    """The bounding box of a shape drawn on an image."""

    image_uid: str
    box: Box
    series_uid: str = ""
    study_uid: str = ""
    label: Label | None = None
    text: str = ""
    """What the drawing was called, if anything. A bare drawing has neither label nor text."""
    by_person: bool = True
    """False for a device's mark, and for our own region that a viewer saved again unchanged."""
    shape: DrawnShape = ""
    long_axis: tuple[float, float] = (0.0, 0.0)
    """How many pixels its longest diameter runs along x and y."""
    frame: int = 0
    """The frame of a multi-frame image, counted from 0."""
    names_frame: bool = False
    """Whether it says so. On a volume, one that does not is on every frame, and so marks nothing."""
    other_images: tuple[str, ...] = ()
    """The other slices of a drawing over several. The box is that on the slice where it is largest."""
    evaluations: tuple[Evaluation, ...] = ()
    segment: int | None = None
    """Its number in a segmentation. Where an SR refers to one, `image_uid` names that until the drawing is placed."""
    plane: Plane | None = None
    """The grid that the box counts in until the drawing is placed on its image, if it has one of its own."""

    def size_mm(self, spacing: tuple[float, float] | None) -> float | None:
        """Its longest diameter on an image of this spacing, if that is known."""
        if not spacing:
            return None
        axis = math.hypot(self.long_axis[0] * spacing[0], self.long_axis[1] * spacing[1])
        if self.shape in ("ruler", "axes"):
            return axis
        return max(axis, self.box.width * spacing[0], self.box.height * spacing[1])


@dataclass(frozen=True, kw_only=True)
class Report:
    """One version of a report, or an addendum to it, from an SR, a PDF or an HL7 message."""

    id: str
    """The SOP instance UID, or a digest of the HL7 report."""
    patient: Patient
    text: str
    status: Literal["preliminary", "final", "corrected", "addendum", "withdrawn"]
    study_uid: str = ""
    accession: str = ""
    other_accessions: tuple[str, ...] = ()
    """The other numbers in an HL7 order, likeliest first. Senders differ in which of them is the accession number."""
    issued: str = ""
    """YYYYMMDDHHMMSS, or as much of it as is known."""
    replaces: tuple[str, ...] = ()
    about: tuple[Code, ...] = ()
    """What its header says that it is about: the procedure, title, body part, specimen, modality or department."""


@dataclass(frozen=True)
class Biopsy:
    """A pathology result for one breast."""

    patient: Patient
    laterality: Side
    pathology: Pathology
    date: str = ""
    """YYYYMMDD, if known."""
    certainty: Certainty = "biopsy"


@dataclass(frozen=True)
class Merge:
    """Two patient IDs that turned out to be one person's."""

    prior: Patient
    surviving: Patient


@dataclass(frozen=True, kw_only=True)
class Instance:
    """What a received DICOM object says, without its pixels."""

    uid: str
    kind: Literal["mammogram", "tomosynthesis", "ct", "drawing", "report", "selection", "rejection", "own", "unused"]
    patient: Patient
    study_uid: str
    series_uid: str = ""
    accession: str = ""
    study_date: str = ""
    created: str = ""
    """YYYYMMDDHHMMSS, or as much of it as is known."""
    reason: str = ""
    """Why an unused object is of no use, in words fit for the asker."""
    unused_as: Literal["", "unstated", "unsupported"] = ""
    """An unstated image counts as a mammogram once it is drawn on. The asker is always told of an unsupported one."""
    laterality: Side = ""
    view: str = ""
    view_modifiers: tuple[str, ...] = ()
    """The codes that make it another view than the usual, such as spot compression."""
    image_type: ImageType = ""
    frames: int = 1
    """How many slices a tomosynthesis volume has, or 0 if that is not known."""
    for_processing: bool = False
    size: tuple[int, int] = (0, 0)
    """An image's columns and rows."""
    spacing: tuple[float, float] | None = None
    """Millimetres a pixel along x and y."""
    planes: tuple[Plane, ...] = ()
    """Where each frame lies, if the image says so."""
    burned_in_text: bool = False
    """Whether an image may bear text: it says so, or it is no modality's original and does not deny it."""
    drawings: tuple[Drawing, ...] = ()
    report: Report | None = None
    references: tuple[str, ...] = ()
    """The instances that a selection or rejection names, a drawing supersedes, or an image is derived from."""
