"""Chooses one pass over the patient from a CT series that holds several, so that their slices do not interleave."""

import numpy as np
from numpy.typing import NDArray

SAME_POSITION_MM = 0.05
_LEAST_SWEEP = 3
"""With fewer slices between turns, the instance numbers are taken for arbitrary rather than for several sweeps."""

Indexes = NDArray[np.intp]


def one_pass(heights: NDArray[np.float64], acquisitions: NDArray[np.float64], thickness: float) -> list[int]:
    """The indexes of the slices to keep, from head to foot. The slices are given in the order of their acquisition.

    The longest pass is kept, or the earliest of similar ones. Other passes add only what lies beyond it.
    """
    by_acquisition = np.split(np.arange(len(heights)), np.flatnonzero(np.diff(acquisitions)) + 1)
    passes = [sweep for acquired in by_acquisition for sweep in _sweeps(acquired, heights)]
    longest = max(np.ptp(heights[one]) for one in passes)
    passes.sort(key=lambda one: bool(np.ptp(heights[one]) < 0.9 * longest))
    free, kept = np.ones(len(heights), bool), np.zeros(len(heights), bool)
    for one in passes:
        kept[one] = free[one]
        own = np.sort(heights[one])
        margin = np.median(np.diff(own)) / 2 if len(own) > 1 else 0
        free &= (heights < own[0] - margin) | (heights > own[-1] + margin)
    return _one_at_each_position(np.flatnonzero(kept), heights, thickness)


def _sweeps(indexes: Indexes, heights: NDArray[np.float64]) -> list[Indexes]:
    """Cuts an acquisition where the table turns or jumps back."""
    starts, direction = [], 0.0
    for at, step in enumerate(np.diff(heights[indexes]).tolist(), 1):
        if step * direction < 0:
            starts.append(at)
            direction = 0
        elif abs(step) > SAME_POSITION_MM:
            direction = step
    sweeps = np.split(indexes, starts)
    return sweeps if min(map(len, sweeps)) >= _LEAST_SWEEP else [indexes]


def _one_at_each_position(indexes: Indexes, heights: NDArray[np.float64], thickness: float) -> list[int]:
    """Keeps the earliest of slices that lie much closer together than the rest, which no number tells apart."""
    downwards = indexes[np.argsort(-heights[indexes], kind="stable")]
    gaps = -np.diff(heights[downwards])
    apart = gaps[gaps > SAME_POSITION_MM]
    near = min(0.4 * np.quantile(apart, 0.8), thickness / 2) if len(apart) else 0
    positions = np.split(downwards, np.flatnonzero(gaps > max(near, SAME_POSITION_MM)) + 1)
    return [int(position.min()) for position in positions]
