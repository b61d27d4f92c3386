"""Decides what a report is about, from its codes, its title and its words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from likecase.cases import Code
from likecase.text.parsing.assertion import State
from likecase.text.parsing.languages import Languages
from likecase.text.parsing.statements import MODALITIES, Statement
from likecase.text.records import Modality, Organ, Subject
from likecase.text.terminology import Terminology

SAMPLING = ("biopsy", "histology")
# HL7 table 0074 (diagnostic service section), and DICOM CID 29 (acquisition modality).
_SERVICES = {"SP": "histology", "CP": "histology", "PAT": "histology", "RUS": "ultrasound", "CT": "CT", "NMR": "MRI"}
_DICOM_MODALITIES = {"MG": "mammography", "US": "ultrasound", "MR": "MRI", "CT": "CT"}
_CODED = {"HL70074": _SERVICES, "DCM": _DICOM_MODALITIES}
_TITLE_STATEMENTS = 40


@dataclass(frozen=True)
class Organs:
    """The organ that each concept points to."""

    of: dict[str, Organ]

    @classmethod
    def from_terminology(cls, terminology: Terminology) -> Self:
        lists = terminology.lists
        of: dict[str, Organ] = dict.fromkeys(terminology.implying(*lists["other_organs"]), "other")
        of |= dict.fromkeys(terminology.implying(*lists["chest_signs"]), "lung")
        of |= dict.fromkeys([*terminology.implying("breast"), "BI-RADS", "fibroadenoma", "mastectomy"], "breast")
        return cls(of)

    def named(self, names: Iterable[str]) -> set[Organ]:
        return {self.of[name] for name in names if name in self.of}


def read_subject(text: Sequence[Statement], about: Sequence[Code], languages: Languages, organs: Organs) -> Subject:
    """Codes count before the title, and the title before the other words."""
    coded = {_CODED.get(code.scheme, {}).get(code.value.upper(), "") for code in about}
    coded |= {term.name for code in about for terms in languages.terms_in_each(code.meaning[:200]) for term in terms}
    is_biopsy = not coded.isdisjoint(SAMPLING) or _opens_with_biopsy(text)
    if is_biopsy:  # What follows the result may speak of any organ.
        results = (
            n for n, one in enumerate(text) if one.section == "body" and any(t.kind == "diagnosis" for t in one.terms)
        )
        text = text[: next(results, len(text)) + 1]
    titles = list(_titles(text))
    modalities: set[Modality] = {MODALITIES[name] for name in coded if name in MODALITIES}
    modalities |= {modality for title in titles for modality in title.modalities.values()}
    titled = (name for title in titles if title.modalities for name in title.names)
    organ = (
        _only(organs.named(coded), modalities) or _only(organs.named(titled), modalities) or _commonest(text, organs)
    )
    return Subject(organ, "biopsy" if is_biopsy else "imaging", frozenset(modalities))


def _only(named: set[Organ], modalities: set[Modality]) -> Organ:
    """Picks one of the organs that a title names: "breast and axilla" is the breast, "chest and abdomen" the lung."""
    if {"breast", "lung"} <= named:
        return "lung" if "CT" in modalities else ""
    order: tuple[Organ, ...] = ("breast", "lung", "other")
    return next((organ for organ in order if organ in named), "")


def _titles(text: Sequence[Statement]) -> Iterator[Statement]:
    """Yields what comes before the first observation, but for the history."""
    for statement in text[:_TITLE_STATEMENTS]:
        if statement.section == "body" and _observes(statement):
            return
        if statement.section in ("body", "technique") and not statement.addendum:
            yield statement


def _observes(statement: Statement) -> bool:
    if statement.heading in ("findings_heading", "closing_heading") or statement.has("BI-RADS"):
        return True
    return any(
        term.clinical for term, state in zip(statement.terms, statement.states, strict=True) if state != State.GENERAL
    )


def organ_words(statement: Statement) -> list[str]:
    """Returns a sentence's terms, with "" for a "breast" that only says where a cancer came from."""
    result = next((at for at, term in enumerate(statement.terms) if term.kind == "diagnosis"), None)
    if result is None or "breast" not in statement.names[result:]:
        return statement.names
    return [
        ""
        if name == "breast" and at > result and statement.near(at, 1, 1).isdisjoint(("left", "right", "bilateral"))
        else name
        for at, name in enumerate(statement.names)
    ]


def _commonest(text: Sequence[Statement], organs: Organs) -> Organ:
    names = Counter(name for one in text if one.section in ("body", "technique") for name in organ_words(one))
    counts: Counter[Organ] = Counter()
    for name, count in names.items():
        if organ := organs.of.get(name):
            counts[organ] += count
    if names["BI-RADS"] or (names["mammography"] and counts["breast"] > counts["lung"]):
        return "breast"
    if counts["lung"] and (counts["lung"] >= min(counts["breast"], 2) and counts["lung"] * 2 >= counts["other"]):
        return "lung"
    if counts["breast"] or (names["category"] and names["composition"] and not names["other scale"]):
        return "breast"
    if counts["other"]:
        return "other"
    return "breast" if names["category"] and not names["other scale"] else ""


def _is_surgical_specimen(statement: Statement) -> bool:
    """Tells "Specimen: left lumpectomy" and "Left mastectomy: carcinoma"."""
    surgery = statement.places("lumpectomy", "mastectomy", up_to=State.GONE)
    if not surgery or statement.modalities:
        return False
    is_label = ":" in statement.names[surgery[0] :] and any(term.kind == "diagnosis" for term in statement.terms)
    return is_label or statement.heading == "technique_heading"


def _opens_with_biopsy(text: Sequence[Statement]) -> bool:
    """Tells whether a biopsy or a specimen is named before anything is observed on an image."""
    is_assessed = any(statement.has("BI-RADS", "category") and not statement.addendum for statement in text)
    for statement in text:
        if statement.section not in ("body", "technique"):
            continue
        if _is_surgical_specimen(statement) and not is_assessed:
            return True
        for place in statement.places(*SAMPLING, up_to=State.AFFIRMED):
            follows_mammogram = "mammography" in statement.names[:place] or (
                is_assessed and any(term.clinical for term in statement.terms[:place])
            )
            if not follows_mammogram and not statement.is_advised(place) and not statement.is_earlier(place):
                return True
        if statement.modalities or (statement.section == "body" and any(t.clinical for t in statement.terms)):
            return False
        if statement.has("BI-RADS"):
            return False
    return False
