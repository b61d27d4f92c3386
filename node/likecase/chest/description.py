"""Everything that the library keeps of a CT exam's images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Volume
from likecase.chest import texture
from likecase.chest.appearance import appearance, layout, lung_field
from likecase.chest.lungs import Grey, Lungs, find_lungs, resized, windowed
from likecase.chest.pictures import picture
from likecase.errors import UnusableError

NAME = "lungs-1"
SURVEYED, DESCRIBED, PICTURES = 24, 32, 8
"""How many slices are searched for the lungs' extent, described, and kept as pictures."""
LARGEST_SIDE = 512


@dataclass(frozen=True, eq=False)
class Description:
    features: NDArray[np.float32]
    """The default descriptor: the slices' appearance, averaged by lung area."""
    layout: NDArray[np.float32]
    """The slices' thumbnails, averaged likewise."""
    vois: NDArray[np.float16]
    """The paper's texture features, a row for each volume of interest."""
    pictures: NDArray[np.uint8]
    """Up to eight slices of 256 x 256 from head to foot, fit for another patient's record."""
    picture_layouts: NDArray[np.float16]
    picture_opacities: NDArray[np.float32]
    """The mean density of the lungs in each picture, weighted towards large sections."""


@dataclass(frozen=True, eq=False)
class Section:
    """A slice that shows lung."""

    index: int
    grey: Grey
    lungs: Lungs


def describe(volume: Volume) -> Description:
    """Raises UnusableError if the volume shows no lungs."""
    sections = lung_sections(volume)
    fields = [lung_field(section.grey, section.lungs) for section in sections]
    areas = np.array([section.lungs.whole.sum() for section in sections])
    layouts = np.array([layout(field) for field in fields])
    opacities = np.array([field.density[field.whole].mean() for field in fields]) * (areas / areas.max()) ** 0.5
    bands = np.array_split(np.arange(len(sections)), min(PICTURES, len(sections)))
    shown = [band[opacities[band].argmax()] for band in bands]
    return Description(
        features=np.average([appearance(field) for field in fields], axis=0, weights=areas).astype(np.float32),
        layout=np.average(layouts, axis=0, weights=areas).astype(np.float32),
        vois=_vois(volume, sections),
        pictures=np.array([picture(sections[index].grey, sections[index].lungs) for index in shown]),
        picture_layouts=layouts[shown].astype(np.float16),
        picture_opacities=opacities[shown].astype(np.float32),
    )


def best_pictures(query: Description, matches: Sequence[Description]) -> tuple[int, list[int]]:
    """The query's picture with the most opacity, and each match's picture that is most like it."""
    chosen = int(query.picture_opacities.argmax())
    wanted = query.picture_layouts[chosen].astype(np.float32)
    return chosen, [int(np.linalg.norm(match.picture_layouts - wanted, axis=1).argmin()) for match in matches]


def lung_sections(volume: Volume) -> list[Section]:
    """Slices spread evenly over the lungs, with their masks."""
    count = len(volume.voxels)
    if not count or min(volume.voxels.shape[1:]) < 32:
        raise UnusableError("the images are too small to show lungs: under 32 pixels a side")
    surveyed = _spread(0, count - 1, SURVEYED)
    found = {index: _section(volume, index) for index in surveyed}
    seen = [section for section in found.values() if section]
    _require_chest(volume, seen, count / len(surveyed))
    margin = count // SURVEYED // 2
    wanted = _spread(max(seen[0].index - margin, 0), min(seen[-1].index + margin, count - 1), DESCRIBED)
    sections = [section for index in wanted if (section := found.get(index) or _section(volume, index))] or seen
    largest = max(section.lungs.aerated.sum() for section in sections)
    return [section for section in sections if section.lungs.aerated.sum() >= largest / 6]


def _spread(first: int, last: int, most: int) -> list[int]:
    return np.unique(np.linspace(first, last, most).round().astype(int)).tolist()


def _grey(volume: Volume, index: int) -> Grey:
    """A slice in the lung window, with square pixels."""
    grey = windowed(volume.voxels[index])
    height, width = grey.shape[0] * (volume.spacing[1] / volume.spacing[2] if volume.spacing else 1), grey.shape[1]
    scale = min(LARGEST_SIDE / max(height, width), 1)
    return resized(grey, max(round(width * scale), 8), max(round(height * scale), 8))


def _section(volume: Volume, index: int) -> Section | None:
    grey = _grey(volume, index)
    lungs = find_lungs(grey)
    return Section(index, grey, lungs) if lungs and lungs.share >= 0.02 else None


def _require_chest(volume: Volume, sections: list[Section], step: float) -> None:
    if not sections:
        raise UnusableError("no lungs were found: the images show no air inside a body")


def _vois(volume: Volume, sections: list[Section]) -> NDArray[np.float16]:
    """Resamples to the paper's 128 voxels a side. Each slice takes the mask of the nearest segmented one."""
    side = texture.SIDE
    known = np.array([section.index for section in sections])
    indices = np.linspace(known[0], known[-1], side if len(known) > 1 else 1).round().astype(int)
    greys = {index: resized(windowed(volume.voxels[index]), side, side) for index in set(indices)}
    masks = np.array([resized(section.lungs.whole, side, side) for section in sections])
    nearest = np.abs(indices[:, None] - known).argmin(axis=1)
    return texture.voi_features(np.array([greys[index] for index in indices]), masks[nearest])
