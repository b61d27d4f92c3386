"""Reads the BI-RADS assessments of a report, and the breast that each is for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from likecase.text.parsing.assertion import State
from likecase.text.parsing.boilerplate import CATEGORIES, is_quantity
from likecase.text.parsing.clauses import item_around
from likecase.text.parsing.statements import MODALITIES, Statement
from likecase.text.structure.context import MAMMOGRAPHY, Context
from likecase.text.structure.sides import SIDES, label_of, sides_at
from likecase.text.tokens import Gap

_ANCHORS = ("BI-RADS", "category")
_SCORE = "mammography score"
"""The British M1 to M5, in which M1 is normal too. After N0 it is a stage."""
_FILLERS = {
    *SIDES, *_ANCHORS, "breast", "preposition", "article", "definite", "to", "changed",
    "ACR", "mammography", ":", "(", ")",
}  # fmt: skip
_MEANINGS = {"negative", "benign", "probable", "suspicious", "incomplete"}
_LETTERS = {"article", "a", "b", "c", "d"}
_NOTICE_LEAD = 3


class Assessment(NamedTuple):
    value: int
    sides: str | None
    sure: bool
    """It is not doubted, denied or a range, and if it is a 1, it is the mammogram's."""
    statement: Statement


def assessments(text: Sequence[Statement], contexts: Sequence[Context]) -> list[Assessment]:
    """Returns today's assessments in order."""
    given = [
        (statement, context, places)
        for statement, context in zip(text, contexts, strict=True)
        if statement.section not in ("history", "technique") and (places := _todays(statement))
    ]
    in_report = [context.label for statement, context, places in given for _ in places if not statement.addendum]
    has_mammogram = any("mammography" in context.modalities for context in contexts)
    is_unassessed = not any(context.modalities == MAMMOGRAPHY for _, context, _ in given)
    led = _sides_of_lines(text, [statement for statement, _, _ in given])
    found = []
    for statement, context, places in given:
        # A report's only assessment is its overall one, even under the last breast's label or the last modality.
        is_overall = len(in_report) == 1 and not statement.addendum and not label_of(statement)
        stands_apart = statement.gap >= Gap.LINE or bool(statement.heading)
        named = set(statement.modalities.values())
        of_mammogram = "mammography" in (named or context.modalities) or (
            has_mammogram and is_unassessed and stands_apart and not named
        )
        for place, sides in zip(places, sides_at(statement, places, context.last_side), strict=True):
            value = CATEGORIES[statement.names[place]]
            sure = not _is_hedged(statement, place) and sides is not None and (value != 1 or of_mammogram)
            label = "" if is_overall or statement.has("overall") else context.label or led.get(statement, "")
            found.append(Assessment(value, label if sides == "" else sides, sure, statement))
    return found


def _sides_of_lines(text: Sequence[Statement], assessing: Sequence[Statement]) -> dict[Statement, str]:
    """Gives an assessment the one side of its line, where each breast has a line that ends in its own category."""
    sides: dict[Statement, str] = {}
    named: set[str] = set()
    for statement in text:
        named = set() if statement.gap >= Gap.LINE or statement.heading else named
        named = {SIDES[name] for name in statement.words & SIDES.keys()} or named
        sides[statement] = next(iter(named)) if len(named) == 1 else ""
    found = {statement: sides[statement] for statement in assessing}
    return found if {"L", "R"} <= set(found.values()) else {}


def _todays(statement: Statement) -> list[int]:
    """Finds the categories that assess this exam."""
    if not statement.has(*_ANCHORS, _SCORE) or statement.has("other scale"):
        return []
    places = [place for place in _categories(statement) if not _is_density(statement, place)]
    if (
        len(places) > 1
        and statement.has("recommended", "biopsy", "unit")
        and not statement.has(*SIDES, *MODALITIES, "changed")
    ):
        return []  # "BI-RADS 0 needs more views, BI-RADS 4 needs a biopsy"
    if statement.section == "notice":
        return [place for place in places if place <= _NOTICE_LEAD]
    if len(places) == 2 and statement.has("changed") and "to" in statement.names[places[0] : places[1]]:
        return places[1:]  # "upgraded from BI-RADS 1 to BI-RADS 4"
    return [place for place in places if not _is_earlier(statement, place)]


