"""The terms that cases, evidence and answers share: patients, boxes and labels."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Literal

Label = Literal["mass", "normal"]
Side = Literal["L", "R", ""]
ImageType = Literal["", "synthesised", "slice"]
"""A 2-D exposure, or from breast tomosynthesis a synthesised 2-D view or a slice of the volume."""
Pathology = Literal["benign", "malignant", ""]
Certainty = Literal["biopsy", "without biopsy", "opinion", ""]
"""How a fact is known: from tissue, as benign by follow-up or by its looks, or as a reader's opinion. Or not known."""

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
