"""Tells which side a statement is about. Sides are "L", "R" or "LR"; "" is none, and None is unclear."""

from collections.abc import Sequence
from itertools import pairwise

from likecase.text.parsing.assertion import State
from likecase.text.parsing.clauses import JOINS, VERBS
from likecase.text.parsing.statements import MODALITIES, Statement

SIDES = {"left": "L", "right": "R", "bilateral": "LR"}
_WITHIN_GROUP = {"breast", "definite", "preposition", "article"}
_NODAL = {"axilla", "lymph node", "lymphadenopathy"}
_LABEL_TERMS = 5


def sides_at(statement: Statement, places: Sequence[int], last: str = "") -> list[str | None]:
    """Returns the side that the sentence gives to the term at each place. `last` is the side spoken of before it."""
    if statement.has("contralateral"):
        leads = not statement.has(*SIDES) and statement.names.index("contralateral") < min(places, default=0)
        return [{"L": "R", "R": "L"}.get(last) if leads else None] * len(places)
    if not statement.has(*SIDES):
        return [""] * len(places)
    groups = side_groups(statement)
    return [_side_at(statement, groups, place, places) for place in places]


def side_groups(statement: Statement) -> dict[int, str]:
    """Returns the sides named, by place. "Left and right" is one group."""
    groups: dict[int, str] = {}
    last = None
    for place, term in enumerate(statement.terms):
        if term.name in SIDES:
            if last is None or (statement.names[last] == "bilateral" and term.name != "bilateral"):
                last = place
            groups[last] = "".join(sorted({*groups.get(last, ""), *SIDES[term.name]}))
        elif term.cue not in ("and", "or", "nor") and term.name not in _WITHIN_GROUP:
            last = None
    return groups


def label_of(statement: Statement) -> str:
    """Returns the side of a label that opens a sentence, such as "Left breast:", or "" if it has none."""
    names = statement.names
    head = names[: names.index(":")] if ":" in names else names
    if len(head) > _LABEL_TERMS or (":" not in names and len(head) > 3):
        return ""
    terms = statement.terms[: len(head)]
    if "bilateral" in head and not MODALITIES.keys().isdisjoint(head):  # The exam's title.
        return ""
    if any(term.clinical or term.cue in VERBS or term.kind == "number" or term.name == "axilla" for term in terms):
        return ""
    return "".join(sorted({side for name in head for side in SIDES.get(name, "")}))


def _side_at(statement: Statement, groups: dict[int, str], place: int, places: Sequence[int]) -> str | None:
    start, end = statement.clause_at(place)
    labels = [at for at in groups if start <= at < end and ":" in statement.near(at, 0, 2)]
    if len(labels) > 1:  # "Right: normal Left: a mass"
        start = max((at for at in labels if at <= place), default=start)
        end = min((at for at in labels if at > place), default=end)
    usable = {at: sides for at, sides in groups.items() if not _is_anothers(statement, at, place)}
    own = {at: sides for at, sides in usable.items() if start <= at < end}
    if not own:
        return _fronted(statement, usable, start, statement.states[place] == State.DENIED)
    if len(set(own.values())) == 1:
        return next(iter(own.values()))
    rivals = [at for at in places if start <= at < end]
    order = [is_side for _, is_side in sorted([(at, True) for at in own] + [(at, False) for at in rivals])]
    bounds = [at for at in range(start, end) if statement.terms[at].cue in (*JOINS, "with") and at not in own]
    first = max((at for at in bounds if at < place), default=start)
    last = min((at for at in bounds if at > place), default=end)
    near = {sides for at, sides in own.items() if first <= at < last}
    if len(own) == len(rivals) and all(a != b for a, b in pairwise(order)):
        in_turn = list(own.values())[rivals.index(place)]
        return in_turn if not near or in_turn in near else None
    return near.pop() if len(near) == 1 else None


def _is_anothers(statement: Statement, side: int, place: int) -> bool:
    """Tells whether a side is not the finding's: "not the left", "left axillary nodes", "bilateral mammogram"."""
    names = statement.names
    if statement.states[side] == State.DENIED != statement.states[place] and statement.terms[place].kind != "number":
        return True
    if names[side] == "bilateral" and "mammography" in statement.near(side, 2, 3):
        return statement.has("left", "right")
    if names[side] == "bilateral" and statement.has("left", "right") and "breast" not in statement.near(side, 2, 2):
        return not any(term.clinical for term in statement.terms[max(side - 2, 0) : side + 3])  # "both of them oval"
    if "comparison" in statement.near(side, 3, 0) and names[side] != "bilateral":
        return True
    low, high = sorted((side, place))
    is_apart = any(term.cue in (*JOINS, "with") for term in statement.terms[low:high])
    return is_apart and names[place] not in _NODAL and "axilla" in statement.near(side, 1, 1)


def _fronted(statement: Statement, groups: dict[int, str], start: int, is_denied: bool) -> str:
    """Returns the side of a phrase that leads up to a clause: "In the left breast, there is"."""
    before = {at: sides for at, sides in groups.items() if at < start}
    if not before:
        return ""
    first, end = statement.clause_at(max(before))
    sides = {sides for at, sides in before.items() if at >= first}
    is_phrase = not any(term.cue in VERBS or term.cue.startswith("denies") for term in statement.terms[first:end])
    continues = is_denied or statement.terms[start].cue == "with" or statement.has(":")
    if len(set(groups.values())) == 1 and continues:
        return sides.pop()
    return sides.pop() if len(sides) == 1 and is_phrase and statement.terms[start].cue not in ("ends", ";") else ""
