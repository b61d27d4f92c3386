"""Decides what a clause says of each term: that it is there, doubted, only spoken of, past, gone or denied.

Cues have scopes, forward or backward, as in NegEx (Chapman et al. 2001) and ConText (Harkema et al. 2009). As in the
CheXpert labeler (Irvin et al. 2019), "cannot exclude" is matched before "not", and alternatives are doubted.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum

from likecase.text.lexicon import Term
from likecase.text.parsing import scopes
from likecase.text.parsing.clauses import JOINS, NEGATIONS, VERBS, has_object, item_around, item_start


class State(IntEnum):
    """What is said of a term. Where scopes overlap, the greater holds."""

    AFFIRMED = 0
    DOUBTED = 1
    GENERAL = 2
    """Named, but not said to be there or not: "may obscure masses", or a form's empty field."""
    PAST = 3
    GONE = 4
    DENIED = 5


Scope = tuple[State, int, int]

_FORWARD = {
    "denies": State.DENIED,
    "nor": State.DENIED,
    "doubts": State.DOUBTED,
    "versus": State.DOUBTED,
    "supposes": State.GENERAL,
    "past": State.PAST,
    "removes": State.GONE,
}
_BACKWARD = {"denied": State.DENIED, "gone": State.GONE, "denies_around": State.DENIED, "gone_around": State.GONE}
_OWN_ITEM = {"normal": State.DENIED, "doubted": State.DOUBTED, "supposed": State.GENERAL}
_SCOPED = {
    *_FORWARD,
    *_BACKWARD,
    *_OWN_ITEM,
    "denies_next",
    "earlier",
    "hedges",
    "prefers",
    "aside_heading",
    "or",
    "?",
    ":",
}
_DATES = {"ago", *map(str, range(1900, 2100))}
_SCOPED_NAMES = {"protocol", "history", "no change", "artifact", "called", *_DATES}
_NOT_HEDGES = ("history", "comparison", "prior")
"""Within a sentence, other headings of the history ("clinical suspicion") hedge the diagnoses after them."""
_NEAR = 4
_DESCRIBING = ("spiculated", "calcification", "cavitation", "ground-glass opacity")


def states(terms: Sequence[Term]) -> list[State]:
    """Returns the state of each term of a clause."""
    found = [State.AFFIRMED] * len(terms)
    for place, term in enumerate(terms):
        if term.cue in _SCOPED or term.name in _SCOPED_NAMES:
            for state, start, end in _scopes(terms, place):
                found[start:end] = [state if state > held else held for held in found[start:end]]
    return found


