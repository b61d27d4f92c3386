"""The raw votes on a region: mass or normal, and for a mass, malignant or benign."""

from collections.abc import Sequence
from dataclasses import replace

from likecase.cases import Region, Tally, Vote
from likecase.library.records import Neighbour, State
from likecase.search.voting import ClassCounts, vote_on_classes

CLASSES = ("mass", "normal")
MALIGNANCY = "malignancy"
MALIGNANCY_VOTERS = 80


def label_of(region: Region) -> str:
    return region.label


def outcome_of(region: Region) -> str:
    """How a mass turned out: "malignant" or "benign", or nothing where that is not known."""
    return region.as_shown.pathology


def mass_vote_name(method: str) -> str:
    """What the mass vote's record is kept under. Each way of ranking has its own."""
    return "mass" if method == "fused" else f"mass by {method}"


def vote_on_region(neighbours: Sequence[Neighbour[Region]], counts: ClassCounts, doubt: str = "") -> Vote:
    """The raw mass vote. `doubt` is a reason not to trust the query, and makes the vote abstain."""
    return Vote(abstention=doubt) if doubt and not counts.lacks else vote_on_classes(neighbours, counts, label_of)


def outcome_counts(state: State, left_out: Sequence[Region] = ()) -> ClassCounts:
    """The masses with a known outcome, without one patient's. Patients are estimated, at two views each."""
    counts = ClassCounts.of(state, ("malignant", "benign"), map(outcome_of, left_out))
    return replace(
        counts,
        positive_patients=counts.positives // 2,
        negative_patients=counts.negatives // 2,
        usual_voters=MALIGNANCY_VOTERS,
    )


def vote_on_malignancy(neighbours: Sequence[Neighbour[Region]], counts: ClassCounts) -> Tally | None:
    """The raw malignancy vote of masses with a known outcome, or None if they are too few."""
    vote = vote_on_classes(neighbours, counts, outcome_of)
    return replace(tally, term=MALIGNANCY, voters=vote.voters) if (tally := vote.tally("malignant")) else None


def room_for_normals(state: State, normals_per_mass: float, more_masses: int = 0) -> int:
    """How many more normal regions may be mined, once the library has gained `more_masses`."""
    return int(normals_per_mass * (state.count("mass") + more_masses)) - state.count("normal")
