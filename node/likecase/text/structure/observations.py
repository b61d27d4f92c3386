"""One mention of a finding, with all that its sentence says of it."""

from dataclasses import dataclass, field

from likecase.text.parsing.assertion import State
from likecase.text.parsing.statements import Statement
from likecase.text.records import Modality, Organ

_ARTICLE_REACH = 8


@dataclass(slots=True)
class Observation:
    """One mention of a finding."""

    name: str
    organ: Organ
    state: State
    sides: str | None
    statement: Statement
    place: int
    part: int
    site: frozenset[str] = frozenset()
    size_mm: float | None = None
    seen_by: frozenset[Modality] = frozenset()
    descriptors: list[str] = field(default_factory=list)
    """Its shape, margins and the like."""
    several: bool = False
    referred_to: bool = False
    """It is spoken of, and not said to be seen: "at the site of the mass"."""
    attached: bool = False
    """It belongs to a mass, or says what the mass is: "a mass with calcifications", "likely a cyst"."""

    def follows(self, *names: str, within: int = 6) -> bool:
        """Tells whether one of the terms comes shortly before it, with no other finding between."""
        terms = self.statement.terms
        for at in range(self.place - 1, max(self.place - within, 0) - 1, -1):
            if terms[at].name in names:
                return True
            if terms[at].name in ("mass", "nodule") or terms[at].cue == ":":
                break
        return terms[self.place].name in names

    @property
    def refers_back(self) -> bool:
        """Whether it is "the mass" rather than "a mass", or "in the breast, mass"."""
        for term in reversed(self.statement.terms[max(self.place - _ARTICLE_REACH, 0) : self.place]):
            if term.name == "definite":
                lead = self.statement.names[max(self.place - 2, 0) : self.place]
                return not ("breast" in lead and "," in lead) and not self._after_preposition()
            if term.name in ("article", "preposition", ":") or term.cue in ("verb", "opens", "denies", "denies_around"):
                return False
        return False

    def _after_preposition(self) -> bool:
        """Tells "in the left breast 9 mm mass", where "the" is the breast's, from "the left breast mass"."""
        lead = self.statement.names[max(self.place - _ARTICLE_REACH, 0) : self.place]
        return "breast" in lead[:-1] and "preposition" in lead and "mm" in lead[-4:]
