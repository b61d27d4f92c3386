"""Finds how far along its clause a cue reaches."""

from collections.abc import Sequence

from likecase.text.lexicon import Term
from likecase.text.parsing.clauses import JOINS, NEGATIONS, VERBS, is_statement, item_around, item_start

_STOPS = {*JOINS, ")", ":", "with", "pseudo", "verb", "opens"}
_STILL_THERE = {"new", "stable", "persistent", "enlarged", "decreased", "now", "additional"}
LABEL_TERMS = 10
_EXAMS = {"examination", "CT", "mammography", "ultrasound", "MRI"}


def dated(terms: Sequence[Term], date: int) -> list[int]:
    """Finds what "in 2010" or "two years ago" dates: diagnoses, and findings of no stated place or size."""
    start = item_start(terms, date)
    item = terms[start:date]
    if any(term.name in ("comparison", "stable", "prior") or term.cue == "pseudo" for term in item):
        return []
    around = [*terms[max(date - 3, 0) : date], *terms[date + 1 : date + 2]]
    if terms[date].name != "ago" and any(term.kind == "number" for term in around):
        return []  # A full date is more often this exam's.
    is_described = any(term.kind == "anatomy" or term.name in ("mm", "cm") for term in item)
    return [
        at for at in range(start, date) if terms[at].kind == "diagnosis" or (terms[at].clinical and not is_described)
    ]


def names_earlier_exam(label: Sequence[Term]) -> bool:
    """Tells "Previous CT (2019)", whose findings are past, from "Compared with the previous CT"."""
    names = {term.name for term in label}
    is_plain = not any(term.clinical or term.cue in (*VERBS, *NEGATIONS, "pseudo", "with") for term in label)
    is_exam = not names.isdisjoint(_EXAMS) or all(term.kind in ("mark", "number") for term in label[1:])
    is_earlier = any(term.name in ("prior", "ago") for term in label[:2])
    return is_plain and is_exam and is_earlier and names.isdisjoint({"comparison", *_STILL_THERE})


def contrasted_exams(sentences: Sequence[Sequence[Term]]) -> set[int]:
    """Finds the sentences under a label such as "CT of 12 March 2021:" that "Today:" follows. Alone it is this exam."""
    dated: set[int] = set()
    for number, terms in enumerate(sentences):
        label = terms[: next((at for at, term in enumerate(terms[:LABEL_TERMS]) if term.cue == ":"), 0)]
        names = {term.name for term in label}
        if "now" in names and names <= {"now", *_EXAMS}:
            return dated
        if label and label[0].name in _EXAMS and label[-1].kind in ("number", "mark"):
            dated.add(number)
    return set()


def renamed_end(terms: Sequence[Term], place: int) -> int:
    """Finds where the old name ends in "what was reported as X is a Y". It is `place` if no other name follows."""
    for at in range(place + 2, item_around(terms, place)[1] - 1):
        if terms[at].name == "compatible" or (terms[at].cue == "verb" and terms[at + 1].name == "article"):
            return at
    return place


def hedged(terms: Sequence[Term], place: int) -> list[int]:
    """Finds the diagnoses that "unusual for" doubts, or all but the first after "favour". Findings stay affirmed."""
    after = [at for at in range(place + 1, len(terms)) if terms[at].kind == "diagnosis"]
    if terms[place].cue == "prefers":
        if any(term.kind == "diagnosis" for term in terms[:place]) and terms[place - 1].cue == "verb":
            return after  # "X is preferred to Y"
        return [at for at in after[1:] if not any(t.cue in ("with", "and") for t in terms[after[0] : at])]
    return after or [at for at in range(item_start(terms, place), place) if terms[at].kind == "diagnosis"]


def forward_end(terms: Sequence[Term], cue: int) -> int:
    """Finds where a forward scope ends: it runs along a list, and stops at a statement of its own."""
    if not any(term.cue in _STOPS for term in terms[cue + 1 :]):
        return len(terms)
    start = item_start(terms, cue)
    start = next((at for at in range(cue - 1, start - 1, -1) if terms[at].cue == ":"), start)
    # In "a nodule without calcification, effusion" the cue only describes the nodule.
    describes = terms[cue].cue != "nor" and any(term.clinical for term in terms[start:cue])
    describes &= not any(term.cue in NEGATIONS for term in terms[start:cue])
    last_or = max((place for place in range(cue, len(terms)) if terms[place].cue in ("or", "nor")), default=0)
    is_phrase = terms[cue].cue in ("supposes", "past", "removes")
    # "Opacity, possibly atelectasis, infection" lists what it may be.
    describes &= terms[cue].cue not in ("doubts", "versus")
    depth = 0
    for place in range(cue + 1, len(terms)):
        mark = terms[place].cue
        depth += (mark == "(") - (mark == ")")
        # The scope of "a nodule, not consistent with cancer" has yet to reach its finding.
        is_spent = mark == "with" and describes and any(term.clinical for term in terms[cue:place])
        if depth < 0 or is_spent or mark == "pseudo":
            return place
        if is_phrase and (mark in ("verb", "opens") or (mark == "with" and is_statement(terms, place + 1))):
            return place
        if mark == ":" and terms[cue].cue == "removes":  # "Excision of a mass: fibroadenoma"
            return place
        if mark in JOINS and not depth and place > last_or:
            goes_on = terms[cue].cue == "removes" and _is_listed_as_gone(terms, place)
            if describes or (is_statement(terms, place + 1) and not goes_on):
                return place
    return len(terms)


def _is_listed_as_gone(terms: Sequence[Term], join: int) -> bool:
    """Tells "resolution of X and small Y" from "resolution of X and new Y", and from "resolution of X, small Y"."""
    item = terms[join + 1 : item_around(terms, join + 1)[1]]
    is_there = any(term.name in _STILL_THERE or term.cue in VERBS for term in item)
    return not is_there and any(term.cue == "and" for term in terms[join:])


def backward_start(terms: Sequence[Term], cue: int) -> int:
    """Finds where a backward scope ends."""
    if cue and terms[cue - 1].cue == "," and sum(term.cue == "," for term in terms[:cue]) > 1:
        return 0  # "The mass, once a proven cancer, has gone."
    start = item_start(terms, cue)
    alternatives = any(term.cue in ("or", "nor") for term in terms[start:cue])
    while start and terms[start - 1].cue == ",":
        earlier = item_start(terms, start - 1)
        is_subject = not any(term.clinical for term in terms[start:cue])  # "the nodule, seen before, has gone"
        if not alternatives and not is_subject and is_statement(terms, earlier):
            break
        start = earlier
    return start


def questioned(terms: Sequence[Term], mark: int) -> int:
    """Finds what a question mark doubts: what is in its brackets, or else the last finding named."""
    start = item_start(terms, mark)
    if start and terms[start - 1].cue == "(":
        return start
    return next((place for place in range(mark - 1, start, -1) if terms[place].clinical), start)
