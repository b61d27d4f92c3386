"""The suspicion vote: how radiologists rated the nodules most like a query."""

import math
from collections import Counter
from collections.abc import Sequence

from likecase.cases import Tally, Vote
from likecase.kinds.nodules.schema import Nodule
from likecase.library.records import Neighbour
from likecase.search.voting import MIN_VOTERS, ClassCounts, corrected

CLASSES = ("suspicious", "unsuspicious")
USUAL_VOTERS = 40
"""Ratings are noisy, so twice as many vote as for a mass."""
STEEPNESS = 2.0


def voter_count(counts: ClassCounts) -> int:
    return max(counts.voters, min(USUAL_VOTERS, min(counts.positive_patients, counts.negative_patients) // 2))


def ballot(rating: float) -> float:
    """How much of a nodule's vote goes to "suspicious". An indeterminate one, rated 3, splits it evenly."""
    return 1 / (1 + math.exp(-STEEPNESS * (rating - 3)))


def vote_on_nodule(
    neighbours: Sequence[Neighbour[Nodule]], counts: ClassCounts, indeterminate: int, doubt: str
) -> Vote:
    """Eq. 6 of Jiang et al. over the nearest rated nodules. A `doubt` about the query makes the vote abstain.

    `indeterminate` is how many of the library's nodules are rated so. Biopsy results never enter the vote.
    """
    if doubt or counts.lacks:
        return Vote(abstention=doubt or counts.lacks)
    rated = [(one, rating) for one in neighbours if (rating := one.record.case.voting_rating)][: voter_count(counts)]
    if len(rated) < MIN_VOTERS:
        return Vote(abstention=f"fewer than {MIN_VOTERS} other patients have a rated nodule like this one")
    share = sum(one.score * ballot(rating) for one, rating in rated) / (sum(one.score for one, _ in rated) or 1)
    library_share = (counts.positives + indeterminate / 2) / (counts.positives + counts.negatives + indeterminate)
    vote = corrected(share, library_share, len(rated))
    labels = Counter(one.record.case.label for one, _ in rated)
    return Vote(
        tallies=(
            Tally("suspicious", vote, labels["suspicious"], counts.share),
            Tally("unsuspicious", 1 - vote, labels["unsuspicious"], 1 - counts.share),
        ),
        voters=len(rated),
    )
