"""How the cases of public collections give way as a site's own grow. They are passed over, never deleted."""

from collections.abc import Iterable, Iterator, Sequence

from likecase.library.records import C, Record, State
from likecase.search.sampling import patient_share

LEAST_TO_REPLACE = 200
"""A small collection counts as this many cases of each class, so that a site's first few do not replace it."""


def share_in_use(state: State, classes: Sequence[str]) -> float:
    """The share of the public patients that are still searched.

    It reaches 0 once the site has as many cases of its own as there are public ones, in every class.
    """
    public = [state.count(f"{name}_public") for name in classes]
    own = [state.count(name) - count for name, count in zip(classes, public, strict=True)]
    return max(0.0, 1 - min(mine / max(theirs, LEAST_TO_REPLACE) for mine, theirs in zip(own, public, strict=True)))


def count_in_use(state: State, name: str, share: float) -> int:
    """About how many cases of a class are searched."""
    return state.count(name) - round((1 - share) * state.count(f"{name}_public"))


def in_use(ranked: Iterable[tuple[Record[C], float]], share: float) -> Iterator[tuple[Record[C], float]]:
    """The site's own cases, and those of this share of the public patients. A smaller share's are in a larger's."""
    return (
        one for one in ranked if not one[0].case.credit or patient_share(f"public {one[0].case.patient.id}") < share
    )
