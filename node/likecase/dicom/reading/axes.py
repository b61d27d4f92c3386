"""Joins a long and a short axis that were drawn as two separate rulers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likecase.cases import Drawing
from likecase.dicom.reading.shapes import Points, crossing, ellipse


def with_axes_joined(drawings: Sequence[Drawing]) -> list[Drawing]:
    """Makes one drawing of two rulers that cross on one image, unless their names or authors differ."""
    joined: list[Drawing | None] = list(drawings)
    rulers = sorted(
        (at for at, one in enumerate(drawings) if one.shape == "ruler"), key=lambda at: -drawings[at].box.width
    )
    ends = {at: _ends(drawings[at]) for at in rulers}
    while rulers:
        long = drawings[at := rulers.pop(0)]
        others = [other for other in rulers if _may_join(long, drawings[other])]
        if (found := crossing(ends[at], [ends[other] for other in others])) is not None:
            rulers.remove(other := others[found])
            short, extent = drawings[other], ellipse(ends[at], ends[other], "axes")
            named = long if long.label or (long.text and not short.label) else short
            evaluations = tuple(dict.fromkeys(long.evaluations + short.evaluations))
            joined[at] = replace(named, box=extent.box, shape="axes", long_axis=long.long_axis, evaluations=evaluations)
            joined[other] = None
    return [drawing for drawing in joined if drawing]


def _may_join(one: Drawing, other: Drawing) -> bool:
    same_place = (one.image_uid, one.frame, one.plane) == (other.image_uid, other.frame, other.plane)
    unnamed = not (one.label or one.text) or not (other.label or other.text)
    return same_place and one.by_person == other.by_person and (unnamed or one.label == other.label)


def _ends(ruler: Drawing) -> Points:
    return np.array(ruler.box.centre) + np.outer((-0.5, 0.5), ruler.long_axis)
