"""Everything that the library keeps of a CT exam's images."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field

import numpy as np
from numpy.typing import NDArray

from likecase.cases import Volume
from likecase.chest import backbone, texture
from likecase.chest.appearance import appearance
from likecase.chest.field import layout, lung_field
from likecase.chest.lungs import resized, windowed
from likecase.chest.pictures import picture
from likecase.chest.slices import LungSlice, lung_slices

PICTURES = 8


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
    """How much matter the lungs hold in each picture: their mean density times their relative area."""
    embedding: NDArray[np.float32] = dataclass_field(default_factory=lambda: np.zeros(0, np.float32))
    """The backbone's view of the lungs' texture. It is empty for an exam that release 0.1.0 described."""


def describe(volume: Volume) -> Description:
    """Describes an exam from its slices. Raises UnusableError if the volume shows no lungs."""
    slices = lung_slices(volume)
    fields = [lung_field(lung_slice.grey, lung_slice.lungs) for lung_slice in slices]
    areas = np.array([lung_slice.lungs.whole.sum() for lung_slice in slices])
    layouts = np.array([layout(field).ravel() for field in fields])
    opacities = np.array([field.density[field.whole].mean() for field in fields]) * areas / areas.max()
    bands = np.array_split(np.arange(len(slices)), min(PICTURES, len(slices)))
    shown = [band[opacities[band].argmax()] for band in bands]
    return Description(
        features=np.average([appearance(field) for field in fields], axis=0, weights=areas).astype(np.float32),
        layout=np.average(layouts, axis=0, weights=areas).astype(np.float32),
        vois=_vois(volume, slices),
        pictures=np.array([picture(slices[index].grey, slices[index].lungs) for index in shown]),
        picture_layouts=layouts[shown].astype(np.float16),
        picture_opacities=opacities[shown].astype(np.float32),
        embedding=backbone.embedding(fields),
    )


def best_pictures(query: Description, matches: Sequence[Description]) -> tuple[int, list[int]]:
    """The query's picture with the most opacity, and each match's picture that is most like it."""
    chosen = int(query.picture_opacities.argmax())
    wanted = query.picture_layouts[chosen].astype(np.float32)
    return chosen, [int(np.linalg.norm(match.picture_layouts - wanted, axis=1).argmin()) for match in matches]


def _vois(volume: Volume, slices: list[LungSlice]) -> NDArray[np.float16]:
    """Resamples to the paper's 128 voxels a side. Each slice takes the mask of the nearest segmented one."""
    side = texture.SIDE
    known = np.array([lung_slice.index for lung_slice in slices])
    indices = np.linspace(known[0], known[-1], side if len(known) > 1 else 1).round().astype(int)
    greys = {index: resized(windowed(volume.voxels[index]), side, side) for index in set(indices)}
    masks = np.array([resized(lung_slice.lungs.whole, side, side) for lung_slice in slices])
    nearest = np.abs(indices[:, None] - known).argmin(axis=1)
    return texture.voi_features(np.array([greys[index] for index in indices]), masks[nearest])
