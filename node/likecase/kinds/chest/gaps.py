"""Whether the slices that have come of a CT study leave a gap."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from likecase.cases import Instance

SHORTEST_CHEST_MM = 150
WIDEST_STEP = 1.5
"""As a multiple of a series' usual step between slices. One missing slice doubles it."""


def has_no_gaps(slices: Sequence[Instance]) -> bool:
    """Whether every series is evenly spaced from head to foot, and one is long enough to hold the lungs."""
    heights: dict[str, set[float]] = defaultdict(set)
    for one in slices:
        heights[one.series_uid].update(plane.position[2] for plane in one.planes if plane.position)
    for series in heights.values():
        steps = [upper - lower for lower, upper in pairwise(sorted(series))]
        if steps and max(steps) > WIDEST_STEP * median(steps):
            return False
    return any(max(series) - min(series) >= SHORTEST_CHEST_MM for series in heights.values() if series)
