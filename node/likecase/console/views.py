"""What the pages show of cases, which is also what the API returns."""

from dataclasses import dataclass, field

from likecase.cases import Box, Ground, Patient, Vote
from likecase.wording import Gauge


@dataclass(frozen=True)
class Understanding:
    """A query as it was read. Findings have the terminology's names, and other words are stems."""

    sought: tuple[str, ...]
    possible: tuple[str, ...]
    """Findings that it doubts. They count for less."""
    excluded: tuple[str, ...]
    """What it denies. No hit affirms or suspects any of it."""
    words: tuple[str, ...]
    """Its other words, which break ties. Beside a finding, the parts of the body are not listed."""


@dataclass(frozen=True)
class Passage:
    """A stretch of a report. In order, the passages make up its whole text."""

    text: str
    terms: tuple[str, ...] = ()
    """What a matching sentence shares with the query. It is empty for the text between such sentences."""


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
    picture_mm: float | None
    """How wide the picture is, if that is known."""
    withheld: bool
    """Whether it has pixels that are not shown, since they may bear a patient's name."""
    rank: int
    score: float
    helpful: bool | None = None
    """The user's own feedback."""
    report: str = ""
    """Only in a search by words, like the passages."""
    passages: list[Passage] = field(default_factory=list)


@dataclass(frozen=True)
class CardRow:
    """Some cases to set against others, such as the nearest malignant ones."""

    title: str
    cards: list[Card]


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
    """What was searched for."""
    picture_mm: float | None
    picture_context: float
    """How many times wider than its box a picture is, or 0 if it shows no box."""
    pictures: list[str] = field(default_factory=list)
    """All the slices that are kept of a case that was searched for."""
    understood: Understanding | None = None
    """Only in a search by words."""
    cards: list[Card]
    comparisons: list[CardRow]
    notes: list[str]
    generation: int
    disclaimer: str


@dataclass(frozen=True, kw_only=True)
class Listing:
    total: int
    cards: list[Card]
    preceding: int | None
    following: int | None
    """The values of `before` that give the previous page and the next."""
    facets: dict[str, dict[str, int]]
    """For each filter, the cases with each value that pass the other filters."""


@dataclass(frozen=True, kw_only=True)
class CaseDetails:
    """A case, and whose it is."""

    kind: str
    card: Card
    patient: Patient
    facts: dict[str, str]
    report: str
    evidence: list[Ground]
    pathologies: list[str]
    """What staff may state of its pathology. It is empty for a case that is no lesion."""
    pictures: list[str]
    box: Box | None
    frame: int | None
    """The slice that it was drawn on, if that was one of a tomosynthesis volume."""
    viewer_url: str
    image: str
    """The key of its image, while its file is kept."""
    study: str
    """The key of its study, if it came over DICOM."""
