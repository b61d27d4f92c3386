"""Attaches a report's biopsy results to the mass of each breast."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from likecase.cases import Side
from likecase.text.locations import may_be_of
from likecase.text.records import BiopsyResult, Breast, Finding, Reason, Subject

_HIGHLY_SUGGESTIVE = 5


def with_pathology(
    breasts: Mapping[Side, Breast],
    biopsies: Sequence[tuple[int, BiopsyResult]],
    findings: Sequence[Finding],
    subject: Subject,
) -> tuple[dict[Side, Breast], tuple[BiopsyResult, ...]]:
    """Returns the breasts with their pathology, and the results with what the rest of the report settles.

    Each of `biopsies` comes with the number of its addendum.
    """
    present = [one for one in findings if one.organ == "breast" and one.status in ("present", "doubted")]
    sides = {one.side for one in present if one.side and one.name != "benign calcifications"}
    settled = []
    for number, result in biopsies:
        if result.organ == "breast" and not result.side and result.reason != Reason.SIDE_UNCLEAR and len(sides) == 1:
            result = replace(result, side=next(iter(sides)))
        breast = breasts.get(result.side) if result.organ == "breast" else None
        # A benign result does not explain a mass that looked almost certainly malignant.
        if (
            breast
            and breast.assessment == _HIGHLY_SUGGESTIVE
            and result.pathology == "benign"
            and not result.concordant
        ):
            result = replace(result, pathology="", reason=Reason.DISCORDANT)
        settled.append((number, result))
    attached = {
        side: _attached(breast, [(n, r) for n, r in settled if r.organ == "breast" and r.side == side], subject)
        for side, breast in breasts.items()
    }
    return attached, tuple(result for _, result in settled)


def _attached(breast: Breast, results: Sequence[tuple[int, BiopsyResult]], subject: Subject) -> Breast:
    if not results:
        return breast
    current = [(number, one) for number, one in results if one.reason != Reason.EARLIER_BIOPSY]
    if not current:
        return replace(breast, biopsy=results[-1][1], pathology_reason=Reason.EARLIER_BIOPSY)
    if breast.teaches == "normal":
        return Breast(reason=Reason.CONTRADICTION, sentence=current[0][1].sentence)
    if subject.procedure == "biopsy":
        fitting = [(number, one) for number, one in current if one.target in ("", "mass")]
    elif mass := breast.mass:
        fitting = [(n, one) for n, one in current if may_be_of(one, mass) and (breast.teaches or one.target)]
    else:
        fitting = []
    if not fitting:
        return replace(breast, biopsy=current[-1][1], pathology_reason=current[-1][1].reason or Reason.OTHER_TARGET)
    number, last = fitting[-1]
    # An excision may upgrade a core biopsy. Results of one date that differ are of two lesions.
    others = [one for n, one in fitting if n == number or last.pathology != "malignant"]
    if any(one.pathology != last.pathology for one in others):
        return replace(breast, biopsy=last, pathology_reason=Reason.RESULTS_DIFFER)
    return replace(breast, pathology=last.pathology, biopsy=last, pathology_reason=last.reason)
