"""Splits a sentence into clauses, and a clause into items. Verbs mark clauses, which reports often join by commas."""

from collections.abc import Sequence
from itertools import pairwise

from likecase.text.lexicon import Term

VERBS = {"verb", "opens", "denied", "normal", "gone", "denies_around", "gone_around"}
NEGATIONS = {"denies", "nor", "denies_next", "normal", "removes", "denied", "gone", "denies_around", "gone_around"}
JOINS = {",", "and"}
_OPENS = ("opens", "denies_around", "gone_around")


def clauses(terms: list[Term]) -> list[list[Term]]:
    """Splits a sentence's terms into clauses."""
    starts, verb = [0], None
    for place, term in enumerate(terms):
        if not (cue := term.cue):
            continue
        if cue in ("ends", ";") or (cue == "with" and terms[place - 1].cue == ","):
            starts.append(place)
            verb = None
        elif terms[place - 1].cue in JOINS and (cue == "opens" or (cue in _OPENS and has_object(terms, place))):
            starts.append(place)
            verb = place
        elif cue in VERBS:
            if verb is not None and (join := _join_between(terms, verb, place)):
                starts.append(join)
            verb = place
    return [terms[start:end] for start, end in pairwise([*starts, len(terms)]) if start < end]


def has_object(terms: Sequence[Term], verb: int) -> bool:
    """Tells "no se observan nódulos" from "el nódulo no se observa en este estudio"."""
    if verb + 1 == len(terms):
        return False
    following = terms[verb + 1]
    ends = following.kind == "mark" or following.cue in ("with", "and", "ends")
    return not ends and following.name not in ("preposition", "to", "now", "prior", "bilateral", "pronoun")


def _join_between(terms: Sequence[Term], verb: int, next_verb: int) -> int | None:
    """Finds where one verb's clause gives way to the next one's."""
    joins = [place for place in range(verb + 1, next_verb) if terms[place].cue in JOINS]
    if not joins:
        return None
    # A list follows "there is", but comes before "is seen".
    commas = [place for place in joins if terms[place].cue == ","]
    list_follows = terms[verb].cue in _OPENS or terms[verb + 1].cue == "denies"
    if list_follows:
        return next((p for p in joins if terms[p + 1].cue == "denies"), commas[-1] if commas else joins[-1])
    return commas[0] if commas else next((p for p in joins if terms[p + 1].cue == "denies"), joins[-1])


def item_around(terms: Sequence[Term], place: int) -> tuple[int, int]:
    """Finds the bounds of the stretch between commas or "and"s that holds a place."""
    start = next((at + 1 for at in range(place - 1, -1, -1) if terms[at].cue in JOINS), 0)
    return start, next((at for at in range(place, len(terms)) if terms[at].cue in JOINS), len(terms))


def item_start(terms: Sequence[Term], place: int) -> int:
    """Finds the place just after the last comma or open bracket."""
    depth = 0
    for before in range(place - 1, -1, -1):
        mark = terms[before].cue
        depth += (mark == ")") - (mark == "(")
        if depth < 0 or (mark == "," and not depth and before < place - 1):
            return before + 1
    return 0


def is_statement(terms: Sequence[Term], start: int) -> bool:
    """Tells whether an item is of one finding in particular ("a small nodule"), as an item of a denied list is not."""
    item = terms[start : item_around(terms, start)[1]]
    verb = next((place for place, term in enumerate(item) if term.cue in VERBS), None)
    return any(term.clinical for term in item) and any(term.cue == "particular" for term in item[:verb])
