"""k-means on 8-bit descriptors. A vocabulary tree runs it tens of thousands of times, mostly on a few dozen points."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Descriptors = NDArray[np.uint8]
Indices = NDArray[np.int64]

POINTS_PER_CENTRE = 256
ITERATIONS = 12


@njit(cache=True, nogil=True, inline="always")
def nearest_centre(centres: Descriptors, first: int, end: int, point: Descriptors) -> int:
    best, least = first, np.int32(2**31 - 1)
    for candidate in range(first, end):
        centre, distance = centres[candidate], np.int32(0)
        for j in range(len(point)):
            # Without these casts numba widens to 64 bits, and the loop runs at a fraction of the speed.
            step = np.int32(np.int32(point[j]) - np.int32(centre[j]))
            distance = np.int32(distance + np.int32(step * step))
        if distance < least:
            best, least = candidate, distance
    return best


@njit(cache=True, nogil=True)
def kmeans(points: Descriptors, members: Indices, k: int, seed: int) -> tuple[Descriptors, Indices, Indices]:
    """Lloyd's algorithm on a sample of `points[members]`, of which there must be at least k.

    Returns the centres that are not empty, the members in the order of their centres, and where each centre's begin.
    """
    np.random.seed(seed)
    sample = members.copy()
    size = min(len(sample), k * POINTS_PER_CENTRE)
    for i in range(size):
        other = np.random.randint(i, len(sample))
        sample[i], sample[other] = sample[other], sample[i]
    width = points.shape[1]
    centres = np.empty((k, width), np.uint8)
    for centre in range(k):
        for j in range(width):
            centres[centre, j] = points[sample[centre], j]

    assigned = np.full(len(members), -1)
    for _ in range(ITERATIONS):
        sums, counts, moved = np.zeros((k, width), np.int32), np.zeros(k, np.int64), False
        for i in range(size):
            point = points[sample[i]]
            centre = nearest_centre(centres, 0, k, point)
            moved |= centre != assigned[i]
            assigned[i] = centre
            counts[centre] += 1
            for j in range(width):
                sums[centre, j] += point[j]
        if not moved:
            break
        for centre in range(k):
            if counts[centre]:
                for j in range(width):
                    centres[centre, j] = np.uint8(sums[centre, j] / counts[centre] + 0.5)

    for i in range(len(members)):
        assigned[i] = nearest_centre(centres, 0, k, points[members[i]])
    order, starts, kept, placed = np.empty_like(members), np.zeros(k + 1, np.int64), 0, 0
    for centre in range(k):
        for i in range(len(members)):
            if assigned[i] == centre:
                order[placed] = members[i]
                placed += 1
        if placed > starts[kept]:
            for j in range(width):
                centres[kept, j] = centres[centre, j]
            kept += 1
            starts[kept] = placed
    return centres[:kept], order, starts[: kept + 1]
