"""Tells arrows from regions among plain polylines. An arrow points at a finding and says nothing of its size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from likecase.dicom.reading.shapes import Shape

_MOST_POINTS = 8
"""Of a polyline that can be part of an arrow, and of the strokes that can meet at its tip."""


@dataclass(frozen=True)
class Arrow:
    parts: frozenset[int]
    """The indexes of its shapes."""
    tip: complex


@dataclass(frozen=True)
class _Stroke:
    shape: int
    start: complex
    end: complex


def without_arrows(shapes: Sequence[Shape]) -> tuple[list[int], list[Arrow]]:
    """The indexes of the shapes that are no part of an arrow, and the arrows.

    A line with a head at each end measures, so it stays and only its heads go.
    """
    paths = {
        index: (shape.points @ [1, 1j]).tolist()
        for index, shape in enumerate(shapes)
        if shape.graphic_type in ("POLYLINE", "POLYGON") and len(shape.points) <= _MOST_POINTS
    }
    arrows = [Arrow(frozenset([index]), tip) for index, path in paths.items() if (tip := _block_tip(path)) is not None]
    strokes = [
        _Stroke(index, start, end)
        for index, path in paths.items()
        if not _is_enclosure(path)
        for start, end in pairwise(path)
        if start != end
    ]
    strokes += [_Stroke(stroke.shape, stroke.end, stroke.start) for stroke in strokes]
    heads: dict[int, dict[complex, set[int]]] = defaultdict(dict)
    for shaft, tip, parts in _headed_shafts(strokes):
        heads[shaft][tip] = parts
    removed: set[int] = set()
    for shaft, tips in heads.items():
        barbs = set().union(*tips.values())
        if len(tips) > 1 and shaft not in barbs:
            removed |= barbs
        else:
            arrows.append(Arrow(frozenset({shaft} | barbs), next(iter(tips))))
    removed.update(*(arrow.parts for arrow in arrows))
    return [index for index in range(len(shapes)) if index not in removed], arrows


def _headed_shafts(strokes: list[_Stroke]) -> Iterator[tuple[int, complex, set[int]]]:
    """Each shaft's shape, with the tip and the shapes of two like barbs that lie to either side of it."""
    starting: dict[tuple[int, int], list[_Stroke]] = defaultdict(list)
    for stroke in strokes:
        starting[round(stroke.start.real), round(stroke.start.imag)].append(stroke)
    ends = np.array([(stroke.start, stroke.end) for stroke in strokes])
    for meeting in starting.values():
        for one, other in combinations(meeting[:_MOST_POINTS], 2):
            left, right = one.end - one.start, other.end - other.start
            if not (0.6 < abs(left / right) < 1.67 and 12 < abs(np.angle(left / right, deg=True)) < 130):
                continue
            # As complex numbers, this division lays the head from 0 (its tip) to 1 (its base) on the real axis.
            near, far = ((ends - one.start) / ((left + right) / 2)).T
            run = far - near
            fits = (abs(near.imag) < 0.25) & (near.real > -0.3) & (near.real < 1.2) & (far.real > 1.4)
            fits &= abs(run.imag) < 0.25 * run.real
            if fits.any():
                yield strokes[int(fits.argmax())].shape, one.start, {one.shape, other.shape}


def _is_enclosure(path: list[complex]) -> bool:
    """Whether a path is a convex figure of four or more corners, such as a box that a ruler crosses."""
    corners = np.array(list(dict.fromkeys(path)))
    if len(corners) < 4 or len(path) - len(corners) > (path[0] == path[-1]):
        return False
    sides = np.roll(corners, -1) - corners
    turns = (np.roll(sides, -1) / sides).imag
    return bool((turns > 1e-6).all() or (turns < -1e-6).all())


def _block_tip(path: list[complex]) -> complex | None:
    """The tip of an arrow drawn as its outline: seven corners, mirrored about the shaft, with a wider head."""
    corners = np.array(list(dict.fromkeys(path)))
    for turn in range(7 if len(corners) == 7 else 0):
        tip, *others = np.roll(corners, turn)
        if tail := (others[2] + others[3]) / 2 - tip:
            laid = (np.array(others) - tip) / tail
            if abs(laid - laid[::-1].conj()).max() < 0.04 and abs(laid[1:3].imag).max() < 0.8 * abs(laid[0].imag):
                return complex(tip)
    return None
