"""Explains a search of the reports: how the query was understood, and which sentences of a hit match it."""

from collections import defaultdict
from collections.abc import Iterator

from likecase.console.views import Passage, Understanding
from likecase.text.parsing.assertion import State
from likecase.text.parsing.parser import Clause
from likecase.text.reading import Reader

_PRESENT = State.AFFIRMED, State.DOUBTED
_SHORT_QUERY_WORDS = 16
"""In a longer text, a denied word that is no finding is mostly a report's phrasing, and so excludes nothing."""


def understand(reader: Reader, query: str) -> Understanding:
    """Read a query. What it both affirms and denies, as for the two sides, is sought."""
    reading = reader.read(query)
    stated = {name for name, _ in reading.stated}
    denied = []
    for clause in reader.clauses(query):
        names = [name for name, state in _named(clause) if state == State.DENIED]
        findings = [name for name in names if _is_finding(reader, name)]
        unknown = [name for name in names if name not in reader.terminology.kinds]
        denied += findings or (unknown if len(query.split()) <= _SHORT_QUERY_WORDS else [])
    sought = reading.findings + reading.diagnoses
    words = dict.fromkeys(name for name, role in reading.stated if role == "word")
    return Understanding(
        sought=sought,
        possible=reading.doubted,
        excluded=tuple(name for name in dict.fromkeys(denied) if name not in stated),
        words=tuple(word for word in words if not (sought and reader.terminology.kinds.get(word) == "anatomy")),
    )


def explain(reader: Reader, query: Understanding, report: str) -> list[Passage] | None:
    """Split a report at the sentences that match a query. Returns None if it has something that the query excludes."""
    implied = reader.terminology.implied
    wanted = implied([*query.sought, *query.possible])
    findings: dict[tuple[int, int], list[str]] = defaultdict(list)
    words: dict[tuple[int, int], list[str]] = defaultdict(list)
    for clause in reader.clauses(report):
        named = list(_named(clause))
        present = implied(name for name, state in named if state in _PRESENT)
        if not present.keys().isdisjoint(query.excluded):
            return None
        absent = [f"no {name}" for name, state in named if state == State.DENIED and name in query.excluded]
        findings[clause.span] += [name for name in present if name in wanted] + absent
        words[clause.span] += [name for name in present if name in query.words]
    # In a pasted report most sentences share some word. Words then mark only a report that shares no finding.
    by_words = len(query.words) <= _SHORT_QUERY_WORDS // 2 or not any(findings.values())
    passages, done = [], 0
    for start, end in sorted(findings):
        if start >= done and (terms := findings[start, end] + words[start, end] * by_words):
            passages += [Passage(report[done:start]), Passage(report[start:end], tuple(dict.fromkeys(terms)))]
            done = end
    return [passage for passage in (*passages, Passage(report[done:])) if passage.text]


def _named(clause: Clause) -> Iterator[tuple[str, State]]:
    """The concepts and other words of a clause, each with what is said of it."""
    yield from ((mention.name, mention.state) for mention in clause.mentions)
    yield from (
        (term.name, state) for term, state in zip(clause.terms, clause.states, strict=True) if term.kind == "word"
    )


def _is_finding(reader: Reader, name: str) -> bool:
    return name in reader.terminology.clinical
