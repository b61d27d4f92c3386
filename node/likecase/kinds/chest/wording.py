"""The words of an answer about a chest CT exam."""

from likecase.cases import Match, Result, Tally
from likecase.kinds.chest.voting import FEWEST_TO_NAME, stands_out
from likecase.wording import Gauge, Wording, features, headline, no_vote, percent, record_line, sentence


class ExamWording(Wording):
    subject = "exam"
    has_montage = True
    caption_lines = 4
    picture_side = 480

    def verdict(self, result: Result) -> str:
        vote = result.vote
        if not vote.voters:
            return no_vote(vote)
        if leading := _leading(result):
            return _finding_line(leading, vote.voters)
        which = "finding that is voted on" if vote.withheld else "finding"
        return f"No {which} stands out among the {vote.voters} most similar exams"

    def record(self, result: Result) -> str:
        return _record(leading) if (leading := _leading(result)) else ""

    def details(self, result: Result) -> list[str]:
        """A line for each further finding that several voters have, and for each reason why some get no vote."""
        vote = result.vote
        named = (tally for tally in vote.tallies if tally.count >= FEWEST_TO_NAME and tally != _leading(result))
        lines = [". ".join(filter(None, [_finding_line(tally, vote.voters), _record(tally)])) for tally in named]
        for reason in dict.fromkeys(reason for _, reason in vote.withheld):
            lines.append(f"No vote on {', '.join(term for term, why in vote.withheld if why == reason)}: {reason}")
        return lines

    def has_answered(self, result: Result) -> bool:
        return bool(result.vote.voters)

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


def _record(tally: Tally) -> str:
    return record_line(tally, "exams", "had it", "had it")


def _finding_line(tally: Tally, voters: int) -> str:
    return (
        f"{sentence(tally.term)} vote {percent(tally.vote)}: in {tally.count} of the {voters} most similar exams, "
        f"against {percent(tally.library_share)} of the library"
    )
