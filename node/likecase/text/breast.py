"""What a report says of each breast. The node learns labels from this, so in doubt it says nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from likecase.cases import Pathology, Side
from likecase.text import birads
from likecase.text.assertion import State, item_around
from likecase.text.reading import Clause, Reader
from likecase.text.tokens import Gap

_MASSES = {"breast mass", "mass", "nodule"}
_NOT_A_RESULT = {"recommended", "incomplete", "axilla", "lymph node", "skin", "atypical hyperplasia"}
_CONCERN = [1, 2, 3, 0, 4, 5, 6]
"""The categories from least to most concern, by which the highest of several is the breast's."""


@dataclass(frozen=True)
class Breast:
    assessment: int | None = None
    """The BI-RADS category."""
    masses: int = 0
    """Affirmed masses: 0, 1, or 2 for several."""
    pathology: Pathology = ""
    """A stated biopsy result."""
    shape: str = ""
    margins: str = ""
    """Shape and margins are those of a single mass, in the terminology's names."""


@dataclass(frozen=True)
class _Mass:
    several: bool
    known: bool
    """It refers back ("the mass"), or sums up beside an assessment or a biopsy."""
    section: int
    places: frozenset[str]
    numbers: frozenset[str]
    described: tuple[str, ...]

    def differs_from(self, first: "_Mass") -> bool:
        pairs = (self.places, first.places), (self.numbers, first.numbers)
        conflicts = any(ours and theirs and not ours & theirs for ours, theirs in pairs)
        return conflicts or (self.section == first.section and not self.known)


@dataclass
class _Notes:
    """What has been said of one breast, or of no breast in particular."""

    assessment: int | None = None
    masses: list[_Mass] = field(default_factory=list)
    mass_denied: bool = False
    abnormal: bool = False
    results: set[Pathology] = field(default_factory=set)


def read_breasts(reader: Reader, text: str) -> dict[Side, Breast]:
    """A later paragraph or addendum overrules an earlier one. A breast of which nothing is certain is left out."""
    everything = reader.clauses(text)
    clauses = birads.without_legends([clause for clause in everything if not clause.aside])
    covered = _sides_covered(everything)
    notes = {side: _Notes() for side in ("L", "R", "")}
    for block, is_addendum in _blocks(reader, clauses):
        if len(covered) == 1:
            _merge(block[""], block[covered])
            block[""] = _Notes()
        _overrule(notes, block, is_addendum)
    _share_out(notes, covered)
    sides: tuple[Side, ...] = ("L", "R")
    breasts = {side: _breast(reader, notes[side], notes[""]) for side in sides}
    return {side: breast for side, breast in breasts.items() if breast != Breast()}


def shape_terms(reader: Reader, text: str) -> str:
    """A table's cell, such as "irregular-architectural_distortion", in the terminology's names."""
    return _named(reader, "shapes", _affirmed(reader.clauses(text)))


def margin_terms(reader: Reader, text: str) -> str:
    """A table's cell, such as "ill_defined-spiculated", in the terminology's names."""
    return _named(reader, "margins", _affirmed(reader.clauses(text)))


def _affirmed(clauses: Iterable[Clause]) -> list[str]:
    return [name for clause in clauses for name, state, _ in clause.mentions if state == State.AFFIRMED]


def _named(reader: Reader, kind: Literal["shapes", "margins"], names: Iterable[str]) -> str:
    return ", ".join(name for name in dict.fromkeys(names) if name in reader.terminology.lists[kind])


def _sides_covered(clauses: Sequence[Clause]) -> str:
    """The breasts that a statement with no side can be about."""

    def named(chosen: Iterable[Clause]) -> set[str]:
        return {side for clause in chosen for term in clause.terms for side in birads.SIDES.get(term.name, "")}

    current = [clause for clause in clauses if not (clause.aside and birads.is_dated(clause))]
    names = {term.name for clause in current for term in clause.terms}
    removed = named(clause for clause in clauses if any(t.name in ("mastectomy", "not imaged") for t in clause.terms))
    if "bilateral" in names and "unilateral" not in names:
        sides = {"L", "R"}
    else:
        sides = named(clause for clause in current if not clause.aside) - removed or named(current) - removed
    if "unilateral" in names and len(sides) != 1:
        return ""
    return "".join(sorted((sides or {"L", "R"}) - removed))


