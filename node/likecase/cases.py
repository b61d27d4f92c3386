"""What every part of Likecase talks about: cases, the evidence for them, and answers."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Label = Literal["mass", "normal"]
Side = Literal["L", "R", ""]
Pathology = Literal["benign", "malignant", ""]
Certainty = Literal["biopsy", "without biopsy", "opinion", ""]
"""How a fact is known: from tissue, as benign by follow-up or by its looks, or as a reader's opinion. Or not known."""
Picture: TypeAlias = Annotated["NDArray[np.uint8]", "grey pixels, ready to be shown"]
DrawnShape = Literal["ruler", "axes", "box", "ellipse", "outline", "segmentation", ""]
"""Axes are a long and a short one that cross. Format 1 stored no shape."""

_UNIDENTIFIED = "unidentified-"


@dataclass(frozen=True)
class Patient:
    """A patient ID and its issuer, which viewers often drop."""

    id: str
    issuer: str = ""

    @classmethod
    def unidentified(cls, study_uid: str, issuer: str = "") -> Patient:
        """A stand-in for the patient of a study that has no ID, so that such patients do not all become one."""
        return cls(_UNIDENTIFIED + hashlib.sha256(study_uid.encode()).hexdigest()[:24], issuer)

    @property
    def is_identified(self) -> bool:
        return bool(self.id) and not self.id.startswith(_UNIDENTIFIED)

    def may_be(self, other: Patient) -> bool:
        """Whether the two can be one person: a missing issuer matches any."""
        return self.id == other.id and (not self.issuer or not other.issuer or self.issuer == other.issuer)


@dataclass(frozen=True)
class Box:
    """A rectangle in an image's own pixels. (0, 0) is the top left corner of the top left pixel."""

    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def outline(self) -> list[tuple[float, float]]:
        """The corners as a closed polyline."""
        right, bottom = self.x + self.width, self.y + self.height
        return [(self.x, self.y), (right, self.y), (right, bottom), (self.x, bottom), (self.x, self.y)]

    def holds(self, point: tuple[float, float]) -> bool:
        return self.x <= point[0] <= self.x + self.width and self.y <= point[1] <= self.y + self.height

    def overlap(self, other: Box) -> float:
        """Intersection over union."""
        width = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        height = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        if width <= 0 or height <= 0:
            return 0.0
        return width * height / (self.width * self.height + other.width * other.height - width * height)


# Pixels


@dataclass(frozen=True, eq=False)
class Image:
    """A normalised grey image: dense tissue is bright and padding is 0."""

    pixels: NDArray[np.uint8]
    spacing: tuple[float, float] | None = None
    """Millimetres a pixel along x and y."""


@dataclass(frozen=True, eq=False)
class Volume:
    """Axial CT slices from head to foot, front of the patient at the top, her right on the left."""

    voxels: NDArray[np.int16] | NDArray[np.uint8]
    """Hounsfield units as int16, or a teaching file's windowed grey levels as uint8. Axes z, y, x."""
    spacing: tuple[float, float, float] | None = None
    """Millimetres a voxel along z, y and x."""


# Cases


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


# Evidence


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
    kind: Literal["mammogram", "ct", "drawing", "report", "selection", "rejection", "own", "unused"]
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


# Answers


@dataclass(frozen=True, kw_only=True, eq=False)
class Match:
    """A neighbour as another patient's record may show it: a reference, pixels and terminology."""

    reference: str
    rank: int
    score: float
    """Similarity, from 0 to 1."""
    label: str | None = None
    pathology: Pathology = ""
    certainty: Certainty = ""
    histology: str = ""
    shape: str = ""
    margins: str = ""
    findings: tuple[str, ...] = ()
    diagnoses: tuple[str, ...] = ()
    reported: bool = False
    size_mm: float | None = None
    """The longer side of its box."""
    traits: tuple[str, ...] = ()
    """What else its kind says of it, in a few words each."""
    picture_mm: float | None = None
    """How wide its picture is, if that is known."""
    picture: Picture | None = None
    credit: str = ""


@dataclass(frozen=True)
class Precedent:
    """How the cases turned out that got about the same vote when it was measured."""

    cases: int
    positives: int
    shipped: bool
    """Whether they are a public collection's, and not this library's."""


@dataclass(frozen=True)
class Tally:
    """The vote for one class or finding."""

    term: str
    vote: float
    """From 0 to 1, as if the term applied to half of the library: above 0.5 it is likelier here than in general."""
    count: int
    library_share: float
    precedent: Precedent | None = None
    """A raw vote has none, and is never given."""
    voters: int = 0
    """How many cases voted, where they are not the voters of the whole `Vote`."""


@dataclass(frozen=True)
class Vote:
    """The tallies of the most similar cases, or the reason for giving none."""

    tallies: tuple[Tally, ...] = ()
    """One for each class or finding that was voted on, the most telling first. Look one up with `tally`."""
    voters: int = 0
    abstention: str = ""
    withheld: tuple[tuple[str, str], ...] = ()
    """The terms that get no vote although others may, each with the reason."""

    def tally(self, term: str) -> Tally | None:
        """The tally of a class or finding, if it was voted on."""
        return next((tally for tally in self.tallies if tally.term == term), None)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A row of cases to set against another, such as the nearest malignant ones."""

    title: str
    matches: tuple[Match, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """What was found for one region, exam or report."""

    vote: Vote
    matches: tuple[Match, ...]
    picture: Picture | None = None
    image_uid: str = ""
    frame: int = 0
    """The frame of a multi-frame image that the box lies on, counted from 0."""
    box: Box | None = None
    where: str = ""
    """The region's view in words, such as "Left MLO"."""
    proposed: bool = False
    size_mm: float | None = None
    picture_mm: float | None = None
    comparisons: tuple[Comparison, ...] = ()
    """If there are any, the montage shows them at one scale in place of `matches`."""
    lesion: int = 0
    """The number that the views of one lesion share in an answer. With 0, the result stands alone."""
    kind: str = ""
    """The kind of case that was searched, where that is not the answer's own."""

    @property
    def shown(self) -> list[Match]:
        """Every case that the result names."""
        return [*self.matches, *(match for comparison in self.comparisons for match in comparison.matches)]


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Everything sent back for one request. With no results, the notes say why."""

    kind: str
    """The name of the kind of case that answered, or "reports" for a search by text, or "notice"."""
    results: tuple[Result, ...] = ()
    notes: tuple[str, ...] = ()
    generation: int = 0

    @property
    def lesions(self) -> list[list[Result]]:
        """The results, with the views of one lesion together. All the answer's objects number them in this order."""
        groups: dict[int, list[Result]] = {}
        for place, result in enumerate(self.results, 1):
            groups.setdefault(result.lesion or -place, []).append(result)
        return list(groups.values())
