"""Reads biopsy results: one record for each specimen, with what was sampled and what was found in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

from likecase.cases import Pathology, Side
from likecase.text.locations import site_in, sites_agree, size_in
from likecase.text.parsing.assertion import State
from likecase.text.parsing.statements import Statement
from likecase.text.records import BiopsyResult, Organ, Reason, Span, Subject
from likecase.text.structure import sampling
from likecase.text.structure.breast_findings import NODES
from likecase.text.structure.context import Context
from likecase.text.structure.sides import SIDES, side_groups
from likecase.text.structure.subject import SAMPLING, Organs, organ_words
from likecase.text.terminology import Terminology
from likecase.text.tokens import Gap

_TARGETS = {
    "mass": "mass",
    "nodule": "mass",
    "lump": "mass",
    "calcification": "calcification",
    "microcalcifications": "calcification",
    "architectural distortion": "architectural distortion",
    "asymmetry": "asymmetry",
    "focal asymmetry": "asymmetry",
    "cyst": "cyst",
    "enhancement": "enhancement",
}
_LESIONS = {"lesion", "mass", "nodule", "extent"}
_PRECEDENCE: tuple[Organ, ...] = ("other", "lung", "breast")
"""The skin of the breast is skin."""
_NOT_FOUND = (State.GENERAL, State.PAST, State.DENIED)
"""What is "completely excised" is gone, but it was found."""
_RECENT_SPECIMENS = 8
_LEADING_TERMS = 4


@dataclass
class Specimen:
    """What has been said of one specimen so far."""

    organ: Organ
    sides: str | None
    statement: Statement
    site: frozenset[str] = frozenset()
    size_mm: float | None = None
    target: str = ""
    earlier: bool = False
    examined: bool = False
    """A pathologist's word has been used of it, so that "consistent with" is no reading of an image."""
    histology: dict[str, bool] = field(default_factory=dict)
    """Each result, and whether it is definite."""
    sentence: Span | None = None
    concordant: bool | None = None
    incomplete: bool = False


