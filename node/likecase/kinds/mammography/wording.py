"""The words of an answer about regions of mammograms."""

from likecase.cases import Code, Match, Result
from likecase.wording import DECISION_SUPPORT, Gauge, NamedVote, Wording, no_vote, percent


class RegionWording(Wording):
    subject = "region"
    disclaimer = f"{DECISION_SUPPORT} On mammograms it looks for masses only and does not exclude cancer."
    detail_name = "Pathology"
    has_montage = True
    procedure = Code("71651007", "SCT", "Mammography")
    picture_context = 2.0

    def verdict(self, result: Result) -> str:
        if not (mass := result.vote.tally("mass")):
            return no_vote(result.vote)
        are = "are masses" if mass.count > 1 else "is a mass"
        return (
            f"Mass vote {percent(mass.vote)}: {mass.count or 'none'} of the {result.vote.voters} most similar cases "
            f"{are}, against {percent(mass.library_share)} of the library"
        )

    def details(self, result: Result) -> list[str]:
        """How many of the voting masses proved malignant or benign."""
        vote = result.vote
        if not ((mass := vote.tally("mass")) and mass.count):
            return []
        if mass.count == 1:
            outcome = "malignant" if vote.malignant else "benign" if vote.benign else ""
            return [f"That mass proved {outcome}" if outcome else "That mass has no known pathology"]
        unknown = mass.count - vote.malignant - vote.benign
        if unknown == mass.count:
            return [f"None of those {mass.count} masses has a known pathology"]
        rest = f"; {unknown} {'has' if unknown == 1 else 'have'} no known pathology" if unknown > 0 else ""
        return [f"Of those {mass.count} masses, {vote.malignant} proved malignant and {vote.benign} benign{rest}"]

    def gauge(self, result: Result) -> Gauge | None:
        return Gauge(mass, "Normal", "Mass") if (mass := result.vote.tally("mass")) else None

    def overlay_votes(self, result: Result) -> list[NamedVote]:
        return [NamedVote("MASSVOTE", "Mass vote", mass.vote)] if (mass := result.vote.tally("mass")) else []

    def emphasis(self, match: Match) -> int:
        return 0 if match.label != "mass" else 2 if match.pathology == "malignant" else 1
