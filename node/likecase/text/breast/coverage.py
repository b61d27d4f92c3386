"""Tells which breasts an exam covers."""

from collections.abc import Iterable, Sequence

from likecase.text.parsing.assertion import State
from likecase.text.parsing.clauses import NEGATIONS, VERBS, item_around
from likecase.text.parsing.statements import Statement
from likecase.text.structure.sides import SIDES, side_groups, sides_at

_TITLE_REACH = 4


def _titled_sides(text: Sequence[Statement]) -> str:
    """Returns the sides that the exam's title or technique names: "left diagnostic mammogram"."""
    sides: set[str] = set()
    for statement in text:
        if statement.section not in ("body", "technique") or statement.addendum:
            continue
        exams = [at for at, modality in statement.modalities.items() if modality == "mammography"]
        is_title = statement.section == "technique" or not any(
            term.clinical for term in statement.terms[: statement.clause_at(exams[0])[1] if exams else None]
        )
        if exams and is_title:
            groups = side_groups(statement)
            items = [item_around(statement.terms, at) for at in exams]
            items = [(a, min(b, statement.clause_at(at)[1])) for (a, b), at in zip(items, exams, strict=True)]
            beside = [named for at, named in groups.items() if any(start <= at < end for start, end in items)]
            sides.update(*(beside or list(groups.values())[:1]))
        elif not is_title:
            sides |= {side for at in exams if "bilateral" in statement.near(at, _TITLE_REACH, 1) for side in "LR"}
            if sides:
                break
    return "".join(sorted(sides))


def only_side(text: Sequence[Statement]) -> str:
    """Returns the one breast that a report is of: by its title, or by an opening such as "Left breast, follow-up"."""
    if titled := _titled_sides(text):
        return titled if len(titled) == 1 else ""
    body = [statement for statement in text if statement.section in ("body", "technique")]
    first = next((statement for statement in body if statement.has(*SIDES)), None)
    if not first or not first.has("breast") or first.has("axilla", "palpable", "lump", "bilateral"):
        return ""
    if any(
        term.clinical or term.cue in VERBS | NEGATIONS for one in body[: body.index(first) + 1] for term in one.terms
    ):
        return ""
    named = _named(
        one for one in body if not one.has("recommended") and (one.has("left", "right") or one.has("breast"))
    )
    return named.pop() if len(named) == 1 else ""


def covered_sides(text: Sequence[Statement]) -> str:
    """Returns the breasts that an assessment with no side holds for."""
    sides = set(_titled_sides(text))
    if not sides:
        body = [
            one
            for one in text
            if one.section == "body" and not one.addendum and not one.has("mastectomy", "not imaged", "axilla")
        ]
        of_both = any(t.name == "breast" and t.cue == "plural" for statement in body for t in statement.terms)
        technique = (one for one in text if one.section == "technique" and not one.has("mastectomy"))
        sides = {"L", "R"} if of_both else _named(body) or _named(technique)
    absent = absent_sides(text)
    if any(statement.has("unilateral") for statement in text) and len((sides or {"L", "R"}) - absent) != 1:
        return ""
    return "".join(sorted((sides or {"L", "R"}) - absent))


def absent_sides(text: Sequence[Statement]) -> set[str]:
    """Returns the breasts that were removed or not imaged. If the side is not said, it may be either."""
    absent: set[str] = set()
    unsided = False
    for statement in text:
        places = [at for at in statement.places("mastectomy", up_to=State.GONE) if not statement.is_advised(at)]
        places = [] if statement.addendum or statement.has("family") else places
        if not statement.has("axilla", "prior", "mm", "cm"):
            places += statement.places("not imaged")
        for sides in sides_at(statement, sorted(places)) if places else ():
            absent |= set(sides or "")
            unsided |= not sides and statement.has("mastectomy")
    if unsided and not absent:
        return {"L", "R"} - set(_titled_sides(text))
    return absent


def _named(text: Iterable[Statement]) -> set[str]:
    return {
        side
        for one in text
        for at in one.places(*SIDES)
        if one.states[at] != State.PAST
        for side in SIDES[one.names[at]]
    }