def _scopes(terms: Sequence[Term], place: int) -> Iterator[Scope]:
    cue = terms[place].cue
    if cue in ("or", "versus"):
        yield from _alternatives(terms, place)
    if cue in _FORWARD:
        yield _FORWARD[cue], place, scopes.forward_end(terms, place)
        yield from _predicate(terms, place)
    elif cue in _BACKWARD:
        yield from _backward(terms, place)
    elif cue in _OWN_ITEM:
        if cue == "doubted" and not any(term.clinical for term in terms[item_around(terms, place)[0] : place]):
            yield State.DOUBTED, place, (end := scopes.forward_end(terms, place))
            if any(term.clinical for term in terms[place:end]):
                return
        start = item_start(terms, place)
        if cue == "normal" and start == 0 and terms[0].cue == "ends":  # "Apart from a scar the lungs are clear"
            start = max((at for at in range(place) if terms[at].name == "definite"), default=0)
        yield _OWN_ITEM[cue], start, place + (cue == "normal")
    elif cue == "denies_next":
        yield State.DENIED, place, place + 2
        if place == len(terms) - 1 and place and terms[place - 1].clinical:  # "pneumothorax negative"
            yield State.DENIED, place - 1, place
    elif cue == "earlier":  # "old tuberculosis", "pneumonia prévia"
        near = range(max(place - 1, 0), min(place + _NEAR, item_around(terms, place)[1]))
        yield from ((State.PAST, at, at + 1) for at in near if terms[at].kind == "diagnosis")
        is_bare = terms[place].name == "prior" and not any(term.name == "definite" for term in terms[:place])
        if is_bare and any(term.clinical for term in terms[place + 1 : place + 2]):
            yield State.PAST, place + 1, place + 2
    elif terms[place].name in _DATES:
        yield from ((State.PAST, at, at + 1) for at in scopes.dated(terms, place))
        if place == 1 and terms[0].name == "preposition" and any(term.cue == "opens" for term in terms[2:4]):
            yield State.PAST, place, len(terms)  # "In 2019 there was"
    elif cue in ("hedges", "prefers") or (cue == "aside_heading" and terms[place].name not in _NOT_HEDGES):
        yield from ((State.DOUBTED, at, at + 1) for at in scopes.hedged(terms, place))
    elif terms[place].name == "protocol":  # "ILD protocol"
        yield State.GENERAL, max(place - 2, item_around(terms, place)[0]), min(place + 2, len(terms))
    elif terms[place].name == "history":  # as a word in a sentence, and not a heading
        yield State.PAST, place, item_around(terms, place)[1]
    elif terms[place].name == "no change":  # "sin cambios fibróticos"
        if any(term.clinical or term.name in ("probable", "compatible") for term in terms[place + 1 : place + 2]):
            yield State.DENIED, place, scopes.forward_end(terms, place)
    elif terms[place].name == "artifact":  # "The nodule is explained by a nipple shadow."
        said = [at for at in range(item_start(terms, place), place) if _is_predicate(terms[at])]
        if len(said) == 1 and terms[said[0]].cue not in NEGATIONS:
            yield State.DOUBTED, item_start(terms, said[0]), said[0]
    elif terms[place].name == "called":
        if (end := scopes.renamed_end(terms, place)) > place:
            yield State.DOUBTED, item_around(terms, place)[0], end
    elif cue == ":":
        if scopes.names_earlier_exam(terms[:place]):
            yield State.PAST, place, len(terms)
        yield from _field(terms, place)
    elif cue == "?":
        yield State.DOUBTED, scopes.questioned(terms, place), place
        if place == 0 or not terms[place - 1].clinical:  # "?sarcoidosis"
            yield State.DOUBTED, place, scopes.forward_end(terms, place)


def _predicate(terms: Sequence[Term], place: int) -> Iterator[Scope]:
    """Yields the backward scope of a forward cue that has no finding after it: "pneumonia is possible"."""
    cue, rest = terms[place].cue, terms[place + 1 : item_around(terms, place)[1]]
    if cue in ("past", "supposes") or not place:
        return
    if place == len(terms) - 1 or (terms[place + 1].cue == "," and terms[place - 1].cue != ","):
        yield _FORWARD[cue], item_start(terms, place), place
    elif cue == "doubts" and not any(term.clinical for term in rest) and (weighed := _diagnoses_before(terms, place)):
        yield from ((State.DOUBTED, at, at + 1) for at in weighed)  # "Metastases would be improbable here."
    elif rest and (_is_said_of_subject(terms, place, rest) or (cue == "doubts" and rest[0].name == "comparison")):
        yield State.DOUBTED, item_start(terms, place), place


def _is_predicate(term: Term) -> bool:
    return term.cue in NEGATIONS or term.cue == "verb" or term.name == "compatible"


def _diagnoses_before(terms: Sequence[Term], place: int) -> list[int]:
    return [at for at in range(item_around(terms, place)[0], place) if terms[at].kind == "diagnosis"]


def _is_said_of_subject(terms: Sequence[Term], place: int, rest: Sequence[Term]) -> bool:
    """Tells "UIP is not favoured" and "a mass may be present" from "nodes that do not exceed 6 mm"."""
    cue, before = terms[place], terms[place - 1]
    if any(term.clinical or term.kind == "number" or term.name in ("prior", "extent", "abnormal") for term in rest):
        return False
    if cue.cue == "doubts" and before.clinical and rest[0].name == "preposition":  # "the nodule suspected on"
        return True
    if cue.name == "lacking" or (
        rest[0].kind != "word" and rest[0].name not in ("probable", "observed", "recommended")
    ):
        return False
    if before.cue in ("with", *JOINS) or before.name in ("definite", "article", "preposition"):
        return False
    if before.cue == "verb":
        return cue.name != "no"  # "The nodule shows no growth."
    if before.name == "pronoun" and any(term.kind == "anatomy" for term in rest):  # "que no comprime la tráquea"
        return False
    return cue.cue == "denies" or rest[-1].name == "observed"


