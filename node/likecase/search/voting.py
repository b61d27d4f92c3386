"""The vote of the retrieved cases, corrected for the library's mix so that 0.5 is its threshold."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from likecase.cases import Label, Region, Tally, Vote
from likecase.library.shelf import Neighbour, State
from likecase.phrasing import stands_out

MIN_CASES_OF_A_CLASS = 10
MIN_VOTERS, USUAL_VOTERS, MAX_VOTERS = 5, 20, 1000
RARER_CLASS_BY_CHANCE = 3.5
"""How many voters of the rarer class a meaningless search should draw. With fewer, one case would decide the vote."""
CALIBRATION_SLOPE = 1.0
ONLOOKERS = 80
"""The neighbours after the voters, who only say how safe a unanimous vote is."""
EXAM_VOTERS = 10
MIN_REPORTED_EXAMS = 20
SHOWN_OF_THE_WINNER = 3


@dataclass(frozen=True)
class Mix:
    """The regions that a query can meet, and how many patients they come from."""

    masses: int
    normals: int
    mass_patients: int
    normal_patients: int

    @classmethod
    def of(cls, state: State, left_out: Sequence[Region] = ()) -> Self:
        own = Counter[str](region.label for region in left_out)
        labels = ("mass", "normal")
        return cls(
            *(state.count(label) - own[label] for label in labels),
            *(state.count(f"{label}_patients") - bool(own[label]) for label in labels),
        )

    @property
    def lacks(self) -> str:
        """What keeps the library from voting, if anything."""
        if not self.masses + self.normals:
            return f"the library is empty, and a vote needs {MIN_CASES_OF_A_CLASS} of each class"
        few_cases = min(self.masses, self.normals) < MIN_CASES_OF_A_CLASS
        if not few_cases and min(self.mass_patients, self.normal_patients) >= MIN_VOTERS:
            return ""
        return (
            f"the library has too few cases ({self.masses} mass from {self.mass_patients} patients, "
            f"{self.normals} normal from {self.normal_patients}), "
            f"and a vote needs {MIN_CASES_OF_A_CLASS} of each from {MIN_VOTERS} patients"
        )

    @property
    def voters(self) -> int:
        """How many neighbours vote: more where one class is rare, and fewer in a small library."""
        total, rarer = self.masses + self.normals, max(min(self.masses, self.normals), 1)
        wanted = USUAL_VOTERS * math.ceil(RARER_CLASS_BY_CHANCE * total / rarer / USUAL_VOTERS)
        # A patient votes once, so the commoner class must have patients enough to fill every place with ease.
        patients = self.normal_patients if self.normals >= self.masses else self.mass_patients
        return max(MIN_VOTERS, min(wanted, patients // 2, MAX_VOTERS))


def corrected(share: float, library_share: float, voters: int, imagined: float | None = None) -> float:
    """A share among the voters, as it would be in a library of equal classes.

    One imagined voter, split as the library is unless `imagined` gives its share, keeps a unanimous vote short of
    certainty and the threshold in place.
    """
    if not 0 < library_share < 1:
        return 0.5
    share = (share * voters + (library_share if imagined is None else imagined)) / (voters + 1)
    odds = (share / (1 - share) * (1 - library_share) / library_share) ** CALIBRATION_SLOPE
    return odds / (1 + odds)


def vote_on_region(neighbours: Sequence[Neighbour[Region]], mix: Mix, doubt: str = "") -> Vote:
    """Eq. 6 of Jiang et al.: each voter counts by its similarity. `doubt` is a reason not to trust the query."""
    if abstention := mix.lacks or doubt:
        return Vote(abstention=abstention)
    voters = neighbours[: mix.voters]
    if len(voters) < MIN_VOTERS:
        return Vote(abstention=f"fewer than {MIN_VOTERS} other patients have a region like this one")
    for_mass = [voter for voter in voters if voter.record.case.label == "mass"]
    library_share, counted = mix.masses / (mix.masses + mix.normals), len(for_mass) / len(voters)
    weighted = sum(voter.score for voter in for_mass) / (sum(voter.score for voter in voters) or 1)
    # Near the threshold the weights could tip the vote against the count that the verdict states.
    share = weighted if (weighted - library_share) * (counted - library_share) > 0 else counted
    imagined = library_share
    if counted in (0, 1):
        # Most votes are unanimous. One is the surer, the fewer of the other class stand close behind the voters.
        wider = fmean(n.record.case.label == "mass" for n in neighbours[: mix.voters + ONLOOKERS])
        imagined = (library_share + (max if counted else min)(wider, library_share)) / 2
    mass = corrected(share, library_share, len(voters), imagined)
    pathologies = Counter(voter.record.case.pathology for voter in for_mass)
    return Vote(
        tallies=(
            Tally("mass", mass, len(for_mass), library_share),
            Tally("normal", 1 - mass, len(voters) - len(for_mass), 1 - library_share),
        ),
        voters=len(voters),
        malignant=pathologies["malignant"],
        benign=pathologies["benign"],
    )


def listed(neighbours: Sequence[Neighbour[Region]], vote: Vote, length: int) -> list[Neighbour[Region]]:
    """The best neighbours. Where a rare class won by voters further down, its nearest take the last places."""
    best = list(neighbours[:length])
    if not vote.tallies or vote.voters <= USUAL_VOTERS or length < 2 * SHOWN_OF_THE_WINNER:
        return best
    winner: Label = "mass" if vote.tallies[0].vote > 0.5 else "normal"
    shown = [voter for voter in neighbours[: vote.voters] if voter.record.case.label == winner][:SHOWN_OF_THE_WINNER]
    others = [neighbour for neighbour in best if neighbour not in shown][: length - len(shown)]
    return sorted(shown + others, key=lambda neighbour: neighbour.rank)


def vote_on_exam(voters: Sequence[Collection[str]], reported: int, in_library: Callable[[str], int]) -> Vote:
    """A tally for each term that a voter's report affirms, out of `reported` exams of which `in_library` affirm it."""
    if reported < MIN_REPORTED_EXAMS or len(voters) < EXAM_VOTERS:
        held = (
            f"the library has {reported} exams of other patients with a report"
            if reported
            else "the library is empty of reported exams"
        )
        return Vote(abstention=f"{held}, and a vote needs {MIN_REPORTED_EXAMS}, from {EXAM_VOTERS} patients")
    tallies = []
    for term, count in Counter(term for terms in voters for term in terms).items():
        library_share = max(in_library(term), count) / reported
        tallies.append(Tally(term, corrected(count / len(voters), library_share, len(voters)), count, library_share))
    tallies.sort(key=lambda tally: (not stands_out(tally), -tally.vote, tally.term))
    return Vote(tallies=tuple(tallies), voters=len(voters))
