"""Finds an addendum that corrects a breast report in a way that could change what it teaches."""

from collections.abc import Sequence

from likecase.text.parsing.assertion import State
from likecase.text.parsing.statements import Statement
from likecase.text.structure.breast_findings import BREAST_MASS
from likecase.text.structure.observations import Observation
from likecase.text.structure.sides import SIDES

_MATERIAL = (
    *SIDES,
    "laterality",
    "BI-RADS",
    "category",
    "mm",
    "cm",
    "benign",
    "disregard",
    "contralateral",
    "histology",
)


def correction(text: Sequence[Statement], observations: Sequence[Observation]) -> Statement | None:
    """Returns the last sentence of an addendum that corrects a side, a finding, a size, a category or a result."""
    added = [one for one in text if one.addendum and one.section in ("body", "notice", "technique")]
    if not added:
        return None
    material = {one.addendum for one in added if one.has(*_MATERIAL) or any(term.clinical for term in one.terms)}
    found = [
        one
        for one in added
        if one.addendum in material and (one.has("error", "disregard", "laterality") or _swaps_sides(one))
    ]
    masses = [one for one in observations if one.name == BREAST_MASS and one.state != State.DENIED]
    reported = {side for one in masses if not one.statement.addendum for side in one.sides or ""}
    for one in masses:  # "The mass is in the right breast", of a report that had it in the left.
        is_moved = reported and one.sides and reported.isdisjoint(one.sides)
        if one.statement.addendum and is_moved and not one.follows("additional", "also", "new"):
            found.append(one.statement)
    return max(found, key=lambda one: one.span, default=None)


def reopening(text: Sequence[Statement], side: str, since: int) -> Statement | None:
    """Returns a sentence of a later addendum that recalls a negative breast, or disputes its category."""
    for statement in text:
        named = {one for name in statement.words & SIDES.keys() for one in SIDES[name]}
        if statement.addendum <= since or (named and side not in named) or statement.section == "history":
            continue
        asks_more = statement.has("recommended") and statement.has("mammographic view", "additional", "biopsy")
        if asks_more or statement.places("incomplete", "discordant", "changed", up_to=State.PAST):
            return statement
    return None


def _swaps_sides(statement: Statement) -> bool:
    """Tells "right, not left" and "for left read right" from a denial of a finding on one side."""
    if not {"left", "right"} <= statement.words:
        return False
    says_more = statement.has("BI-RADS", "category", "biopsy", "histology", "ultrasound", "mammography", "MRI")
    if not says_more and not any(term.clinical or term.cue == "normal" for term in statement.terms):
        return True
    lead = (statement.terms[max(at - 3, 0) : at] for at in statement.places("left", "right"))
    return any(any(t.cue == "denies" for t in terms) and not any(t.clinical for t in terms) for terms in lead)
