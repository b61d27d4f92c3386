"""What an answer says of a mass's malignancy: the calibrated vote, and the nearest cases of each outcome."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from likecase.cases import Comparison, Match, Region, Tally
from likecase.kinds.mammography.lesions import LesionSearch
from likecase.kinds.mammography.voting import MALIGNANCY
from likecase.library.records import Neighbour
from likecase.search.ranking import Found
from likecase.search.vote_records import VoteRecords

COMPARED = 5
"""How many of the nearest malignant masses, and as many benign ones, an answer sets beside a mass."""
TOO_FEW = "the library has too few masses with a known outcome"


@dataclass(frozen=True)
class Assessment:
    """What all views of one lesion are told."""

    tally: Tally | None
    reason: str
    """Why there is no tally."""
    comparisons: tuple[Comparison, ...]
    nearest: dict[str, list[dict[str, Any]]]
    """The comparisons for JSON, which is for staff and so has the cases' IDs."""

    def added_to(self, found: Found) -> Found:
        """One view's result with this assessment."""
        found = withheld(found, self.reason) if self.reason else found
        vote = replace(found.result.vote, tallies=(*found.result.vote.tallies, *filter(None, [self.tally])))
        extras: dict[str, Any] = {MALIGNANCY: round(self.tally.vote, 4) if self.tally else None}
        if self.tally:
            extras["malignancy_base_rate"] = round(self.tally.library_share, 4)
        if self.comparisons:
            extras["nearest"] = self.nearest
        return replace(found, result=replace(found.result, vote=vote, comparisons=self.comparisons), extras=extras)


def assess(
    search: LesionSearch, records: VoteRecords, show: Callable[[Sequence[Neighbour[Region]]], tuple[Match, ...]]
) -> Assessment:
    """Vote on a lesion. The nearest cases are shown even where the vote is not given, if both outcomes have any."""
    raw = search.raw_vote()
    reason = records.withheld(MALIGNANCY) if raw else TOO_FEW
    neighbours = {outcome: list(islice(search.nearest(outcome), COMPARED)) for outcome in ("malignant", "benign")}
    matches = {outcome: show(near) for outcome, near in neighbours.items()} if all(neighbours.values()) else {}
    return Assessment(
        records.calibrated(raw) if raw and not reason else None,
        reason,
        tuple(Comparison(outcome.capitalize(), shown) for outcome, shown in matches.items()),
        {outcome: list(map(_as_json, neighbours[outcome], shown)) for outcome, shown in matches.items()},
    )


def withheld(found: Found, reason: str) -> Found:
    """A mass's result, with the reason why it has no malignancy vote."""
    vote = replace(found.result.vote, withheld=((MALIGNANCY, reason),))
    return replace(found, result=replace(found.result, vote=vote))


def _as_json(neighbour: Neighbour[Region], match: Match) -> dict[str, Any]:
    case = neighbour.record.case
    known = {"assessment": case.assessment, "histology": case.histology, "certainty": case.certainty}
    size = match.size_mm and round(match.size_mm, 1)
    return {"id": case.id, "score": round(match.score, 4), "reference": match.reference, "size_mm": size, **known}
