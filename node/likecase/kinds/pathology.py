"""The rule for which biopsy result a lesion of any kind takes, and when a person is asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from likecase.cases import Ground
from likecase.kinds.biopsies import KnownBiopsy
from likecase.kinds.corrections import is_corrected
from likecase.kinds.review import ACCEPTED, Review
from likecase.library.records import C
from likecase.storage.doubts import Doubt
from likecase.text.records import BiopsyResult, Reason, Span


@dataclass(frozen=True)
class Candidate:
    """A result that may be of one lesion, and why that is in doubt, if it is."""

    biopsy: KnownBiopsy
    doubt: Reason | None = None

    @property
    def reason(self) -> Reason | None:
        """Why it does not count as it stands."""
        return self.biopsy.result.reason or self.doubt

    @property
    def is_proof(self) -> bool:
        return self.biopsy.ground.certainty == "biopsy"


def with_result(lesion: C, candidates: Sequence[Candidate], review: Review, about: Doubt) -> C:
    """A case that has a pathology, certainty and histology, with those that the candidates give it.

    `about` is a doubt about the lesion, whose question has a place for the result.
    """
    case: Any = lesion
    if not candidates or is_corrected(lesion, "pathology"):
        return lesion
    stated = None
    if case.pathology:  # Its table's own word is one more result, which a doubtful one does not unsettle.
        result = BiopsyResult(organ="", sentence=Span(0, 0), pathology=case.pathology)
        ground = Ground(fact="pathology", source="table", words="Its row in the table", certainty=case.certainty)
        stated = KnownBiopsy(case.patient, result, ground, "stated")
        candidates = [Candidate(stated), *(one for one in candidates if not one.doubt or case.certainty != "biopsy")]

    def doubt(biopsy: KnownBiopsy, reason: str = "") -> Doubt:
        question = about.question.format(biopsy.claim)
        return replace(about, claim=biopsy.key, question=question, reason=reason, sentence=biopsy.ground.words)

    chosen, objection = _weigh(candidates, lambda biopsy: review.decision(doubt(biopsy)))
    for one in candidates:
        if reason := one.reason or objection:
            review.note([one.biopsy.ground.uid], reason)
    if chosen is None or (objection and not review.accepts(doubt(chosen, objection))):
        return replace(case, pathology="", certainty="", histology="")
    if chosen is stated:
        return lesion
    agreeing = [one.biopsy for one in candidates if not one.reason and one.biopsy.claim == chosen.claim]
    used = list(dict.fromkeys([chosen, *(one for one in agreeing if one is not stated)]))
    grounds = [one.ground for one in used]
    if objection:
        grounds.append(replace(ACCEPTED, fact="pathology", certainty=chosen.ground.certainty))
    names = dict.fromkeys(name for one in used for name in one.result.histology if name not in ("benign", "malignancy"))
    return replace(
        case,
        pathology=chosen.claim,
        certainty=chosen.ground.certainty,
        histology=", ".join(names),
        grounds=(*case.grounds, *dict.fromkeys(grounds)),
    )


def _weigh(
    candidates: Sequence[Candidate], decision: Callable[[KnownBiopsy], bool | None]
) -> tuple[KnownBiopsy | None, Reason | None]:
    """The likeliest result, in whatever order they came, and why it needs a person's word, if it does.

    `decision` tells whether staff have accepted or rejected a result for this lesion.
    """
    left = [one for one in candidates if decision(one.biopsy) is not False]
    left.sort(key=lambda one: (not decision(one.biopsy), bool(one.reason), not one.is_proof, not one.biopsy.report))
    if best := next((one for one in left if one.biopsy.claim == "malignant"), None):
        sure = (one for one in left if one.is_proof and (not one.reason or decision(one.biopsy)))
        benign = any(one.biopsy.claim == "benign" for one in sure)
        differ = benign or any(one.reason == Reason.RESULTS_DIFFER for one in left)
        return best.biopsy, best.reason or (Reason.RESULTS_DIFFER if differ else None)
    if best := next((one for one in left if one.biopsy.claim), None):
        # A discordant, high-risk or indefinite result keeps any other from showing the lesion to be benign.
        unsafe = (one.reason for one in candidates if not one.biopsy.result.pathology)
        return best.biopsy, best.reason or next(unsafe, None)
    return None, None
