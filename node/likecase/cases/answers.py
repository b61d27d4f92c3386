"""What a search finds, and what is sent back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from likecase.cases.common import Box, Certainty, ImageType, Pathology
from likecase.cases.pixels import Picture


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
    image_type: ImageType = ""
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
    examined: Mapping[str, bool] = field(default_factory=dict)
    """Where regions were proposed in a whole study: each image's UID, and whether it could be searched."""

    @property
    def lesions(self) -> list[list[Result]]:
        """The results, with the views of one lesion together. All the answer's objects number them in this order."""
        groups: dict[int, list[Result]] = {}
        for place, result in enumerate(self.results, 1):
            groups.setdefault(result.lesion or -place, []).append(result)
        return list(groups.values())
