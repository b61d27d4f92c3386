"""What the pages show of cases, which is also what the API returns."""

from dataclasses import dataclass

from likecase.cases import Box, Patient, Vote
from likecase.wording import Gauge


@dataclass(frozen=True, kw_only=True)
class Card:
    """A case in a list. It names no patient."""

    reference: str
    headline: str
    features: str
    label: str | None
    pathology: str
    picture: str
    """A JPEG as a data URL, or empty."""
    rank: int
    score: float
    helpful: bool | None = None
    """The user's own feedback."""
    report: str = ""
    """Only in a search by words."""


@dataclass(frozen=True, kw_only=True)
class Gallery:
    """The answer to a search. `query` and `box` name the search in feedback."""

    kind: str
    query: str
    box: str
    verdict: str
    details: list[str]
    vote: Vote
    gauge: Gauge | None
    picture: str
    cards: list[Card]
    notes: list[str]
    generation: int
    disclaimer: str


@dataclass(frozen=True, kw_only=True)
class Listing:
    total: int
    cards: list[Card]
    following: int | None
    """The value of `before` that gives the next page."""
    facets: dict[str, dict[str, int]]
    """For each filter, the cases of this kind with each value."""


@dataclass(frozen=True, kw_only=True)
class CaseDetails:
    """A case, and whose it is."""

    kind: str
    card: Card
    patient: Patient
    facts: dict[str, str]
    report: str
    pictures: list[str]
    box: Box | None
    viewer_url: str
    image: str
    """The key of its image, while its file is kept."""
    study: str
    """The key of its study, if it came over DICOM."""