def _blocks(reader: Reader, clauses: Sequence[Clause]) -> Iterator[tuple[dict[str, _Notes], bool]]:
    """The notes of each paragraph and addendum, and whether it is or follows an addendum."""
    block = {side: _Notes() for side in ("L", "R", "")}
    is_addendum, label, section = False, "", 0
    # A report's only assessment is its overall one, even if it comes under the last breast's label.
    one_assessment = sum(len(birads.categories(clause.terms)) for clause in clauses) == 1
    other_modality = False
    for clause in clauses:
        if clause.gap == Gap.PARAGRAPH or clause.heading == "addendum_heading":
            yield block, is_addendum
            block = {side: _Notes() for side in block}
        if clause.gap == Gap.PARAGRAPH or clause.heading:
            section, label, other_modality = section + 1, "", False
        is_addendum = is_addendum or clause.heading == "addendum_heading"
        label = _label(clause, label)
        names = {term.name for term in clause.terms}
        other_modality = "mammography" not in names and (other_modality or "other modality" in names)
        _note_assessments(block, clause, "" if one_assessment else label, other_modality)
        _note_findings(reader, block, clause, label, section)
        _note_results(reader, block, clause, label)
    yield block, is_addendum


def _label(clause: Clause, label: str) -> str:
    """The side of a label such as "Left breast:", which holds until another side is named."""
    names = [term.name for term in clause.terms]
    sides = {birads.SIDES[name] for name in names if name in birads.SIDES}
    head = names[: names.index(":")] if ":" in names else names
    if len(sides) == 1 and len(head) <= 4 and birads.SIDES.keys() & head and (":" in names or len(head) <= 2):
        return sides.pop()
    return label if sides <= {label} else ""


def _note_assessments(block: dict[str, _Notes], clause: Clause, label: str, other_modality: bool) -> None:
    found = [category for category in birads.categories(clause.terms) if not birads.is_density(clause, category)]
    changed = any(term.name == "changed" for term in clause.terms)
    if changed and len(found) == 2 and any(term.name == "to" for term in clause.terms[found[0].place : found[1].place]):
        found = found[1:]  # "upgraded from BI-RADS 1 to BI-RADS 4"
    for category, sides in zip(found, birads.sides_of(clause.terms, [c.place for c in found]), strict=True):
        state = clause.states[category.place]
        earlier = state == State.PAST or birads.is_earlier(clause, category)
        hedged = state == State.DOUBTED or category.denied or birads.is_range(clause.terms, category)
        unsure = earlier or hedged or sides is None
        for side in sides or label or [""]:
            notes = block[side]
            if not unsure and not (category.value == 1 and other_modality):
                notes.assessment = _highest(notes.assessment, category.value)
            elif category.value != 1 and state != State.PAST and (changed or not earlier or len(found) == 1):
                notes.abnormal = True


def _highest(first: int | None, second: int | None) -> int | None:
    return max((value for value in (first, second) if value is not None), key=_CONCERN.index, default=None)


def _note_findings(reader: Reader, block: dict[str, _Notes], clause: Clause, label: str, section: int) -> None:
    worrying = reader.terminology.lists["not_negative"]
    found = [m for m in clause.mentions if not worrying.isdisjoint(reader.implied([m.name]))]
    for mention, sides in zip(found, birads.sides_of(clause.terms, [m.place for m in found]), strict=True):
        for side in sides or (label if sides == "" else "") or [""]:
            block[side].abnormal |= mention.state <= State.DOUBTED
            if mention.name in _MASSES and mention.state == State.AFFIRMED:
                block[side].masses.append(_mass(reader, clause, mention.place, section))
            elif mention.name in _MASSES and mention.state == State.DENIED:
                block[side].mass_denied |= all(term.name != "additional" for term in clause.terms)


def _mass(reader: Reader, clause: Clause, place: int, section: int) -> _Mass:
    terms = clause.terms
    start, _ = item_around(terms, place)
    before = [term.name for term in terms[max(start, place - 6) : place]]
    article = next((name for name in reversed(before) if name in ("definite", "preposition")), "")
    assessments = {category.place for category in birads.categories(terms)}
    # The names of a clause about both breasts cannot be told apart by side.
    one_sided = len({term.name for term in terms} & {"left", "right"}) < 2
    return _Mass(
        several=terms[place].cue == "plural" or not {"multiple", "additional"}.isdisjoint(before),
        known=article == "definite" or bool(assessments) or any(term.name == "biopsy" for term in terms),
        section=section,
        places=frozenset(t.name for t in terms if t.kind == "anatomy" and t.name in reader.terminology.implies)
        - {"mammography"},
        numbers=frozenset(
            _digits(t.name) for at, t in enumerate(terms) if t.kind == "number" and at not in assessments
        ),
        described=tuple(_affirmed([clause])) if one_sided else (),
    )


