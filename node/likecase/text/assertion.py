"""Splits a sentence into clauses, and decides what each clause affirms.

Cues with scopes, in the manner of NegEx and ConText. Verbs mark the clauses, since reports often join them by commas.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import pairwise

from likecase.text.lexicon import Term

_VERBS = {"verb", "opens", "denied", "normal"}
_JOINS = {",", "and"}
_LABEL_TERMS = 4


class State(IntEnum):
    """Where scopes overlap, the greater holds."""

    AFFIRMED = 0
    DOUBTED = 1
    PAST = 2
    DENIED = 3


_FORWARD = {"denies": State.DENIED, "doubts": State.DOUBTED, "past": State.PAST}
_SCOPED = {*_FORWARD, "denies_next", "denied", "normal", "doubted", "?"}


def clauses(terms: list[Term]) -> list[list[Term]]:
    starts, verb = [0], None
    for place, term in enumerate(terms):
        if not (cue := term.cue):
            continue
        if cue in ("ends", ";") or (cue == "with" and terms[place - 1].cue == ","):
            starts.append(place)
            verb = None
        elif cue == "opens" and terms[place - 1].cue in _JOINS:
            starts.append(place)
            verb = place
        elif cue in _VERBS:
            if verb is not None and (join := _join_between(terms, verb, place)):
                starts.append(join)
            verb = place
    return [terms[start:end] for start, end in pairwise([*starts, len(terms)]) if start < end]


def _join_between(terms: Sequence[Term], verb: int, next_verb: int) -> int | None:
    """Where one verb's clause gives way to the next one's."""
    joins = [place for place in range(verb + 1, next_verb) if terms[place].cue in _JOINS]
    if not joins:
        return None
    # A list follows "there is", but comes before "is seen".
    commas = [place for place in joins if terms[place].cue == ","]
    list_follows = terms[verb].cue == "opens" or terms[verb + 1].cue == "denies"
    if list_follows:
        return next((p for p in joins if terms[p + 1].cue == "denies"), commas[-1] if commas else joins[-1])
    return commas[0] if commas else next((p for p in joins if terms[p + 1].cue == "denies"), joins[-1])


def states(terms: Sequence[Term]) -> list[State]:
    """The state of each term of a clause."""
    found = [State.AFFIRMED] * len(terms)
    for place, term in enumerate(terms):
        if term.cue in _SCOPED:
            for state, start, end in _scopes(terms, place):
                found[start:end] = [state if state > held else held for held in found[start:end]]
    return found


def _scopes(terms: Sequence[Term], place: int) -> Iterator[tuple[State, int, int]]:
    cue = terms[place].cue
    answers_label = 0 < place <= _LABEL_TERMS + 1 and terms[place - 1].cue == ":"
    if cue in _FORWARD:
        yield _FORWARD[cue], place, _reach(terms, place)
        if answers_label or (place == len(terms) - 1 and cue != "past"):  # "Effusion: no", "pneumonia is possible"
            yield _FORWARD[cue], _item_start(terms, place), place
    elif cue == "denies_next":
        yield State.DENIED, 0 if answers_label else place, place + 2
    elif cue == "denied":
        yield State.DENIED, _list_start(terms, place), place + 1
        if all(term.kind in ("mark", "irrelevant") for term in terms[:place]):  # "Absent: effusion"
            yield State.DENIED, place, _reach(terms, place)
    elif cue == "normal":
        yield State.DENIED, _item_start(terms, place), place + 1
    elif cue == "doubted":
        yield State.DOUBTED, _item_start(terms, place), place
    else:
        yield State.DOUBTED, _questioned(terms, place), _reach(terms, place) if place == 0 else place


def _reach(terms: Sequence[Term], cue: int) -> int:
    """Where a forward scope ends: it runs along a list, and stops at a statement of its own."""
    start = _item_start(terms, cue)
    # In "a nodule without calcification, effusion" the cue only describes the nodule.
    describes = any(term.clinical for term in terms[start:cue])
    last_or = max((place for place, term in enumerate(terms) if term.cue == "or"), default=0)
    depth = 0
    for place in range(cue + 1, len(terms)):
        mark = terms[place].cue
        depth += (mark == "(") - (mark == ")")
        if depth < 0 or (mark == "with" and describes) or mark == "pseudo":
            return place
        if mark in _JOINS and not depth and place > last_or and (describes or _is_statement(terms, place + 1)):
            return place
    return len(terms)


def _is_statement(terms: Sequence[Term], start: int) -> bool:
    """Whether an item tells of one finding in particular ("a small nodule"), as an item of a denied list does not."""
    item = terms[start : item_around(terms, start)[1]]
    verb = next((place for place, term in enumerate(item) if term.cue in _VERBS), None)
    return any(term.clinical for term in item) and any(term.cue == "particular" for term in item[:verb])


def item_around(terms: Sequence[Term], place: int) -> tuple[int, int]:
    """The bounds of the stretch between commas or "and"s that holds a place."""
    start = next((at + 1 for at in range(place - 1, -1, -1) if terms[at].cue in _JOINS), 0)
    return start, next((at for at in range(place, len(terms)) if terms[at].cue in _JOINS), len(terms))


def _item_start(terms: Sequence[Term], place: int) -> int:
    """Just after the last comma or open bracket."""
    depth = 0
    for before in range(place - 1, -1, -1):
        mark = terms[before].cue
        depth += (mark == ")") - (mark == "(")
        if depth < 0 or (mark == "," and not depth and before < place - 1):
            return before + 1
    return 0


def _list_start(terms: Sequence[Term], cue: int) -> int:
    """Where a backward scope ends."""
    start = _item_start(terms, cue)
    alternatives = any(term.cue == "or" for term in terms[start:cue])
    while start and terms[start - 1].cue == ",":
        earlier = _item_start(terms, start - 1)
        is_subject = not any(term.clinical for term in terms[start:cue])  # "the nodule, seen before, has gone"
        if not alternatives and not is_subject and _is_statement(terms, earlier):
            break
        start = earlier
    return start


def _questioned(terms: Sequence[Term], mark: int) -> int:
    """A question mark doubts what is in its brackets, or else the last finding named."""
    start = _item_start(terms, mark)
    if start and terms[start - 1].cue == "(":
        return start
    return next((place for place in range(mark - 1, start, -1) if terms[place].clinical), start)
