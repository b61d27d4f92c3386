"""The vote on a region: mass or normal, and how the masses among the voters turned out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from likecase.cases import Region, Vote
from likecase.library.records import Neighbour, State
from likecase.search.voting import ClassCounts, vote_on_classes

CLASSES = ("mass", "normal")


def label_of(region: Region) -> str:
    return region.label


def vote_on_region(neighbours: Sequence[Neighbour[Region]], counts: ClassCounts, doubt: str = "") -> Vote:
    """The mass vote. `doubt` is a reason not to trust the query, and makes the vote abstain."""
    if doubt and not counts.lacks:
        return Vote(abstention=doubt)
    vote = vote_on_classes(neighbours, counts, label_of)
    outcomes = Counter(voter.record.case.as_shown.pathology for voter in neighbours[: vote.voters])
    return replace(vote, malignant=outcomes["malignant"], benign=outcomes["benign"])


def room_for_normals(state: State, normals_per_mass: float, more_masses: int = 0) -> int:
    """How many more normal regions may be mined, once the library has gained `more_masses`."""
    return int(normals_per_mass * (state.count("mass") + more_masses)) - state.count("normal")
