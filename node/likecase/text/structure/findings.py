"""Joins the mentions of one finding, which a report often describes, measures and sums up in separate sentences."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

from likecase.cases import Side
from likecase.text.locations import sites_agree, sizes_agree
from likecase.text.parsing.assertion import State
from likecase.text.parsing.clauses import NEGATIONS
from likecase.text.parsing.statements import Statement
from likecase.text.records import Finding, Modality, Status
from likecase.text.structure.breast_findings import BREAST_MASS
from likecase.text.structure.observations import Observation
from likecase.text.structure.sides import SIDES
from likecase.text.terminology import Terminology

_STATUSES: dict[State, Status] = {
    State.AFFIRMED: "present",
    State.DOUBTED: "doubted",
    State.PAST: "past",
    State.GONE: "gone",
    State.DENIED: "denied",
}
_ATTENUATIONS: dict[str, Literal["solid", "part-solid", "ground-glass", ""]] = {
    "part-solid": "part-solid",
    "subsolid": "",
    "ground-glass opacity": "ground-glass",
    "solid": "solid",
}
_CANDIDATES = 8
"""A mention is compared with this many earlier findings of its name, which keeps the work linear."""
_SAME_SIZE_MM = 1.0
_OF_THE_REST = (
    "prior",
    "comparison",
    "additional",
    "elsewhere",
    "otherwise",
    "contralateral",
    "axilla",
    "suspicious",
    "new",
)


@dataclass
class Group:
    """The mentions of one finding, and what they say together."""

    mentions: list[Observation]
    side: Side
    state: State
    site: frozenset[str]
    size_mm: float | None
    seen_by: frozenset[Modality]
    several: bool

    @property
    def first(self) -> Observation:
        return self.mentions[0]

    def add(self, one: Observation, side: Side) -> None:
        """Adds a later mention. It overrules a doubt only if it describes or measures the finding."""
        describes = one.size_mm is not None or bool(one.descriptors)
        if self.state == State.PAST or (one.state != State.PAST and (one.state > self.state or describes)):
            self.state = one.state if self.state != State.GONE or one.follows("new") else State.GONE
        if one.state != State.PAST:
            self.seen_by |= one.seen_by
            # "Masses in both breasts" can sum up one in each.
            sums_up = one.sides == "LR" and one.part != self.first.part and self.size_mm and not one.follows("multiple")
            self.several |= one.several and not sums_up
            if self.size_mm is None or self.mentions[-1].state == State.PAST:
                self.size_mm = one.size_mm
        self.mentions.append(one)
        self.side, self.site = self.side or side, self.site | one.site

    def record(self, terminology: Terminology) -> Finding:
        current = [one for one in self.mentions if one.state == self.state] or self.mentions
        best = next((one for one in current if one.size_mm is not None or one.descriptors), current[0])
        described = dict.fromkeys(name for one in current for name in one.descriptors)
        return Finding(
            name=self.first.name,
            organ=self.first.organ,
            side=self.side,
            site=self.site,
            size_mm=self.size_mm,
            status=_STATUSES[self.state],
            seen_by=self.seen_by,
            several=self.several,
            shape=", ".join(filter(terminology.lists["shapes"].__contains__, described)),
            margins=", ".join(filter(terminology.lists["margins"].__contains__, described)),
            attenuation=next((value for name, value in _ATTENUATIONS.items() if name in described), ""),
            calcified="calcified nodule" in described,
            sentence=best.statement.span,
        )


def groups(observations: Sequence[Observation]) -> list[Group]:
    """Joins observations into findings. One with no side joins a sided one only if there is just one that fits."""
    found: list[Group] = []
    by_name: dict[tuple[str, str, bool], list[Group]] = defaultdict(list)
    for one in observations:
        earlier = by_name[one.name, one.organ, one.state == State.DENIED]
        for side in cast(list[Side], list(one.sides or "") or [""]):
            fitting = [group for group in earlier[-_CANDIDATES:] if is_same(group, one, side)]
            if side:
                fitting = [group for group in fitting if group.side] or fitting
            if fitting and one.sides is not None and (side or len({group.side for group in fitting}) == 1):
                fitting[-1].add(one, side)
            else:
                seen_by = one.seen_by if one.state != State.PAST else frozenset()
                found.append(Group([one], side, one.state, one.site, one.size_mm, seen_by, one.several))
                earlier.append(found[-1])
    return found


def is_same(group: Group, one: Observation, side: Side) -> bool:
    """Tells whether a mention can be of a finding that was mentioned before."""
    last = group.mentions[-1]
    if one.state == State.DENIED:
        return group.side == side
    if (side and group.side and side != group.side) or group.first.sides is None:
        return False
    if one.follows("additional") or (one.follows("new") and one.part == last.part and not one.refers_back):
        return False
    if not sites_agree(group.site, one.site) or not sizes_agree(group.size_mm, one.size_mm):
        return False
    if one.part != last.part or State.PAST in (group.state, one.state) or one.refers_back:
        return True
    statement = one.statement
    if statement is last.statement:
        return "compatible" in statement.names[last.place : one.place] or ":" in statement.names[last.place : one.place]
    if statement.has("compatible") and statement.names.index("compatible") < one.place and not one.site - group.site:
        return True
    sizes = group.size_mm is not None and one.size_mm is not None
    if one.size_mm is not None and not (sizes and abs(one.size_mm - (group.size_mm or 0)) <= _SAME_SIZE_MM):
        return group.size_mm is None and not group.site and not last.descriptors and not one.follows("also")
    return not one.site - group.site and not one.follows("also")


def take_back(text: Sequence[Statement], observations: Sequence[Observation], markable: set[str]) -> None:
    """Applies to the last finding of a breast a sentence that explains it away, or says that no mammogram shows it."""
    last: dict[str, Observation] = {}
    waiting = iter(observations)
    one = next(waiting, None)
    for statement in text:
        own = []
        while one and one.statement is statement:
            own.append(one)
            if one.name in markable and one.state <= State.DOUBTED and not one.attached:
                last |= dict.fromkeys(["", *(one.sides or "")], one)
            one = next(waiting, None)
        if statement.section != "body" or not last:
            continue
        sides = {SIDES[name] for name in statement.words & {"left", "right"}}
        if not (target := last.get(sides.pop() if len(sides) == 1 else "")):
            continue
        is_bare = not own and any(term.cue in NEGATIONS for term in statement.terms)
        mammogram_denied = is_bare and statement.has("mammography") and not statement.has(*_OF_THE_REST)
        if statement.places("occult", up_to=State.DOUBTED) or mammogram_denied:
            for mass in [target, *own]:
                mass.seen_by -= {"mammography"}
        elif _explains_away(statement, own):
            target.state = State.GONE


def _explains_away(statement: Statement, own: Sequence[Observation]) -> bool:
    """Tells "overlapping tissue", "it effaces" and "no abnormality persists" from "no residual calcifications"."""
    if statement.places("artifact", up_to=State.DOUBTED):
        return not statement.has("biopsy", "histology")
    is_accounted_for = any(one.state == State.GONE for one in own) or (own and statement.has("error"))
    if not is_accounted_for and any(term.cue.startswith("gone") for term in statement.terms):
        return True
    if statement.has("additional", "solid", "ultrasound"):
        return False
    is_denied = any(statement.states[at] == State.DENIED for at in statement.places("persistent"))
    return is_denied and all(one.name in (BREAST_MASS, "lesion") for one in own if one.state == State.DENIED)


def is_breast_mass(group: Group) -> bool:
    return group.first.name == BREAST_MASS
