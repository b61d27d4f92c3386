"""Tells from one sentence that tissue was sampled, when, and which of its words are the result."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from likecase.text.parsing.assertion import State
from likecase.text.parsing.statements import Statement
from likecase.text.structure.breast_findings import NODES
from likecase.text.structure.sides import side_groups
from likecase.text.structure.subject import SAMPLING

_SURGERY = ("lumpectomy", "mastectomy")


def pieces(statement: Statement) -> Iterator[tuple[int, int]]:
    """Cuts a sentence into its clauses, and those again where they pass to another side or to the lymph nodes."""
    terms, sides = statement.terms, side_groups(statement)
    for start, end in statement.clauses:
        marks = [at for at in range(start, end) if at in sides or terms[at].name in (*NODES, "axilla")]
        for last, mark in pairwise(marks):
            joins = [at for at in range(max(last, start), mark) if terms[at].cue in (",", "and")]
            has_result = any(
                t.kind == "diagnosis" or t.name == "benign" for t in terms[start : joins[-1] if joins else start]
            )
            if joins and has_result:
                yield start, joins[-1]
                start = joins[-1]
        yield start, end


def sampled_at(statement: Statement, start: int, end: int, is_result: bool) -> list[int]:
    """Finds the words in a piece that say that tissue was sampled, and not that it should be."""
    if statement.has("family"):
        return []
    places = statement.places(*SAMPLING, "proven", *(_SURGERY if is_result else ()), up_to=State.GONE)
    return [at for at in places if start <= at < end and not statement.is_advised(at)]


def is_result_of(statement: Statement, place: int, sampled: Sequence[int]) -> bool:
    """Tells "biopsy: benign" and "biopsy-proven cancer" from a diagnosis that only shares a sentence with a biopsy."""
    for at in sampled:
        if statement.names[at] == "proven" and abs(at - place) <= 6:
            return True
        between = statement.terms[at + 1 : place]
        if at < place and (
            not between
            or any(t.cue in (":", "verb", "(") or t.name in ("result", "compatible", "observed") for t in between)
        ):
            return True
        if at < place and statement.names[at] == "histology":
            return True
        if statement.names[place + 1 : at] == ["preposition"]:
            return True
    return False


def is_history(statement: Statement, sampled: Sequence[int], is_result: bool, latest: int) -> bool:
    """Tells whether a biopsy belongs to the history. In a result's own text, a full date is that of this biopsy."""
    if any(statement.states[at] == State.PAST or statement.is_earlier(at) for at in sampled):
        return True
    for place, year in statement.years():
        around = [term for term in statement.terms[max(place - 4, 0) : place + 2] if term.kind == "number"]
        is_full = len(around) > 1 or statement.names[place] != str(year)
        if not is_result or not is_full or year < latest - 1:
            return True
    return statement.has("ago")
