"""What readers said of a nodule: in TID 1500's coded evaluations, a drawing's name or a report's sentence."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from likecase.cases import Code, Evaluation
from likecase.dicom.reading.captions import fold
from likecase.kinds.nodules.schema import Suspicion, suspicion_of

_SCALES = {
    "RID36042": "malignancy",
    "C41144": "texture",
    "C25563": "margin",
    "C62175": "lobulation",
    "C28749": "spiculation",
}
"""The concepts that LIDC's readers graded from 1 to 5 (Fedorov et al. 2020)."""
_GRADES = {"RID50153": 1, "RID50152": 3, "RID50151": 5, "RID5709": 1, "RID5707": 5}
"""The grades that have a RadLex code: non-solid, part-solid and solid; indistinct and circumscribed."""
_CALCIFICATION, _ABSENT = "C3672", "RID28473"

_WORDS = {
    "label": {
        "suspicious": r"suspicious|suspeit[oa]|malign(?:ant|o)|worrisome|lung ?rads\W*(?:category )?4[abx]?",
        "indeterminate": r"indeterminate|indeterminado|lung ?rads\W*(?:category )?3",
        "unsuspicious": r"unsuspicious|benigno?|lung ?rads\W*(?:category )?[12]",
    },
    "attenuation": {
        "part-solid": r"(?:part|partly|partially|semi|parcialmente) ?solido?",
        "ground-glass": r"(?:non|nao) ?solido?|ground ?glass|ggn|vidro fosco",
        "solid": r"(?<!sub )solido?",
    },
    "margins": {
        "spiculated": r"spiculated|spiculation|espiculad[oa]s?",
        "lobulated": r"lobulated|lobulad[oa]s?",
        "ill-defined": r"(?:ill|poorly) defined|indistinct|mal definid[oa]s?",
        "smooth": r"smooth|circumscribed|well defined|circunscrit[oa]s?|lis[oa]s?",
    },
    "calcification": {"not calcified": r"(?:non|un)calcified", "calcified": r"calcifi(?:ed|cations?|cado|cacao)"},
}
_DENIED_MEANS = {"suspicious": "unsuspicious", "calcified": "not calcified"}
_DENIAL = re.compile(r"\b(?:no|not|non|nor|without|nao|sem)\b(?: \w+){0,3} $")
_DOUBT = re.compile(
    r"\?|\b(?:exclu\w+|rule[ds]? out|r/o|versus|vs|or|ou|if|whether|unlikely|less|low|history|previously)\b"
)


@dataclass(frozen=True)
class Opinion:
    """What is known of a nodule from its readers. Any part may be missing."""

    label: Suspicion = ""
    rating: float | None = None
    readers: int = 0
    traits: Mapping[str, str] = field(default_factory=dict)

    def over(self, other: "Opinion") -> "Opinion":
        """This opinion, with what it lacks taken from another."""
        rated = self if self.label else other
        return Opinion(rated.label, rated.rating, rated.readers, {**other.traits, **self.traits})


def from_evaluations(readings: Sequence[Sequence[Evaluation]]) -> Opinion:
    """The joint opinion of several readers, each with her coded evaluations of one nodule."""
    grades: dict[str, list[float]] = {}
    for evaluation in (one for reading in readings for one in reading):
        if evaluation.name.value == _CALCIFICATION:
            grades.setdefault("calcified", []).append(_is_present(evaluation.value))
        elif (scale := _SCALES.get(evaluation.name.value)) and (grade := _grade(evaluation.value)):
            grades.setdefault(scale, []).append(grade)
    mean = {scale: fmean(values) for scale, values in grades.items()}
    traits = {}
    if "texture" in mean:
        traits["attenuation"] = (
            "solid" if mean["texture"] >= 4 else "part-solid" if mean["texture"] > 2 else "ground-glass"
        )
    if "calcified" in mean:
        traits["calcification"] = "calcified" if mean["calcified"] >= 0.5 else "not calcified"
    if margins := _margins(mean):
        traits["margins"] = margins
    if "malignancy" not in mean:
        return Opinion(traits=traits)
    return Opinion(suspicion_of(mean["malignancy"]), round(mean["malignancy"], 2), len(grades["malignancy"]), traits)


def _is_present(value: Code) -> bool:
    return value.value != _ABSENT and value.meaning.casefold() not in ("absent", "no", "none")


def _grade(value: Code) -> float | None:
    """A grade from 1 to 5, given by a code of its own, in a code's meaning, or as a number."""
    if value.value in _GRADES:
        return _GRADES[value.value]
    stated = re.match(r"([1-5]) out of 5", value.meaning) or re.fullmatch(r"([1-4](?:\.\d*)?|5(?:\.0*)?)", value.value)
    return float(stated[1]) if stated else None


def _margins(mean: Mapping[str, float]) -> str:
    if mean.get("spiculation", 1) >= 3:
        return "spiculated"
    if mean.get("margin", 5) <= 2.5:
        return "ill-defined"
    if mean.get("lobulation", 1) >= 3:
        return "lobulated"
    return "smooth" if "margin" in mean else ""


def from_words(texts: Iterable[str]) -> Opinion:
    """What English or Portuguese words state of a nodule. Doubted or conflicting words state nothing."""
    clauses = [clause for text in texts for clause in re.split(r"[,;\n]|\.\s", fold(text)) if not _DOUBT.search(clause)]
    stated = {}
    for fact, patterns in _WORDS.items():
        values, pattern = list(patterns), r"\b(?:" + "|".join(f"({one})" for one in patterns.values()) + r")\b"
        found = set()
        for clause in clauses:
            for match in re.finditer(pattern, clause):
                value = values[(match.lastindex or 1) - 1]
                # "Non" denies only the word after it, as in "non-calcified spiculated nodule".
                before = re.sub(r"\b(?:non|nao) (?:calcifi|solid)\w* ", "", clause[: match.start()][-80:])
                found.add(_DENIED_MEANS.get(value, "") if _DENIAL.search(before) else value)
        if len(found - {""}) == 1:
            (stated[fact],) = found - {""}
    return Opinion(stated.pop("label", ""), traits=stated)  # type: ignore[arg-type]
