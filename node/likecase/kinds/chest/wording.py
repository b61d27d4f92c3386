"""The words of an answer about a chest CT exam."""

from likecase.cases import Match, Result, Tally
from likecase.kinds.chest.voting import FEWEST_TO_NAME, stands_out
from likecase.wording import Gauge, Wording, features, headline, no_vote, percent, sentence


class ExamWording(Wording):
    subject = "exam"
    has_montage = True
    caption_lines = 4

    def verdict(self, result: Result) -> str:
        vote = result.vote
        if not vote.voters:
            return no_vote(vote)
        if leading := _leading(result):
            return _finding_line(leading, vote.voters)
        return f"No finding stands out among the {vote.voters} most similar exams"

    def details(self, result: Result) -> list[str]:
        """A line for each further finding that several voters have."""
        named = (tally for tally in result.vote.tallies if tally.count >= FEWEST_TO_NAME)
        return [_finding_line(tally, result.vote.voters) for tally in named if tally != _leading(result)]

    def gauge(self, result: Result) -> Gauge | None:
        return Gauge(leading) if (leading := _leading(result)) else None

    def title(self, match: Match) -> str:
        """The rank alone, because diagnoses are too long to stand over a picture."""
        return f"Rank {match.rank}"

    def subtitle(self, match: Match) -> str:
        return "; ".join(filter(None, [headline(match), features(match)]))


def _leading(result: Result) -> Tally | None:
    """The strongest finding that stands out, if any does."""
    return next(filter(stands_out, result.vote.tallies), None)


def _finding_line(tally: Tally, voters: int) -> str:
    return (
        f"{sentence(tally.term)} vote {percent(tally.vote)}: in {tally.count} of the {voters} most similar exams, "
        f"against {percent(tally.library_share)} of the library"
    )
