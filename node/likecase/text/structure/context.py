"""Carries what earlier sentences settle on to later ones: the side of a label, and the modality being reported."""

from collections.abc import Sequence
from typing import NamedTuple

from likecase.text.parsing.assertion import State
from likecase.text.parsing.clauses import NEGATIONS, VERBS
from likecase.text.parsing.statements import MODALITIES, Statement
from likecase.text.records import Modality, Subject
from likecase.text.structure.sides import SIDES, label_of
from likecase.text.tokens import Gap

MAMMOGRAPHY: frozenset[Modality] = frozenset(["mammography"])
_LINKS = {"compatible", "pronoun"}


class Context(NamedTuple):
    label: str
    """The side of the last label, such as "Left breast:", while it holds."""
    modalities: frozenset[Modality]
    """Several where the sentence could be about any of them."""
    last_side: str
    """The one side that the sentence before named, which "the other breast" is not."""
    part: int
    """Counts the headings and changes of modality so far. A new part may tell of the same findings again."""


def contexts(text: Sequence[Statement], subject: Subject) -> list[Context]:
    """Returns each statement's context."""
    found, part = [], 0
    last, last_side = None, ""
    for statement, label, modalities in zip(text, _labels(text), _modalities(text, subject), strict=True):
        part += bool(statement.heading) or modalities != last
        last = modalities
        found.append(Context(label, modalities, last_side, part))
        sides = statement.words & SIDES.keys()
        last_side = SIDES[next(iter(sides))] if len(sides) == 1 and statement.section == "body" else ""
    return found


def _labels(text: Sequence[Statement]) -> list[str]:
    """A label holds until a paragraph or a heading, unless each side has that heading for itself."""
    own = [label_of(statement) if statement.section == "body" else "" for statement in text]
    under: dict[str, set[str]] = {}
    label = ""
    for statement, new in zip(text, own, strict=True):
        if statement.heading and label and statement.gap < Gap.PARAGRAPH:
            under.setdefault(statement.heading, set()).add(label)
        label = new or label
    repeated = {heading for heading, labels in under.items() if {"L", "R"} <= labels} - {"addendum_heading"}
    found, label, alone, lead = [], "", False, ""
    for statement, new in zip(text, own, strict=True):
        ends = statement.gap == Gap.PARAGRAPH or (statement.heading and statement.heading not in repeated)
        if ends and (not alone or statement.heading not in ("", "findings_heading")):
            label = ""
        named = {side for name in statement.words & SIDES.keys() for side in SIDES[name]}
        label = new or (label if named <= set(label) else "")
        alone = bool(new) and statement.names[-1] in (":", "breast", *SIDES)
        lead = _lead_of(statement) if named or statement.gap >= Gap.LINE or statement.heading else lead
        found.append(label or lead)
    return found


def _lead_of(statement: Statement) -> str:
    """Returns the side of a fragment such as "Left breast, 10 o'clock.", which holds for the rest of its line."""
    sides = statement.words & SIDES.keys()
    if len(sides) != 1 or "bilateral" in sides or not statement.has("breast") or statement.section != "body":
        return ""
    is_fragment = all(
        t.kind != "word" and not t.clinical and t.cue not in (*VERBS, *NEGATIONS) for t in statement.terms
    )
    return SIDES[next(iter(sides))] if is_fragment and not statement.has("BI-RADS", "category", "benign") else ""


def _modalities(text: Sequence[Statement], subject: Subject) -> list[frozenset[Modality]]:
    current = used = subject.modalities or (MAMMOGRAPHY if subject.organ == "breast" else frozenset())
    found, last = [], None
    for statement in text:
        heads_its_modality = last is not None and last.span == statement.span and last.modalities
        if statement.heading and not heads_its_modality:
            current = used
        if statement.section in ("body", "technique"):
            if leading := _leading(statement):
                current, used = leading, used | leading
            elif "mammography" in used and statement.has("composition") and len(current) > 1:
                current = MAMMOGRAPHY
        found.append(current)
        if current == MAMMOGRAPHY and len(used) > 1 and _is_negative_mammogram(statement):
            current = used - MAMMOGRAPHY
        last = statement
    # What comes before the ultrasound's own findings is the mammogram's.
    other_follows = False
    for number in reversed(range(len(text))):
        if other_follows and len(found[number]) > 1 and "mammography" in found[number]:
            found[number] = MAMMOGRAPHY
        elif len(found[number]) == 1:
            other_follows = found[number] != MAMMOGRAPHY
        other_follows &= text[number].heading != "closing_heading"
    return found


def _is_negative_mammogram(statement: Statement) -> bool:
    """Tells "no mammographic abnormality", after which a finding must be another modality's."""
    is_denied = any(statement.states[at] == State.DENIED for at in statement.places("mammography"))
    return is_denied and not statement.has("left", "right", "additional", "prior", "malignancy")


def _leading(statement: Statement) -> frozenset[Modality]:
    """Returns the modalities that a sentence names before its first finding, and so turns to."""
    if not statement.modalities or any(term.cue in ("doubts", "supposes") for term in statement.terms[:4]):
        return frozenset()
    first = next((at for at, term in enumerate(statement.terms) if term.clinical), len(statement.terms))
    if first == len(statement.terms) and any(term.cue == "doubts" for term in statement.terms):
        return frozenset()
    return frozenset(modality for at, modality in statement.modalities.items() if at < first)


def seen_by(statement: Statement, place: int, context: Context) -> frozenset[Modality]:
    """Returns the modalities that show the finding at a place, or none if that cannot be told."""
    names = statement.names
    usual = context.modalities if len(context.modalities) == 1 else frozenset()
    if not statement.has(*MODALITIES):
        return usual
    start, end = statement.clause_at(place)
    denied = statement.states[place] >= State.GONE
    named = {at: one for at, one in statement.modalities.items() if denied or statement.states[at] < State.GONE}
    # "An earlier ultrasound reports a nodule" tells of no mammogram.
    named |= {at: MODALITIES[names[at]] for at in statement.places("ultrasound", "MRI", "CT") if start <= at < place}
    before = [at for at in named if at < place]
    after = [at for at in named if place < at < end]
    found: set[Modality] = set()
    if before:
        found.add(named[last := max(before)])
        if any(statement.terms[at].cue == "and" for at in range(min(before), last)) and min(before) >= start:
            found.update(named[at] for at in before)
    for at in after:
        if (
            named[at] == "mammography"
            and not denied
            and any(t.cue in NEGATIONS for t in statement.terms[at : min(at + 3, end)])
        ):
            return frozenset(found or usual) - MAMMOGRAPHY  # "which the mammogram does not show"
        is_linked = not _LINKS.isdisjoint(names[place:at])
        if not before and (is_linked or "composition" in names[start:at]):
            found |= usual
        is_listed = statement.terms[at - 1].cue == "and" or statement.terms[at - 2].cue == "and"
        if named[at] != "mammography" or not found or is_linked or is_listed:
            found.add(named[at])
    return frozenset(found) or usual
