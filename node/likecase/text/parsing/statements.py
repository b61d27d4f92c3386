"""A sentence as the rules of structure see it: its clauses joined again, with its dates and its modalities."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from likecase.text.lexicon import Term
from likecase.text.parsing.assertion import State
from likecase.text.parsing.parser import Clause, Mention
from likecase.text.parsing.sections import Section
from likecase.text.records import Modality, Span
from likecase.text.tokens import Gap

MODALITIES: dict[str, Modality] = {
    "mammography": "mammography",
    "mammographic view": "mammography",
    "ultrasound": "ultrasound",
    "echo pattern": "ultrasound",
    "MRI": "MRI",
    "CT": "CT",
    "nuclear medicine": "nuclear medicine",
}
_YEAR = re.compile(r"(?:.*\D)?((?:19|20)\d\d)")
_FILLERS = {"preposition", "article", "definite", "breast", "left", "right", "bilateral", "examination", "screening"}
_FILLERS |= {"benign", "malignancy", "biopsy", "ultrasound"}


@dataclass(eq=False, slots=True)
class Statement:
    """A sentence, or the part of one from a heading on."""

    terms: list[Term]
    states: list[State]
    mentions: list[Mention]
    clauses: list[tuple[int, int]]
    """The bounds of its clauses."""
    gap: Gap
    heading: str
    section: Section
    span: Span
    addendum: int
    names: list[str] = field(init=False)
    words: frozenset[str] = field(init=False)
    modalities: dict[int, Modality] = field(init=False)
    """By place, the modalities that it says were used for this report."""

    def __post_init__(self) -> None:
        self.names = [term.name for term in self.terms]
        self.words = frozenset(self.names)
        used = (at for at in self.places(*MODALITIES) if not self.is_earlier(at) and not self.is_advised(at))
        self.modalities = {at: MODALITIES[self.names[at]] for at in used}

    def has(self, *names: str) -> bool:
        return not self.words.isdisjoint(names)

    def places(self, *names: str, up_to: State = State.DENIED) -> list[int]:
        """Finds the terms with these names, of which no more than `up_to` is said."""
        if self.words.isdisjoint(names):
            return []
        return [at for at, name in enumerate(self.names) if name in names and self.states[at] <= up_to]

    def near(self, place: int, before: int, after: int) -> set[str]:
        """Returns the names of the terms around a place."""
        return set(self.names[max(place - before, 0) : place + after + 1])

    def clause_at(self, place: int) -> tuple[int, int]:
        return next(bounds for bounds in self.clauses if place < bounds[1])

    def years(self) -> Iterator[tuple[int, int]]:
        """Yields the place and number of each year."""
        for place, term in enumerate(self.terms):
            if term.kind == "number" and (year := _YEAR.fullmatch(term.name)):
                yield place, int(year[1])

    def is_earlier(self, place: int) -> bool:
        """Tells whether "prior" qualifies a term, as in "the previous left mammogram"."""
        if self.names[place] in MODALITIES and self._is_compared_with(place):
            return True
        start = place
        while start and (self.names[start - 1] in _FILLERS or self.terms[start - 1].kind in ("word", "number")):
            start -= 1
        end = place + 1 + (self.names[place + 1 : place + 2] == ["breast"])
        return not {"prior", "comparison"}.isdisjoint(self.names[max(start - 1, 0) : start]) or (
            self.names[end : end + 1] in (["prior"], ["anterior"])
        )

    def _is_compared_with(self, place: int) -> bool:
        """Tells "comparison is made with today's mammogram" and "the mammogram of 2020"."""
        start = max(self.clause_at(place)[0], place - 7)
        lead = self.terms[start:place]
        compares = "comparison" in self.names[start:place] and not any(t.clinical or t.cue == "," for t in lead)
        is_dated = self.names[place + 1 : place + 2] == ["preposition"] and any(
            at == place + 2 for at, _ in self.years()
        )
        return compares or is_dated or "ago" in self.near(place, 0, 4)

    def is_advised(self, place: int) -> bool:
        """Tells whether an exam or a biopsy is only recommended or possible."""
        start, end = self.clause_at(place)
        if self.states[place] in (State.DOUBTED, State.GENERAL):
            return True
        if self.names[place] in MODALITIES and ":" in self.near(place, 0, 2):  # "Ultrasound correlation:"
            return False
        for step, stop in ((-1, start - 1), (1, end)):
            for at in range(place + step, stop, step):
                term = self.terms[at]
                if term.name in ("recommended", "pending") or (term.cue == "doubts" and at == place + 1):
                    return True
                if term.cue == ":" or term.kind == "diagnosis" or term.name == "benign":
                    break
                if step < 0 and term.clinical:
                    break
                if step > 0 and term.cue == "verb" and "recommended" not in self.near(at, 0, 3):
                    break
        return False


def statements(clauses: Sequence[Clause]) -> list[Statement]:
    """Joins the clauses of each sentence. Legends are left out."""
    starts = [number for number, clause in enumerate(clauses) if clause.gap != Gap.CLAUSE]
    return [_joined(clauses[a:b]) for a, b in pairwise([*starts, len(clauses)]) if clauses[a].section != "legend"]


def _joined(clauses: Sequence[Clause]) -> Statement:
    first = clauses[0]
    terms, states, mentions, bounds = first.terms, first.states, first.mentions, [(0, len(first.terms))]
    for clause in clauses[1:]:
        start = len(terms)
        terms, states = terms + clause.terms, states + clause.states
        mentions = mentions + [mention._replace(place=mention.place + start) for mention in clause.mentions]
        bounds.append((start, len(terms)))
    return Statement(
        terms, states, mentions, bounds, first.gap, first.heading, first.section, first.span, first.addendum
    )
