"""The rule for what a report teaches of each breast. Of two possible readings it teaches neither, and says why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from likecase.cases import Side
from likecase.text.breast.birads import Assessment
from likecase.text.breast.corrections import reopening
from likecase.text.breast.coverage import absent_sides, covered_sides
from likecase.text.parsing.assertion import State
from likecase.text.parsing.statements import Statement
from likecase.text.records import Breast, Reason
from likecase.text.structure.findings import Group, is_breast_mass, is_same
from likecase.text.structure.observations import Observation
from likecase.text.structure.sides import SIDES
from likecase.text.terminology import Terminology

BOTH: tuple[Side, ...] = ("L", "R")
_CONCERN = [1, 2, 3, 0, 4, 5, 6]
"""The categories from least to most concern, by which the highest of several is the breast's."""
_STILL_THERE = (
    "benign",
    "stable",
    "no change",
    "persistent",
    "decreased",
    "cyst",
    "fibroadenoma",
    "calcification",
    "proven",
)
_QUALIFIERS = ("additional", "suspicious", "new", "solid", "spiculated", "palpable", "large", "associated")


@dataclass(frozen=True)
class Vocabulary:
    """The findings that bear on what a breast teaches."""

    not_negative: set[str]
    markable: set[str]
    mass_like: set[str]
    malignant: set[str]

    @classmethod
    def from_terminology(cls, terminology: Terminology) -> "Vocabulary":
        lists, implying = terminology.lists, terminology.implying
        malignant = implying("malignancy")
        markable = implying(*lists["markable"]) - {"axillary mass"}
        return cls(implying(*lists["not_negative"]), markable, implying(*lists["mass_like"]), malignant)


class Teaching:
    """Decides what the mammogram of one report teaches."""

    def __init__(
        self,
        text: Sequence[Statement],
        groups: Sequence[Group],
        assessments: Sequence[Assessment],
        vocabulary: Vocabulary,
        terminology: Terminology,
    ) -> None:
        self._text, self._vocabulary, self._terminology = text, vocabulary, terminology
        self._assessments = assessments
        self._groups = [group for group in groups if group.first.organ == "breast"]
        self._absent = absent_sides(text)
        self._named_last: dict[Statement, set[str]] = {}
        named: set[str] = set()
        for statement in text:
            self._named_last[statement] = named = {SIDES[name] for name in statement.words & SIDES.keys()} or named

    def breast(self, side: Side) -> Breast:
        """Returns what one breast teaches, without its pathology."""
        if side in self._absent:
            return Breast(reason=Reason.NOT_IMAGED)
        assessment = self._assessment(side)
        value = assessment.value if assessment and assessment.sure else None
        if assessment and value == 1:
            return self._negative(side, assessment)
        taught = self._mass(side, value) or Breast(reason=_why_not_negative(assessment))
        last = assessment.statement.addendum if assessment else 0
        negative = (one for one in self._assessments if one.value == 1 and one.statement.addendum >= last)
        if taught.teaches and any(side in (one.sides or side) for one in negative):
            taught = Breast(reason=Reason.CONTRADICTION, sentence=taught.sentence)
        if not assessment:
            return taught
        # An overall category is a breast's own only if nothing in the other breast could account for it.
        is_own = assessment.sides or (self._is_concerning(side) and not self._is_concerning(_other(side)))
        return replace(
            taught, assessment=value if is_own else None, sentence=taught.sentence or assessment.statement.span
        )

    def _latest(self, side: Side) -> list[Assessment]:
        """Returns the assessments that can be a breast's, from the last addendum that has any, or the report."""
        given = [one for one in self._assessments if not one.sides or side in one.sides]
        latest = [one for one in given if one.statement.addendum == given[-1].statement.addendum]
        own = [one for one in latest if one.sides]
        # An overall category is the other breast's, if that one has something to account for it.
        if own and (self._is_concerning(_other(side)) or any(one.value != 1 for one in own)):
            return own + [one for one in latest if one.sides is None]
        return latest

    def _assessment(self, side: Side) -> Assessment | None:
        latest = self._latest(side)
        if not latest:
            return None
        if worrying := [one for one in latest if one.value != 1]:
            return max(worrying, key=lambda one: _CONCERN.index(one.value))
        sure = [one for one in latest if one.sure]
        return next((one for one in sure if one.sides), (sure or latest)[0])

    def _is_concerning(self, side: Side) -> bool:
        """Tells whether a breast has a finding or a category of its own that a 1 would not fit."""
        if any(side in (one.sides or "") and one.value != 1 for one in self._assessments):
            return True
        return any(group.side == side for group in self._abnormal(0))

    def _abnormal(self, since: int) -> list[Group]:
        """Returns the findings that a negative breast cannot have, last mentioned in or after an addendum."""
        vocabulary = self._vocabulary
        return [
            group
            for group in self._groups
            if group.state <= State.DOUBTED
            and group.first.name in vocabulary.not_negative
            and group.side not in self._absent
            and (group.side or group.first.name not in vocabulary.malignant)
            and group.mentions[-1].statement.addendum >= since
        ]

    def _negative(self, side: Side, assessment: Assessment) -> Breast:
        """Checks a BI-RADS 1 against the rest. In an addendum it overrules the findings before it."""
        since, span = assessment.statement.addendum, assessment.statement.span
        if not assessment.sides:
            if side not in covered_sides(self._text):
                return Breast(reason=Reason.NOT_IMAGED)
            # It may or may not withdraw what was said of one breast.
            if since and any(one.sides and side in one.sides and one.value != 1 for one in self._assessments):
                return Breast(reason=Reason.CONTRADICTION, sentence=span)
            if not since and any(one.value != 1 for one in self._assessments):
                return Breast(reason=Reason.CONTRADICTION, sentence=span)
        if reopened := reopening(self._text, side, since):
            return Breast(reason=Reason.CONTRADICTION, sentence=reopened.span)
        other = _other(side)
        other_is_concerning = self._is_concerning(other)
        for group in self._abnormal(since if assessment.sides or not self._is_measured() else 0):
            # A finding with no side goes with the breast that was named last, if that one has others.
            follows_other = group.first.sides == "" and self._named_last[group.first.statement] == {other}
            is_others = group.side == other or (not group.side and follows_other and other_is_concerning)
            if not (assessment.sides and is_others) and not (since and group.side == other):
                return Breast(reason=Reason.CONTRADICTION, sentence=group.first.statement.span)
        return Breast(teaches="normal", sentence=span, assessment=1)

    def _is_measured(self) -> bool:
        return any(group.size_mm and group.state == State.AFFIRMED for group in self._groups if is_breast_mass(group))

    def _mass(self, side: Side, category: int | None) -> Breast | None:
        """Looks for the one mass that a drawing in a breast must be. Returns None if no mass is spoken of."""
        here = [group for group in self._groups if group.side in (side, "")]
        masses = [group for group in here if is_breast_mass(group) and group.state <= State.DOUBTED]
        if not masses:
            gone = next((g for g in here if is_breast_mass(g) and g.state == State.GONE and g.side), None)
            return _refused(Reason.MASS_GONE, gone) if gone else None
        shown = [group for group in masses if "mammography" in group.seen_by]
        if not any(group.side for group in masses):
            return _refused(Reason.SIDE_UNCLEAR, masses[0])
        if not shown:
            return _refused(Reason.NOT_ON_MAMMOGRAM, masses[0])
        counted = [group for group in masses if group.seen_by != {"palpation"}]
        if len(counted) > 1 or counted[0].several:
            return _refused(Reason.SEVERAL_MASSES, counted[-1])
        mass = shown[0]
        if not mass.side:
            return _refused(Reason.SIDE_UNCLEAR, mass)
        if mass.state == State.DOUBTED or not _is_shown(mass, category):
            return _refused(Reason.DOUBTED_MASS, mass)
        denials = (one for g in here if is_breast_mass(g) and g.state == State.DENIED for one in g.mentions)
        if denial := next((one for one in denials if _contradicts(one, mass)), None):
            return Breast(reason=Reason.CONTRADICTION, sentence=denial.statement.span)
        record = mass.record(self._terminology)
        if rival := next((group for group in here if self._could_be_marked(group, mass)), None):
            return replace(_refused(Reason.OTHER_FINDING, rival), mass=record)
        return Breast(teaches="mass", sentence=record.sentence, mass=record)

    def _could_be_marked(self, group: Group, mass: Group) -> bool:
        """Tells whether a drawing could mark another finding than the mass."""
        name, first = group.first.name, group.first
        if is_breast_mass(group) or group.state > State.DOUBTED or name not in self._vocabulary.markable:
            return False
        if any(one.attached for one in group.mentions) or (group.seen_by and "mammography" not in group.seen_by):
            return False
        if name == "architectural distortion" and all(_is_scar(one) for one in group.mentions):
            return False
        if name in self._vocabulary.mass_like and not group.several and is_same(mass, first, group.side):
            is_later = (first.statement.span, first.place) > (mass.first.statement.span, mass.first.place)
            explains = first.refers_back or first.follows("compatible", "probable", "pronoun", "definite")
            is_summed_up = first.part != mass.first.part and (is_later or name == "lesion")
            return not (is_summed_up or (is_later and (explains or first.state == State.DOUBTED)))
        return True


