"""A case as staff have corrected it."""

from dataclasses import replace
from typing import Any

from likecase.cases import Case, Certainty, Ground, Pathology
from likecase.library.records import C
from likecase.storage.corrections import Correction

PATHOLOGIES: dict[str, tuple[Pathology, Certainty]] = {
    "malignant": ("malignant", "biopsy"),
    "benign": ("benign", "biopsy"),
    "benign-without-biopsy": ("benign", "without biopsy"),
    "unknown": ("", ""),
}
"""What staff may state of a lesion's pathology."""


def has_pathology(case: Case) -> bool:
    """Whether a case is a lesion, which can have a pathology."""
    return hasattr(case, "pathology") and getattr(case, "label", "") != "normal"


def corrected(case: C, correction: Correction | None) -> C | None:
    """The case with the label and pathology that staff have given it, or None if they have withdrawn it."""
    if correction is None:
        return case
    if correction.label is None:
        return None
    changes: dict[str, Any] = {}
    grounds = []
    if correction.label:
        changes["label"] = correction.label
        grounds.append(Ground(fact="label", source="staff", words=f"Corrected to {correction.label}"))
    if correction.pathology:
        pathology, certainty = PATHOLOGIES[correction.pathology]
        stated = {"pathology": pathology, "certainty": certainty, "histology": ""}
        changes |= {name: value for name, value in stated.items() if hasattr(case, name)}
        grounds.append(Ground(fact="pathology", source="staff", certainty=certainty))
    facts = {ground.fact for ground in grounds}
    # The drawing or report that the case came from stays on record, but no overruled result or earlier correction.
    kept = (one for one in case.grounds if one.fact not in facts or (one.fact == "label" and one.source != "staff"))
    return replace(case, **changes, grounds=(*kept, *grounds))


def is_corrected(case: Case, fact: str) -> bool:
    return any((ground.fact, ground.source) == (fact, "staff") for ground in case.grounds)
