"""The words of an answer about regions of mammograms."""

from collections.abc import Sequence

from likecase.cases import Code, Match, Result, Tally
from likecase.kinds.mammography.voting import MALIGNANCY
from likecase.wording import DECISION_SUPPORT, Gauge, NamedVote, Wording, no_vote, percent, record_line

CAUTION = "A low vote does not exclude cancer"


class RegionWording(Wording):
    subject = "region"
    disclaimer = f"{DECISION_SUPPORT} On mammograms it looks for masses only and does not exclude cancer."
    detail_name = "Malignancy"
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

    def record(self, result: Result) -> str:
        return record_line(mass, "regions", "was a mass", "were masses") if (mass := result.vote.tally("mass")) else ""

    def details(self, result: Result) -> list[str]:
        """The malignancy vote with its record, or why a mass gets none."""
        if malignancy := result.vote.tally(MALIGNANCY):
            return [_malignancy_line(malignancy), _malignancy_record(malignancy)]
        return [f"No malignancy vote: {reason}" for term, reason in result.vote.withheld if term == MALIGNANCY]

    def summary(self, views: Sequence[Result]) -> tuple[list[str], Tally | None]:
        """The malignancy vote comes first, since whoever asks about a mass knows that it is one."""
        first = views[0]
        if not (malignancy := first.vote.tally(MALIGNANCY)):
            return super().summary(views)
        masses = (
            f"{percent(mass.vote) if (mass := view.vote.tally('mass')) else 'none'} {view.where}".strip()
            for view in views
        )
        return [*self.details(first), f"Mass vote {', '.join(masses)}"], malignancy

    def gauge(self, result: Result) -> Gauge | None:
        return Gauge(mass, "Normal", "Mass") if (mass := result.vote.tally("mass")) else None

    def overlay_votes(self, result: Result) -> list[NamedVote]:
        votes = [NamedVote("MASSVOTE", "Mass vote", mass.vote)] if (mass := result.vote.tally("mass")) else []
        if malignancy := result.vote.tally(MALIGNANCY):
            votes.append(NamedVote("MALIGNANCYVOTE", "Malignancy vote", malignancy.vote))
            votes.append(NamedVote("BASERATE", "Library base rate", malignancy.library_share))
        return votes

    def emphasis(self, match: Match) -> int:
        return 0 if match.label != "mass" else 2 if match.pathology == "malignant" else 1


def _malignancy_line(tally: Tally) -> str:
    were = "were cancers" if tally.count > 1 else "was a cancer"
    return (
        f"Malignancy vote {percent(tally.vote)}: {tally.count or 'none'} of the {tally.voters} most similar masses "
        f"with a known outcome {were}, against {percent(tally.library_share)} of the library's"
    )


def _malignancy_record(tally: Tally) -> str:
    return ". ".join(filter(None, [record_line(tally, "masses", "was a cancer", "were cancers"), CAUTION]))
