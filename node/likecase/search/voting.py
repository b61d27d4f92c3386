"""The vote of the retrieved cases between two classes, corrected for the library's mix so that 0.5 is its threshold."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from likecase.cases import Tally, Vote
from likecase.library.records import C, Neighbour, State
from likecase.search import public

MIN_CASES_OF_A_CLASS = 10
MIN_VOTERS, USUAL_VOTERS, MAX_VOTERS = 5, 20, 1000
RARER_CLASS_BY_CHANCE = 3.5
"""How many voters of the rarer class a meaningless search should draw. With fewer, one case would decide the vote."""
SMOOTHING_NEIGHBOURS = 80
"""How many neighbours after the voters are consulted on how safe a unanimous vote is."""
SHOWN_OF_THE_WINNER = 3


@dataclass(frozen=True)
class ClassCounts:
    """How many cases of two classes a query can meet, and how many patients they come from."""

    names: tuple[str, str]
    """The class that the vote is for, and the one that it is against."""
    positives: int
    negatives: int
    positive_patients: int
    negative_patients: int
    usual_voters: int = USUAL_VOTERS
    public_share: float = 1.0
    """The share of the public patients that the counts include, and that a search must keep to."""

    @classmethod
    def of(cls, state: State, names: tuple[str, str], left_out: Iterable[str] = ()) -> Self:
        """The library's counts without one patient, whose cases have the classes `left_out`."""
        own, share = list(left_out), public.share_in_use(state, names)
        in_use = {name: public.count_in_use(state, name, share) for name in names}
        cases = [in_use[name] - own.count(name) for name in names]
        patients = [
            state.count(f"{name}_patients") * in_use[name] // max(state.count(name), 1) - (name in own)
            for name in names
        ]
        return cls(names, cases[0], cases[1], patients[0], patients[1], public_share=share)

    @property
    def share(self) -> float:
        """The positive class's share of the cases."""
        return self.positives / (self.positives + self.negatives)

    @property
    def lacks(self) -> str:
        """What keeps the library from voting, if anything."""
        if not self.positives + self.negatives:
            return f"the library is empty, and a vote needs {MIN_CASES_OF_A_CLASS} of each class"
        few_cases = min(self.positives, self.negatives) < MIN_CASES_OF_A_CLASS
        if not few_cases and min(self.positive_patients, self.negative_patients) >= MIN_VOTERS:
            return ""
        positive, negative = self.names
        return (
            f"the library has too few cases ({self.positives} {positive} from {self.positive_patients} patients, "
            f"{self.negatives} {negative} from {self.negative_patients}), "
            f"and a vote needs {MIN_CASES_OF_A_CLASS} of each from {MIN_VOTERS} patients"
        )

    @property
    def voters(self) -> int:
        """How many neighbours vote: more where one class is rare, and fewer in a small library."""
        total, rarer = self.positives + self.negatives, max(min(self.positives, self.negatives), 1)
        wanted = self.usual_voters * math.ceil(RARER_CLASS_BY_CHANCE * total / rarer / self.usual_voters)
        # A patient votes once, so the commoner class must have patients enough to fill every place with ease.
        patients = self.negative_patients if self.negatives >= self.positives else self.positive_patients
        return max(MIN_VOTERS, min(wanted, patients // 2, MAX_VOTERS))


def corrected(share: float, library_share: float, voters: int, prior: float | None = None) -> float:
    """A share among the voters, as it would be in a library of equal classes.

    One extra voter, split as the library is unless `prior` gives its share, keeps a unanimous vote short of certainty
    and the threshold in place.
    """
    if not 0 < library_share < 1:
        return 0.5
    share = (share * voters + (library_share if prior is None else prior)) / (voters + 1)
    odds = share / (1 - share) * (1 - library_share) / library_share
    return odds / (1 + odds)


def vote_on_classes(neighbours: Sequence[Neighbour[C]], counts: ClassCounts, class_of: Callable[[C], str]) -> Vote:
    """Eq. 6 of Jiang et al.: each voter counts by its similarity. There is a tally for each of the two classes."""
    if counts.lacks:
        return Vote(abstention=counts.lacks)
    voters, (positive, negative) = neighbours[: counts.voters], counts.names
    if len(voters) < MIN_VOTERS:
        return Vote(abstention=f"fewer than {MIN_VOTERS} other patients have a region like this one")
    in_favour = [voter for voter in voters if class_of(voter.record.case) == positive]
    library_share, counted = counts.share, len(in_favour) / len(voters)
    weighted = sum(voter.score for voter in in_favour) / (sum(voter.score for voter in voters) or 1)
    # Near the threshold the weights could tip the vote against the count that the verdict states.
    share = weighted if (weighted - library_share) * (counted - library_share) > 0 else counted
    prior = library_share
    if counted in (0, 1):
        # Most votes are unanimous. One is the surer, the fewer of the other class stand close behind the voters.
        wider = fmean(class_of(n.record.case) == positive for n in neighbours[: counts.voters + SMOOTHING_NEIGHBOURS])
        prior = (library_share + (max if counted else min)(wider, library_share)) / 2
    vote = corrected(share, library_share, len(voters), prior)
    return Vote(
        tallies=(
            Tally(positive, vote, len(in_favour), library_share),
            Tally(negative, 1 - vote, len(voters) - len(in_favour), 1 - library_share),
        ),
        voters=len(voters),
    )


def listed(
    neighbours: Sequence[Neighbour[C]], vote: Vote, length: int, class_of: Callable[[C], str]
) -> list[Neighbour[C]]:
    """The best neighbours. Where a rare class won by voters further down, its nearest take the last places."""
    best = list(neighbours[:length])
    if not vote.tallies or vote.voters <= USUAL_VOTERS or length < 2 * SHOWN_OF_THE_WINNER:
        return best
    winner = max(reversed(vote.tallies), key=lambda tally: tally.vote).term
    shown = [n for n in neighbours[: vote.voters] if class_of(n.record.case) == winner][:SHOWN_OF_THE_WINNER]
    others = [neighbour for neighbour in best if neighbour not in shown][: length - len(shown)]
    return sorted(shown + others, key=lambda neighbour: neighbour.rank)