def _categories(statement: Statement) -> Iterator[int]:
    """Yields the places of the numbers that are given as categories."""
    terms, names = statement.terms, statement.names
    found = False
    for place, name in enumerate(names):
        if name not in CATEGORIES or is_quantity(terms, place):
            continue
        if names[place - 1 : place] == [_SCORE] and statement.near(place, 4, 0).isdisjoint(("n", "t")):
            found = True
            yield place
            continue
        start, end = item_around(terms, place)
        lead = place
        fillers = _FILLERS | _MEANINGS if names[place - 1] == "(" else _FILLERS  # "Assessment: negative (1)"
        while lead > start and (names[lead - 1] in fillers or terms[lead - 1].cue == "verb"):
            lead -= 1
        if lead == place - 1 and names[lead] == ":" and "negative" in statement.near(place, 0, 2):
            lead = max(start, lead - 2)  # "Category assigned: 1 (negative)"
        # The second half of "BI-RADS: right 1, left 4", or of "from BI-RADS 3 to 4".
        rest = set(names[lead:end]) - CATEGORIES.keys() - _LETTERS
        if any(other in _ANCHORS for other in names[lead:place]) or (
            found and rest <= _FILLERS and rest & {*SIDES, "to"}
        ):
            found = True
            yield place


def _is_hedged(statement: Statement, place: int) -> bool:
    """Tells "not BI-RADS 1" and "BI-RADS 1-2" from "no sign of malignancy, BI-RADS 1"."""
    terms = statement.terms
    lead = place
    while lead and terms[lead - 1].name in _FILLERS:
        lead -= 1
    is_denied = lead > 0 and terms[lead - 1].cue in ("denies", "or", "nor")
    following = [at for at in range(place + 1, min(place + 3, len(terms))) if terms[at].cue != "or"]
    is_range = bool(following) and terms[following[0]].name in CATEGORIES and not is_quantity(terms, following[0])
    return is_denied or is_range or statement.states[place] in (State.DOUBTED, State.GENERAL)


def _is_density(statement: Statement, place: int) -> bool:
    """Breast composition was once numbered 1 to 4, under the same name."""
    start, end = item_around(statement.terms, place)
    start = max(start, statement.clause_at(place)[0])
    names = statement.names[start : min(end, place + 2)]
    if not 1 <= CATEGORIES[statement.names[place]] <= 4 or any(t.clinical for t in statement.terms[start:end]):
        return False
    if "composition" in names:
        return _LETTERS.isdisjoint(names[names.index("composition") : -1][:4]) or "BI-RADS" not in names
    return "ACR" in names and not statement.has("BI-RADS", "negative")


def _is_earlier(statement: Statement, place: int) -> bool:
    """Tells whether a category may be an earlier exam's. That of "unchanged since 2019, BI-RADS 1" is today's."""
    if statement.states[place] == State.PAST:
        return True
    terms, value = statement.terms, CATEGORIES[statement.names[place]]
    start, end = statement.clause_at(place)
    item = max(start, item_around(terms, place)[0])
    compares = any(t.cue == "pseudo" or t.name in ("stable", "comparison") for t in terms[start:place])
    if compares or statement.addendum:
        start = item
    if compares and value != 1 and "prior" not in statement.near(place, 2, 0):
        return False
    if start == 0 and statement.heading:  # An addendum's own date does not count.
        start = next((at for at, term in enumerate(terms) if term.kind not in ("number", "mark")), 0)
    end = min(end, item_around(terms, place)[1], next((at for at in range(place, end) if terms[at].cue == "("), end))
    dated = any(start <= at < end and not statement.near(at, 2, 1) & {"edition", "ACR"} for at, _ in statement.years())
    return dated or not {"prior", "ago"}.isdisjoint(statement.names[start:end])