class BiopsyReader:
    """Reads the specimens of reports, by one terminology."""

    def __init__(self, terminology: Terminology, organs: Organs) -> None:
        self._organs = {name: organ for name, organ in organs.of.items() if terminology.kinds[name] == "anatomy"}
        self._organs |= dict.fromkeys(NODES, "other")
        self._malignant = terminology.implying("malignancy")
        self._benign, self._high_risk = terminology.lists["benign"], terminology.lists["high_risk"]
        self._worrying = (self._malignant | self._high_risk) - {"breast cancer"}
        self._results = self._malignant | self._benign | self._high_risk

    def read(
        self, text: Sequence[Statement], contexts: Sequence[Context], subject: Subject
    ) -> list[tuple[int, BiopsyResult]]:
        """Returns each result with the number of the addendum that it is in."""
        if subject.procedure != "biopsy" and not any(statement.has(*SAMPLING, "proven") for statement in text):
            return []
        latest = max((year for statement in text for _, year in statement.years()), default=0)
        specimens: list[Specimen] = []
        current = None
        for statement, context in zip(text, contexts, strict=True):
            is_result = subject.procedure == "biopsy" or statement.addendum > 0
            is_listed = current and current.examined and statement.has(":") and not statement.heading
            if not is_result and (statement.gap == Gap.PARAGRAPH or (current and current.histology and not is_listed)):
                current = None
            if statement.heading == "addendum_heading" and (subject.procedure != "biopsy" or len(specimens) > 1):
                current = None
            if statement.section == "body" or (statement.section == "technique" and is_result):
                for start, end in sampling.pieces(statement):
                    sampled = sampling.sampled_at(statement, start, end, is_result)
                    if sampled or current or subject.procedure == "biopsy":
                        current = self._specimen(specimens, current, statement, start, end, context)
                        if sampled and not current.histology:
                            current.earlier = sampling.is_history(statement, sampled, is_result, latest)
                        current.examined |= (
                            statement.has("histology", "result") or statement.heading == "closing_heading"
                        )
                        if statement.section == "body":
                            self._note_results(current, statement, start, end, sampled, is_result)
            elif current and statement.section == "notice":  # "Note: there is also carcinoma."
                current.incomplete |= any(m.name in self._worrying and not m.state for m in statement.mentions)
            if statement.section in ("body", "advice"):
                _note_concordance(specimens[-_RECENT_SPECIMENS:], statement)
        return [(one.statement.addendum, record) for one in specimens for record in self._records(one, subject)]

    def _specimen(
        self,
        specimens: list[Specimen],
        current: Specimen | None,
        statement: Statement,
        start: int,
        end: int,
        context: Context,
    ) -> Specimen:
        """Returns the specimen that a piece of a sentence is about: the current one, or a new one."""
        names = organ_words(statement)
        stated = [at for at in range(start, end) if statement.states[at] in (State.AFFIRMED, State.GONE)]
        organs = {self._organs[names[at]] for at in stated if names[at] in self._organs}
        organ: Organ = next((one for one in _PRECEDENCE if one in organs), "")
        named = {sides for at, sides in side_groups(statement).items() if at in stated}
        sides = None if len(named) > 1 or statement.has("contralateral") else named.pop() if named else ""
        result = next((at for at in stated if names[at] in self._results), end)
        taken = next((at for at in stated if names[at] in SAMPLING), end)
        targets = {
            _TARGETS[names[at]] for at in stated if names[at] in _TARGETS and (at < result or result < taken < at)
        }
        target = "mass" if "mass" in targets else min(targets, default="")
        if any(names[at] == "additional" and at < result and statement.near(at, 0, 3) & _LESIONS for at in stated):
            target = "another lesion"
        site = site_in(statement, start, end, sides or "")
        if current and current.histology and taken == end and not sides and not organ:
            target = ""  # "Calcifications are present" describes the result.
        is_named = sides or site or target or statement.has("prior") or (current and current.earlier)
        is_another = taken < end and names[taken] == "biopsy" and is_named
        fits = current and (
            organ in ("", current.organ or organ)
            and (sides == "" or current.sides in ("", sides))
            and target in ("", current.target or target)
            and sites_agree(site, current.site)
            and not (current.histology and is_another)
        )
        if not current or not fits:
            if current and sides == "" and not organ:
                organ, sides = current.organ, current.sides
            examined = bool(current and current.examined)
            current = Specimen(organ, context.label if sides == "" else sides, statement, examined=examined)
            specimens.append(current)
        elif result < end and not (sides or organ or current.histology) and _awaits_result(specimens):
            current.sides = None  # Two specimens were listed, and this result could be either's.
        elif current.histology and not (sides and statement.has(":")):
            return current  # What is said after the result does not change what was sampled.
        current.organ, current.site = current.organ or organ, current.site | site
        current.sides = sides if current.sides == "" else current.sides
        current.target = current.target or target
        if target and current.size_mm is None:
            current.size_mm = size_in(statement, start, min(result, end))
        return current

    def _note_results(
        self, specimen: Specimen, statement: Statement, start: int, end: int, sampled: Sequence[int], is_result: bool
    ) -> None:
        for name, state, place in statement.mentions:
            if not start <= place < end or name not in self._results or state in _NOT_FOUND:
                continue
            if state == State.GONE and (not is_result or statement.has("error", "disregard", "persistent")):
                continue
            near = statement.near(place, 3, 1)
            if sampled and not is_result and not sampling.is_result_of(statement, place, sampled):
                continue
            is_general = name in ("benign", "malignancy")
            in_sentence = statement.has(*SAMPLING, "proven", "result")
            if not in_sentence and (statement.has("BI-RADS", "category") and is_general):
                continue
            if not in_sentence and not is_result and (is_general or not specimen.examined):
                continue
            hedges = (
                {"probable", "suspicious"}
                if in_sentence or specimen.examined
                else {"probable", "suspicious", "compatible"}
            )
            definite = state != State.DOUBTED and not near & hedges
            # Once there is a result, a later sentence of prose can cast doubt on it, but not add to it.
            definite &= in_sentence or place <= _LEADING_TERMS or specimen.sentence in (None, statement.span)
            specimen.histology[name] = specimen.histology.get(name, False) or definite
            specimen.sentence = specimen.sentence or statement.span

    def _records(self, one: Specimen, subject: Subject) -> Iterator[BiopsyResult]:
        if not one.histology or not one.sentence:
            return
        pathology, reason = self._outcome(one)
        organ = one.organ or subject.organ
        if subject.procedure == "biopsy" and subject.organ in ("lung", "other") and organ == "breast":
            organ = subject.organ
        if one.sides is None and not reason:
            pathology, reason = "", Reason.SIDE_UNCLEAR
        for side in cast(list[Side], list(one.sides or "") or [""]):
            yield BiopsyResult(
                organ=organ,
                side=side,
                site=one.site,
                size_mm=one.size_mm,
                sentence=one.sentence,
                target=one.target,
                histology=tuple(one.histology),
                concordant=one.concordant,
                pathology=pathology,
                reason=reason,
            )

    def _outcome(self, one: Specimen) -> tuple[Pathology, Reason | None]:
        definite = {name for name, is_definite in one.histology.items() if is_definite}
        if one.earlier:
            return "", Reason.EARLIER_BIOPSY
        if definite & self._malignant:
            return "malignant", None
        if self._high_risk & one.histology.keys():
            return "", Reason.HIGH_RISK
        if one.concordant is False:
            return "", Reason.DISCORDANT
        if self._malignant & one.histology.keys() or one.incomplete or not definite:
            return "", Reason.UNCERTAIN_RESULT
        return "benign", None


def _awaits_result(specimens: Sequence[Specimen]) -> bool:
    """Tells whether the specimen before the last one was named and has had no result."""
    return any((one.sides or one.organ) and not one.histology for one in specimens[-2:-1])


def _note_concordance(specimens: Sequence[Specimen], statement: Statement) -> None:
    """Applies a statement of concordance, or a call for more tissue, to the specimens of its side."""
    if not specimens:
        return
    agrees = statement.places("concordant", up_to=State.AFFIRMED)
    differs = statement.places("discordant", up_to=State.DOUBTED) or (statement.has("concordant") and not agrees)
    taken = statement.places("biopsy", "lumpectomy", up_to=State.AFFIRMED)
    is_own = any(one.sentence == statement.span for one in specimens) and not statement.has("recommended")
    repeats = not is_own and any(statement.section == "advice" or statement.is_advised(at) for at in taken)
    incomplete = repeats or bool(statement.places("incomplete", "pending", up_to=State.DOUBTED))
    named = {side for name in statement.words & SIDES.keys() for side in SIDES[name]}
    for one in specimens:
        if one.histology and (not named or not one.sides or named & set(one.sides)):
            one.concordant = False if differs else True if agrees and one.concordant is None else one.concordant
            one.incomplete |= incomplete
