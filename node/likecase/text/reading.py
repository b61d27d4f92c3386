"""Reads a report for search: its words, its terms, and the findings and diagnoses that it affirms."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from likecase.text.lexicon import Term
from likecase.text.parsing.assertion import State
from likecase.text.parsing.parser import Clause, Parse, Parser
from likecase.text.parsing.retractions import with_retractions
from likecase.text.terminology import Terminology

NOTHING_FOUND = "<nothing found>"
_RULES = 3
"""Raise this when a change of code reads reports differently, so that libraries index them again."""

Role = Literal["finding", "detail", "diagnosis", "incidental", "doubted", "word"]


@dataclass(frozen=True)
class Reading:
    """A report as a search sees it."""

    findings: tuple[str, ...]
    """The terminology's names, never the report's words, so that another patient's record may show them."""
    diagnoses: tuple[str, ...]
    stems: tuple[str, ...]
    """Every word in order, for plain tf-idf."""
    terms: tuple[Term, ...]
    """Every concept and other word in order, denied or not, for the paper's variants."""
    stated: tuple[tuple[str, Role], ...]
    """What the report says is there: its findings and diagnoses, and its other words as often as they occur."""

    @property
    def doubted(self) -> tuple[str, ...]:
        """The findings and diagnoses that are only said to be possible."""
        return tuple(name for name, role in self.stated if role == "doubted")


def joined(readings: Iterable[Reading]) -> Reading:
    """Joins a patient's reports as one text, as in the paper."""
    parts = list(readings)
    findings = tuple(dict.fromkeys(name for part in parts for name in part.findings))
    stated = [entry for part in parts for entry in part.stated if not (findings and entry[0] == NOTHING_FOUND)]
    return Reading(
        findings,
        tuple(dict.fromkeys(name for part in parts for name in part.diagnoses)),
        tuple(stem for part in parts for stem in part.stems),
        tuple(term for part in parts for term in part.terms),
        tuple(stated),
    )


def joined_within(groups: Sequence[Hashable], readings: Sequence[Reading | None]) -> list[Reading | None]:
    """Gives each reading all those of its group, joined."""
    members = defaultdict(list)
    for group, reading in zip(groups, readings, strict=True):
        if reading:
            members[group].append(reading)
    whole = {group: joined(parts) for group, parts in members.items()}
    return [whole.get(group) for group in groups]


def affirmed(report: Reading, diagnosis: Reading) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the findings and the diagnoses of a case that has a report, a stated diagnosis or both."""
    return joined([report, diagnosis]).findings, joined([diagnosis, report]).diagnoses


class Reader:
    """Reads by the shipped terminologies, and then a site's own. Threads may share one."""

    def __init__(self, extra_terminologies: Sequence[Path] = ()) -> None:
        self.terminology = Terminology(extra_terminologies)
        self.name = f"{_RULES}-{self.terminology.digest}"

    @cached_property
    def parser(self) -> Parser:
        """Built when first used, since it is large and most processes need only the name."""
        return Parser(self.terminology)

    def read(self, text: str) -> Reading:
        """Raises UnusableError for a report that is too long."""
        terminology, parse = self.terminology, self.parser.parse(text)
        clauses = self._body(parse)
        kinds, implied = terminology.kinds, terminology.implied
        mentions = [mention for clause in clauses for mention in clause.mentions]
        clinical = [mention for mention in mentions if mention.name in terminology.clinical]
        named = [name for name, state, _ in clinical if state == State.AFFIRMED]
        affirmed = implied(named)
        roles = {name: self._role(name) for name in affirmed}
        if set(roles.values()) <= {"incidental"} and any(State.DENIED in clause.states for clause in clauses):
            roles[NOTHING_FOUND] = "diagnosis"
        for name in implied(name for name, state, _ in clinical if state == State.DOUBTED):
            roles.setdefault(name, "doubted")
        words = [name for name, state, _ in mentions if state == State.AFFIRMED and name not in terminology.clinical]
        for terms, states, *_ in clauses:
            words += [t.name for t, s in zip(terms, states, strict=True) if t.kind == "word" and s == State.AFFIRMED]
        # "Lung nodule" needs no "nodule" beside it.
        broader = implied(other for name in named for other in terminology.implies.get(name, ()))
        shown = [name for name in affirmed if not (name in broader and name in terminology.sited)]
        return Reading(
            findings=tuple(name for name in shown if kinds[name] == "finding"),
            diagnoses=tuple(name for name in shown if kinds[name] == "diagnosis"),
            stems=tuple(stem for stem in parse.stems if stem[0].isalpha()),
            terms=tuple(term for term in parse.terms if term.kind not in ("mark", "number")),
            stated=(*roles.items(), *((word, "word") for word in words)),
        )

    def clauses(self, text: str) -> list[Clause]:
        """Returns the clauses of a report's own observations, without history, advice or boilerplate."""
        return self._body(self.parser.parse(text))

    def _body(self, parse: Parse) -> list[Clause]:
        return [clause for clause in with_retractions(parse.clauses, self.terminology) if clause.section == "body"]

    def _role(self, name: str) -> Role:
        terminology = self.terminology
        if name in terminology.lists["incidental"]:
            return "incidental"
        if terminology.kinds[name] == "diagnosis":
            return "diagnosis"
        refines = any(other not in terminology.lists["incidental"] for other in terminology.implies.get(name, ()))
        return "detail" if refines or name in terminology.lists["details"] else "finding"