def _digits(number: str) -> str:
    """The same for 14 mm and 1.4 cm."""
    return number.replace(".", "").replace(",", "").strip("0")


def _note_results(reader: Reader, block: dict[str, _Notes], clause: Clause, label: str) -> None:
    affirmed = set(_affirmed([clause]))
    if "biopsy" not in affirmed or affirmed & _NOT_A_RESULT or birads.is_dated(clause):
        return
    results: dict[int, Pathology] = {}
    for name, state, place in clause.mentions:
        near = {term.name for term in clause.terms[max(place - 3, 0) : place + 2]}
        malignant = "malignancy" in reader.implied([name])
        if (malignant or name in reader.terminology.lists["benign"]) and state != State.DENIED:
            sure = state == State.AFFIRMED and not near & {"probable", "suspicious"}
            results[place] = "" if not sure else "malignant" if malignant else "benign"
    for result, sides in zip(results.values(), birads.sides_of(clause.terms, list(results)), strict=True):
        for side in (sides or label or [""]) if sides is not None else ():
            block[side].results.add(result)


def _merge(unsided: _Notes, notes: _Notes) -> None:
    notes.assessment = _highest(notes.assessment, unsided.assessment)
    notes.masses += unsided.masses
    notes.mass_denied |= unsided.mass_denied
    notes.abnormal |= unsided.abnormal
    notes.results |= unsided.results


def _overrule(notes: dict[str, _Notes], block: dict[str, _Notes], is_addendum: bool) -> None:
    """Lays a paragraph's notes over the earlier ones."""
    if is_addendum and block[""].assessment == 1:
        for side in "LR":  # It may or may not withdraw what was said of one breast.
            if notes[side].assessment != 1:
                notes[side] = _Notes(abnormal=notes[side].abnormal or notes[side].assessment is not None)
    for side, new in block.items():
        old = notes[side]
        if new.assessment == 1 and (is_addendum or old.assessment not in (None, 1)):
            old.masses, old.abnormal = [], False
        if is_addendum and new.mass_denied:
            old.masses = []
        if new.assessment is not None:
            old.assessment = new.assessment
        old.masses += new.masses
        old.abnormal |= new.abnormal
        old.results = new.results or old.results


def _share_out(notes: dict[str, _Notes], covered: str) -> None:
    """Gives the statements with no side to the breasts for which they must hold."""
    unsided = notes[""]
    concerning = [side for side in "LR" if notes[side].abnormal or notes[side].assessment not in (None, 1)]
    if unsided.assessment == 1 and not concerning and not unsided.abnormal:
        for side in covered:
            notes[side].assessment = 1
    elif unsided.assessment not in (None, 1) and len(concerning) == 1:
        if (only := notes[concerning[0]]).assessment in (None, 1):
            only.assessment = unsided.assessment
    elif not concerning and (unsided.abnormal or unsided.assessment not in (None, 1)):
        for side in "LR":
            notes[side].assessment = None
    if len(with_mass := [side for side in "LR" if notes[side].masses]) == 1 and concerning == with_mass:
        notes[with_mass[0]].results = notes[with_mass[0]].results or unsided.results


def _breast(reader: Reader, notes: _Notes, unsided: _Notes) -> Breast:
    if notes.assessment == 1 and notes.abnormal:
        return Breast()
    pathology = next(iter(notes.results)) if len(notes.results) == 1 else ""
    if not notes.masses:
        return Breast(notes.assessment, 0, pathology)
    first, *others = [*notes.masses, *unsided.masses]
    if first.several or any(mass.several or mass.differs_from(first) for mass in others):
        return Breast(notes.assessment, 2, pathology)
    described = [name for mass in notes.masses for name in mass.described]
    shapes = [name for name in described if reader.terminology.kinds[name] != "finding"]
    return Breast(
        notes.assessment, 1, pathology, _named(reader, "shapes", shapes), _named(reader, "margins", described)
    )