def _backward(terms: Sequence[Term], place: int) -> Iterator[Scope]:
    """Yields the scopes of a verb such as "is not seen". In Portuguese and Spanish its subject may follow it."""
    cue, state = terms[place].cue, _BACKWARD[terms[place].cue]
    around = cue.endswith("_around")
    if around and has_object(terms, place):
        yield state, place, scopes.forward_end(terms, place)
        return
    end = item_around(terms, place)[1]
    rest = terms[place + 1 : min(place + 2 + _NEAR, end)]
    if state == State.DENIED and (prior := next((at for at, t in enumerate(rest) if t.name == "prior"), -1)) >= 0:
        between = {term.name for term in rest[:prior]}
        if between <= {"preposition", "definite", "article", "pronoun", "examination"} and not any(
            term.clinical for term in terms[place:end]
        ):
            return  # It was not seen before, and so is new.
    start = scopes.backward_start(terms, place)
    yield state, start, place + 1
    has_subject = any(term.clinical for term in terms[item_around(terms, place)[0] : place])
    if around or not (has_subject or terms[place].name == "error"):  # "Absent: effusion", but not "should read:"
        yield state, place, scopes.forward_end(terms, place)


def _alternatives(terms: Sequence[Term], place: int) -> Iterator[Scope]:
    """Doubts both sides of "atelectasis or pneumonia", and the list that leads up to them."""
    start, end = item_around(terms, place)
    before = next((at for at in range(place - 1, max(place - _NEAR, start) - 1, -1) if terms[at].clinical), None)
    after = next((at for at in range(place + 1, min(place + 1 + _NEAR, end)) if terms[at].clinical), None)
    if before is None or (after is None and terms[place].cue == "or"):
        return
    if terms[place].cue == "or" and any(term.name == "preposition" for term in terms[before:place]):
        return
    while before > 1 and terms[before - 1].cue == "," and terms[before - 2].kind == terms[before].kind:
        before -= 2
    yield State.DOUBTED, before, (after or place) + 1


def _field(terms: Sequence[Term], colon: int) -> Iterator[Scope]:
    """Yields the scope of a form's value over its label. A label affirms nothing unless its value does."""
    start = next((at + 1 for at in range(colon - 1, -1, -1) if terms[at].cue == ":"), 0)
    start = max(start, item_start(terms, colon)) if start else 0
    label = terms[start:colon]
    if len(label) > scopes.LABEL_TERMS or any(term.cue in (*VERBS, "with") for term in label):
        return
    named = [at for at in range(start, colon) if terms[at].clinical or terms[at].name in ("enlarged", "dilated")]
    if not named:
        return
    end = next((at for at in range(colon + 1, len(terms)) if terms[at].cue in (",", "with", ":")), len(terms))
    value = [term for term in terms[colon + 1 : end] if term.kind != "mark"]
    own = [term for term in value if term.clinical and term.name not in _DESCRIBING]
    if any(term.kind == "number" for term in label) and not any(term.cue in NEGATIONS for term in value[:2]):
        return  # A measured finding is no form's label.
    is_negated = _is_zero(value) or any(term.cue in NEGATIONS - {"denies"} for term in value)
    state = _FORWARD.get(value[0].cue if value else "") or (State.DENIED if is_negated else None)
    if state and not own:
        yield state, start, colon
    elif state or not any(map(_affirms, value)) or (len(named) > 1 and any(t.cue in ("or", "and") for t in label)):
        yield from ((State.GENERAL, at, at + 1) for at in named)
    elif own and not any(term.cue == "particular" for term in label):  # "Masses: a 14 mm mass"
        yield from ((State.GENERAL, at, at + 1) for at in named if terms[at].kind != "diagnosis")


def _is_zero(value: Sequence[Term]) -> bool:
    return bool(value) and value[0].kind == "number" and not value[0].name.strip("0.,")


def _affirms(term: Term) -> bool:
    if term.kind == "irrelevant":
        return term.name in ("yes", "observed") or term.cue in ("pseudo", "opens")
    return term.kind != "word"
