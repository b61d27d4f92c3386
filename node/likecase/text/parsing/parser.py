"""Parses a report into clauses, each with its section, its concepts and what is said of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from likecase.errors import UnusableError
from likecase.text.lexicon import Term
from likecase.text.parsing import assertion, scopes
from likecase.text.parsing.assertion import State
from likecase.text.parsing.boilerplate import with_boilerplate
from likecase.text.parsing.clauses import VERBS, clauses
from likecase.text.parsing.languages import Languages
from likecase.text.parsing.sections import Passage, Section, in_order_written, passages, sections, with_row_labels
from likecase.text.parsing.sites import Sites
from likecase.text.records import Span
from likecase.text.terminology import Terminology
from likecase.text.tokens import Gap

MAX_CHARACTERS = 500_000
_ITEM_TERMS = 6
_UNMENTIONED = {"word", "irrelevant", "mark", "number"}


class Mention(NamedTuple):
    """A concept at a place in its clause, with its site resolved."""

    name: str
    state: State
    place: int


class Clause(NamedTuple):
    terms: list[Term]
    states: list[State]
    mentions: list[Mention]
    gap: Gap
    heading: str
    """The cue of the heading just before it."""
    section: Section
    span: Span
    """Its whole sentence."""
    addendum: int
    """0 in the report itself, and then each addendum's number."""


class Parse(NamedTuple):
    clauses: list[Clause]
    stems: list[str]
    terms: list[Term]
    """Every term in order, headings included."""
    known: bool
    """Some of it is in a language that has a terminology."""


class Parser:
    def __init__(self, terminology: Terminology) -> None:
        self.languages = Languages(terminology)
        self._sited = terminology.sited
        self._of_lung = terminology.lists["of_lung"]
        self._sites = Sites(terminology)

    def parse(self, text: str) -> Parse:
        """Raises UnusableError for a report of more than MAX_CHARACTERS."""
        if len(text) > MAX_CHARACTERS:
            raise UnusableError(f"the report is longer than {MAX_CHARACTERS:,} characters")
        found = list(self.languages.sentences(text))
        parts = [part for one in found for part in passages(one.terms, one.sentence.gap, one.sentence.span)]
        terms = [term for one in found for term in one.terms]
        main = self._sites.main(Counter(term.name for term in terms if term.kind == "anatomy"))
        stems = [stem for one in found for stem in one.stems]
        return Parse(
            list(self._clauses(in_order_written(with_row_labels(parts)), main)),
            stems,
            terms,
            any(one.known for one in found),
        )

    def _clauses(self, parts: Sequence[Passage], main: str) -> Iterator[Clause]:
        addendum, topic, lead = 0, "", State.AFFIRMED
        earlier = scopes.contrasted_exams([part.terms[part.start :] for part in parts])
        for number, (part, section) in enumerate(zip(parts, with_boilerplate(parts, sections(parts)), strict=True)):
            sentence, gap, heading = part.terms[part.start :], part.gap, part.heading
            if heading == "addendum_heading":
                addendum += 1
                sentence = [term for term in part.terms[: part.start] if term.name == "error"] + sentence  # "Erratum:"
            # Under "Upper abdomen:" a cyst is no lung cyst.
            topic = self._sites.of_label(sentence, "" if gap >= Gap.LINE or heading else topic)
            if lead and (heading or gap == Gap.PARAGRAPH or not _is_list_item(sentence)):
                lead = State.AFFIRMED
            for terms in clauses(sentence) or [[]]:
                states = [max(state, lead) for state in assertion.states(terms)] if lead else assertion.states(terms)
                if number in earlier:
                    states = [max(state, State.PAST) for state in states]
                lead = lead or (_lead_of_list(terms, states) if any(states) else State.AFFIRMED)
                mentions = self._mentions(terms, states, topic or main)
                yield Clause(terms, states, mentions, gap, heading, section, part.span, addendum)
                gap, heading = Gap.CLAUSE, ""

    def _mentions(self, terms: Sequence[Term], states: Sequence[State], main: str) -> list[Mention]:
        mentions = []
        for place, term in enumerate(terms):
            if term.kind in _UNMENTIONED:
                continue
            if (name := term.name) in self._sited:
                mentions += [Mention(n, states[place], place) for n in self._sites.resolve(terms, states, place, main)]
            else:
                mentions.append(Mention(name, states[place], place))
        return [m for m in mentions if m.name not in self._of_lung or not self._sites.is_elsewhere(terms)]


def _lead_of_list(terms: Sequence[Term], states: Sequence[State]) -> State:
    """Returns what a lead such as "The differential includes:" says of the items on the lines below it."""
    for place, term in enumerate(terms):
        if term.cue == ":":
            return states[place]
        if term.clinical or term.kind == "anatomy":
            break
    return State.AFFIRMED


def _is_list_item(terms: Sequence[Term]) -> bool:
    return len(terms) <= _ITEM_TERMS and not any(term.cue in (*VERBS, ":") for term in terms)
