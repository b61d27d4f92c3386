"""Everything that the library keeps of a CT exam's images."""

from dataclasses import dataclass, replace
from dataclasses import field as dataclass_field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likecase.cases import SliceSource, Volume
from likecase.chest import backbone, pictures, texture
from likecase.chest.field import layout
from likecase.chest.lungs import Grey, Mask, resized, windowed
from likecase.chest.slices import Describer, LungSlice, aspect_of, lung_slices

PICTURES = 12
"""How many slices are kept, to be shown and to be described by a later descriptor."""


def _missing() -> Any:
    return np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Description:
    features: NDArray[np.float32]
    """The default descriptor: the slices' appearance, averaged by lung area."""
    layout: NDArray[np.float32]
    """The slices' thumbnails, averaged likewise."""
    vois: NDArray[np.float16]
    """The paper's texture features, a row for each volume of interest."""
    pictures: NDArray[np.uint8]
    """The kept slices from head to foot, as PNG files end to end. Release 0.1.0 kept a stack of smoothed pictures."""
    picture_layouts: NDArray[np.float16]
    picture_opacities: NDArray[np.float32]
    """How much matter the lungs hold in each picture: their mean density times their relative area."""
    embedding: NDArray[np.float32] = dataclass_field(default_factory=_missing)
    """The backbone's view of the lungs' texture. This and all below are empty for an exam that 0.1.0 described."""
    picture_ends: NDArray[np.int64] = dataclass_field(default_factory=_missing)
    """Where each PNG file ends in `pictures`."""
    picture_chests: NDArray[np.bool_] = dataclass_field(default_factory=_missing)
    """The part of each kept slice that may be shown."""
    picture_features: NDArray[np.float16] = dataclass_field(default_factory=_missing)
    picture_areas: NDArray[np.float32] = dataclass_field(default_factory=_missing)
    """The area of aerated lung in each."""
    picture_widths: NDArray[np.float32] = dataclass_field(default_factory=_missing)
    """In millimetres. It is also empty for an exam without a spacing."""

    @property
    def keeps_slices(self) -> bool:
        return bool(self.picture_ends.size)

    def picture_mm(self, place: int) -> float | None:
        """How wide one of the pictures is, if that is known."""
        return float(self.picture_widths[place]) if self.picture_widths.size else None

    def kept_slice(self, place: int) -> Grey:
        return pictures.decoded(np.split(self.pictures, self.picture_ends)[place])

    def picture(self, place: int) -> Grey:
        """One of the pictures, fit for another patient's record."""
        if not self.keeps_slices:
            return np.asarray(self.pictures[place])
        return pictures.picture(self.kept_slice(place), self.picture_chests[place])


def describe(
    volume: SliceSource, describer: Describer | None = None, mapper: backbone.Mapper = map, *, vois: bool = True
) -> Description:
    """Describes an exam from some of its slices. Raises UnusableError if the volume shows no lungs.

    Only the paper's methods use the `vois`, which take three times as many slices as all the rest.
    """
    by_index = lung_slices(volume, describer)
    slices = list(by_index.values())
    fields = [lung_slice.field for lung_slice in slices]
    areas = np.array([lung_slice.lungs.whole.sum() for lung_slice in slices])
    layouts = np.array([layout(field).ravel() for field in fields])
    opacities = np.array([field.density[field.whole].mean() for field in fields]) * areas / areas.max()
    bands = np.array_split(np.arange(len(slices)), min(PICTURES, len(slices)))
    shown = [band[opacities[band].argmax()] for band in bands]
    appearances = np.array([lung_slice.appearance for lung_slice in slices])
    greys = list(mapper(lambda index: pictures.kept(slices[index], aspect_of(volume)), shown))
    kept = list(mapper(pictures.encoded, greys))
    chests = [pictures.chest_of(slices[index].lungs) for index in shown]
    return Description(
        features=np.average(appearances, axis=0, weights=areas).astype(np.float32),
        layout=np.average(layouts, axis=0, weights=areas).astype(np.float32),
        vois=_vois(volume, by_index) if vois else _missing(),
        pictures=np.concatenate(kept),
        picture_layouts=layouts[shown].astype(np.float16),
        picture_opacities=opacities[shown].astype(np.float32),
        embedding=backbone.embedding(fields, mapper),
        picture_ends=np.cumsum([len(png) for png in kept]),
        picture_chests=np.array(chests),
        picture_features=appearances[shown].astype(np.float16),
        picture_areas=np.array([slices[index].area for index in shown], np.float32),
        picture_widths=_widths_mm(volume, greys, chests),
    )


def _widths_mm(volume: SliceSource, greys: list[Grey], chests: list[Mask]) -> NDArray[np.float32]:
    if not volume.spacing:
        return _missing()
    across = volume.shape[2] * volume.spacing[2]
    shares = [len(pictures.picture(grey, chest)) / grey.shape[1] for grey, chest in zip(greys, chests, strict=True)]
    return np.array(shares, np.float32) * np.float32(across)


def described_again(stored: Description) -> Description:
    """An exam as today's descriptor sees the slices that were kept of it. Raises UnusableError if it sees no lungs."""
    new = describe(Volume(np.array([stored.kept_slice(place) for place in range(len(stored.picture_ends))])))
    # The slices and what may be shown of them stay as they are: those have been searched for letters.
    of_pictures = new.picture_features if len(new.picture_ends) == len(stored.picture_ends) else _missing()
    return replace(
        stored,
        features=new.features,
        layout=new.layout,
        vois=new.vois,
        embedding=new.embedding,
        picture_features=of_pictures,
    )


def _vois(volume: SliceSource, slices: dict[int, LungSlice]) -> NDArray[np.float16]:
    """Resamples to the paper's 128 voxels a side. Each slice takes the mask of the nearest segmented one."""
    side = texture.SIDE
    known = np.array(list(slices))
    indices = np.linspace(known[0], known[-1], side if len(known) > 1 else 1).round().astype(int)
    distinct = np.unique(indices).tolist()
    greys = dict(zip(distinct, (resized(windowed(one), side, side) for one in volume.slices(distinct)), strict=True))
    masks = np.array([resized(lung_slice.lungs.whole, side, side) for lung_slice in slices.values()])
    nearest = np.abs(indices[:, None] - known).argmin(axis=1)
    return texture.voi_features(np.array([greys[index] for index in indices]), masks[nearest])