def _other(side: Side) -> Side:
    return "R" if side == "L" else "L"


def _why_not_negative(assessment: Assessment | None) -> Reason:
    if assessment and assessment.sides is None:
        return Reason.SIDE_UNCLEAR
    return Reason.NOT_NEGATIVE if assessment and assessment.sure else Reason.NO_ASSESSMENT


def _refused(reason: Reason, group: Group) -> Breast:
    return Breast(reason=reason, sentence=group.mentions[-1].statement.span)


def _is_scar(distortion: Observation) -> bool:
    statement = distortion.statement
    is_surgical = statement.has("postoperative change", "lumpectomy", "fibrosis or scarring")
    return is_surgical and not statement.has("new", "suspicious", "enlarged", "additional", "adjacent")


def _is_shown(mass: Group, category: int | None) -> bool:
    """Tells whether a mass is said to be seen. One that is only spoken of may be what a benign exam explained away."""
    current = [one for one in mass.mentions if one.state == State.AFFIRMED]
    if category != 2:
        return any(not one.referred_to or one.size_mm or one.descriptors for one in current)
    return any(
        not one.referred_to
        and (one.descriptors or (one.size_mm and not one.refers_back) or one.statement.has(*_STILL_THERE))
        for one in current
    )


def _contradicts(denial: Observation, mass: Group) -> bool:
    """Tells "no mass" from "no other mass", and from an ultrasound that finds none."""
    statement = denial.statement
    start, _ = statement.clause_at(denial.place)
    qualified = not set(_QUALIFIERS).isdisjoint(statement.names[max(start - 1, 0) : denial.place + 3])
    if denial.refers_back and not statement.has("additional"):
        return True
    if qualified or statement.has("elsewhere", "axilla"):
        return False
    return not denial.seen_by or "mammography" in denial.seen_by or mass.size_mm is None
