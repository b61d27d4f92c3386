"""What a report is read as: its subject, its findings, its biopsy results, and what each breast teaches."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

from likecase.cases import Label, Pathology, Side

Organ = Literal["breast", "lung", "other", ""]
Modality = Literal["mammography", "ultrasound", "MRI", "CT", "nuclear medicine", "palpation"]
Status = Literal["present", "doubted", "denied", "past", "gone"]


class Span(NamedTuple):
    """A sentence, as `text[start:end]` of the text that was read."""

    start: int
    end: int


class Reason(StrEnum):
    """Why a breast or a biopsy result teaches nothing. The names are keys, and the values are shown to staff."""

    UNKNOWN_LANGUAGE = "the report's language has no terminology"
    NOT_BREAST = "the report is not about the breast"
    NOT_MAMMOGRAM = "the report is not of a mammogram"
    NOT_IMAGED = "this breast was not examined"
    NO_ASSESSMENT = "no BI-RADS category is given for this breast"
    NOT_NEGATIVE = "the category is not 1, and no mass is reported"
    NOT_ON_MAMMOGRAM = "the mass is not reported on the mammogram"
    MASS_GONE = "the mass has gone, or proved to be none"
    SEVERAL_MASSES = "the breast has several masses"
    OTHER_FINDING = "a drawing could mark another finding"
    DOUBTED_MASS = "the mass is in doubt"
    SIDE_UNCLEAR = "the side is not clear"
    CONTRADICTION = "the report contradicts itself"
    CORRECTED = "an addendum corrects the report"

    EARLIER_BIOPSY = "the biopsy is an earlier one"
    OTHER_TARGET = "the biopsy may be of another finding"
    HIGH_RISK = "the result is neither benign nor malignant"
    UNCERTAIN_RESULT = "the result is not definite"
    DISCORDANT = "the result is discordant with the imaging"
    RESULTS_DIFFER = "the results differ"

    @property
    def needs_review(self) -> bool:
        """Whether two readings are possible, so that a person could settle it."""
        return self in _FOR_REVIEW


_FOR_REVIEW = {
    Reason.SEVERAL_MASSES, Reason.OTHER_FINDING, Reason.DOUBTED_MASS, Reason.SIDE_UNCLEAR, Reason.CONTRADICTION,
    Reason.CORRECTED, Reason.OTHER_TARGET, Reason.UNCERTAIN_RESULT, Reason.DISCORDANT, Reason.RESULTS_DIFFER,
}  # fmt: skip


@dataclass(frozen=True)
class Subject:
    """What a report is about."""

    organ: Organ = ""
    procedure: Literal["imaging", "biopsy"] = "imaging"
    modalities: frozenset[Modality] = frozenset()
    """Those that its codes or its title name, if any."""


@dataclass(frozen=True, kw_only=True)
class Located:
    """Where a finding or a biopsy's target lies, how large it is, and the sentence that says so."""

    organ: Organ
    side: Side = ""
    site: frozenset[str] = frozenset()
    """Such as "upper", "outer", "2 o'clock", "retroareolar" or "lower lobe"."""
    size_mm: float | None = None
    """The largest diameter stated."""
    sentence: Span


@dataclass(frozen=True, kw_only=True)
class Finding(Located):
    """One finding, however often the report mentions it. One of both sides has a record for each."""

    name: str
    """The terminology's name, such as "breast mass", "lung nodule" or "architectural distortion"."""
    status: Status
    seen_by: frozenset[Modality] = frozenset()
    several: bool = False
    shape: str = ""
    margins: str = ""
    attenuation: Literal["solid", "part-solid", "ground-glass", ""] = ""
    calcified: bool = False
    """It and the attenuation are a lung nodule's."""


@dataclass(frozen=True, kw_only=True)
class BiopsyResult(Located):
    """The result for one specimen."""

    target: str = ""
    """What was sampled, if that is said: "mass" (or a nodule), or another finding's name, such as "calcification"."""
    histology: tuple[str, ...] = ()
    concordant: bool | None = None
    """Whether the result was said to agree with the imaging."""
    pathology: Pathology = ""
    reason: Reason | None = None
    """Why it has no pathology."""


@dataclass(frozen=True, kw_only=True)
class Breast:
    """What a report teaches of one breast."""

    teaches: Label | None = None
    """ "mass" if a lone unnamed drawing would be the mass, "normal" if the breast gives normal regions."""
    reason: Reason | None = None
    """Why it teaches neither."""
    sentence: Span | None = None
    """The sentence that the label, or the reason, rests on."""
    assessment: int | None = None
    """The BI-RADS category."""
    mass: Finding | None = None
    """Its only mass on the mammogram, even where another finding keeps an unnamed drawing from teaching."""
    pathology: Pathology = ""
    """The result of that mass's biopsy. In a biopsy's own report, the result that a mass of this breast could take."""
    biopsy: BiopsyResult | None = None
    pathology_reason: Reason | None = None
    """Why a biopsy of this breast gives no pathology."""


@dataclass(frozen=True)
class ReportContent:
    """Everything that is read from one report and its addenda."""

    subject: Subject
    findings: tuple[Finding, ...]
    biopsies: tuple[BiopsyResult, ...]
    breasts: Mapping[Side, Breast]
    """Always both "L" and "R"."""
    discordance: Span | None = None
    """A sentence that calls a biopsy discordant, whether or not the report repeats the result."""
