"""Chooses the slices that show why exams matched."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from likecase.chest.description import Description

LEAST_AREA = 0.5
"""A slice with less than this share of the largest lung section is too near the apex to stand for an exam."""
ABOVE_DOMES = 0.6
"""The share of an exam's pictures, from the top, that is taken where their areas are not known."""
LAYOUT_WEIGHT = 0.02
"""Of slices that match equally, the one at the same level of the chest is shown."""


def fit_to_show(description: Description) -> NDArray[np.intp]:
    """The pictures from below the apex down to the largest section of the lungs.

    Beneath that the diaphragm's domes come in, and a dome looks like a mass.
    """
    areas = description.picture_areas
    if not areas.size:
        count = len(description.picture_opacities)
        return np.arange(count // 8, max(round(ABOVE_DOMES * count), 1))
    return np.flatnonzero(areas[: areas.argmax() + 1] >= LEAST_AREA * areas.max())


def most_opaque(description: Description) -> int:
    """The picture that stands for an exam by itself."""
    places = fit_to_show(description)
    return int(places[description.picture_opacities[places].argmax()])


def matching_pictures(
    query: Description,
    matches: Sequence[Description],
    vector_of: Callable[[Description], NDArray],
    found: Sequence[NDArray],
) -> tuple[int, list[int]]:
    """The query's picture that by itself is nearest to the matches, and each match's picture that is most like it.

    `vector_of` places a description as a query, and `found` holds the matches' vectors in the library.
    """
    places, chosen = fit_to_show(query), most_opaque(query)
    if not matches:
        return chosen, []
    # Where the space cannot tell the slices apart, the most opaque one wins.
    places = places[np.argsort(-query.picture_opacities[places], kind="stable")]
    vectors = np.array([vector_of(_alone(query, place)) for place in places])
    best = int((vectors @ np.mean(found, axis=0)).argmax())
    chosen, wanted = int(places[best]), vectors[best] / (np.linalg.norm(vectors[best]) ** 2 + 1e-9)
    layout = query.picture_layouts[chosen].astype(np.float32)

    def likeness(match: Description, place: int) -> float:
        level = np.linalg.norm(match.picture_layouts[place] - layout)
        return float(vector_of(_alone(match, place)) @ wanted - LAYOUT_WEIGHT * level)

    return chosen, [max(fit_to_show(match).tolist(), key=lambda place: likeness(match, place)) for match in matches]


def _alone(description: Description, place: int) -> Description:
    """An exam as if it had only this one of its pictures' slices, as far as its description tells."""
    features = description.picture_features[place] if description.picture_features.size else description.features
    layout = description.picture_layouts[place]
    return replace(description, features=features.astype(np.float32), layout=layout.astype(np.float32))
