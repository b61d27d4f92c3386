"""Finds the BI-RADS assessments in a clause, and the breast that a statement is about."""

import re
from collections.abc import Sequence
from itertools import dropwhile, pairwise
from typing import NamedTuple

from likecase.text.assertion import item_around
from likecase.text.lexicon import Term
from likecase.text.reading import Clause
from likecase.text.tokens import Gap

SIDES = {"left": "L", "right": "R", "bilateral": "LR"}
_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "iva": 4, "ivb": 4, "ivc": 4, "v": 5, "vi": 6}
_CATEGORIES = {str(n): n for n in range(7)} | {f"0{n}": n for n in range(7)} | _ROMAN
_ANCHORS = ("BI-RADS", "category")
_FILLERS = {*SIDES, *_ANCHORS, "breast", "preposition", "definite", "to", "changed", ":", "(", ")"}
_YEAR = re.compile(r"(?:.*\D)?(?:19|20)\d\d")


class Category(NamedTuple):
    value: int
    place: int
    denied: bool
    """As in "not BI-RADS 1", but not in "no sign of malignancy, BI-RADS 1"."""


def categories(terms: Sequence[Term]) -> list[Category]:
    """The numbers that are given as assessment categories."""
    found: list[Category] = []
    for place, term in enumerate(terms):
        if (value := _CATEGORIES.get(term.name)) is None or _is_quantity(terms, place):
            continue
        start, end = item_around(terms, place)
        lead = place
        while lead > start and (terms[lead - 1].name in _FILLERS or terms[lead - 1].cue == "verb"):
            lead -= 1
        anchored = any(other.name in _ANCHORS for other in terms[lead:place])
        # The second half of "BI-RADS: right 1, left 4", or of "from BI-RADS 3 to 4".
        rest = {other.name for other in terms[lead:end]} - _CATEGORIES.keys()
        if anchored or (found and rest <= _FILLERS and rest & {*SIDES, "to"}):
            found.append(Category(value, place, lead > 0 and terms[lead - 1].cue in ("denies", "or")))
    return found


def _is_quantity(terms: Sequence[Term], place: int) -> bool:
    return any(term.name in ("unit", "edition") for term in terms[place + 1 : place + 2])


def is_density(clause: Clause, category: Category) -> bool:
    """Breast composition was once numbered 1 to 4, under the same name."""
    names = {term.name for term in clause.terms}
    composition = "composition" in names or ("ACR" in names and "BI-RADS" not in names)
    return composition and 1 <= category.value <= 4 and not any(term.clinical for term in clause.terms)


def is_range(terms: Sequence[Term], category: Category) -> bool:
    """As in "BI-RADS 1-2" and "1 or 2"."""
    following = [term for term in terms[category.place + 1 : category.place + 3] if term.cue != "or"]
    return bool(following) and following[0].name in _CATEGORIES


def is_dated(clause: Clause) -> bool:
    """Whether a clause may speak of an earlier exam. An addendum's own date does not count."""
    terms = dropwhile(lambda term: bool(clause.heading) and term.kind in ("number", "mark"), clause.terms)
    return any(term.name == "prior" or (term.kind == "number" and _YEAR.fullmatch(term.name)) for term in terms)


def is_earlier(clause: Clause, category: Category) -> bool:
    """Whether an assessment may be an earlier exam's. That of "unchanged since 2019, BI-RADS 1" is today's."""
    start, _ = item_around(clause.terms, category.place)
    unchanged = any(term.cue == "pseudo" or term.name == "stable" for term in clause.terms[:start])
    return is_dated(clause._replace(terms=clause.terms[start:]) if unchanged else clause)


def without_legends(clauses: Sequence[Clause]) -> list[Clause]:
    """Leaves out any key to the categories: three or more of them in their order, of no breast."""
    entries = [
        (number, _CATEGORIES[term.name])
        for number, clause in enumerate(clauses)
        if not any(term.name in SIDES for term in clause.terms)
        for place, term in enumerate(clause.terms)
        if term.name in _CATEGORIES and _may_be_entry(clause.terms, place)
    ]
    runs = [[entry] for entry in entries[:1]]
    for (last_number, last), (number, value) in pairwise(entries):
        if number - last_number <= 4 and (value == last + 1 or value == last == 4):
            runs[-1].append((number, value))
        else:
            runs.append([(number, value)])
    legend: set[int] = set()
    for run in runs:
        if run[-1][1] - run[0][1] >= 2:
            last = run[-1][0]
            # The last entry's wording, "known biopsy-proven malignancy", may be a sentence of its own.
            follows = last + 1 < len(clauses) and clauses[last + 1].gap < Gap.LINE and not clauses[last + 1].heading
            legend.update(range(run[0][0], last + 1 + follows))
    return [clause for number, clause in enumerate(clauses) if number not in legend]


def _may_be_entry(terms: Sequence[Term], place: int) -> bool:
    numbers_a_list = place == 0 and all(term.cue == ")" for term in terms[1:2])
    return not numbers_a_list and not _is_quantity(terms, place)


def sides_of(terms: Sequence[Term], places: Sequence[int]) -> list[str | None]:
    """For the statement at each place: "L", "R" or "LR"; "" if the clause names no side; None if it is unclear."""
    groups = _side_groups(terms)
    if not groups:
        return [""] * len(places)
    order = [is_side for _, is_side in sorted([(p, True) for p in groups] + [(p, False) for p in places])]
    if len(groups) == len(places) and all(a != b for a, b in pairwise(order)):
        return list(groups.values())
    found: list[str | None] = []
    for place in places:
        start, end = item_around(terms, place)
        near = {sides for at, sides in groups.items() if start <= at < end} or set(groups.values())
        found.append(near.pop() if len(near) == 1 else None)
    return found


def _side_groups(terms: Sequence[Term]) -> dict[int, str]:
    """The sides named, by place. "Left and right" is one group."""
    groups: dict[int, str] = {}
    last = None
    for place, term in enumerate(terms):
        if term.name in SIDES:
            if last is None:
                last = place
            groups[last] = "".join(sorted({*groups.get(last, ""), *SIDES[term.name]}))
        elif term.cue not in ("and", "or") and term.name not in ("breast", "definite", "preposition"):
            last = None
    return groups
