"""Images and volumes, as the methods take them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Protocol, TypeAlias

from likecase.cases.common import ImageType

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Picture: TypeAlias = Annotated["NDArray[np.uint8]", "grey pixels, ready to be shown"]


@dataclass(frozen=True, eq=False)
class Image:
    """A normalised grey image: dense tissue is bright and padding is 0."""

    pixels: NDArray[np.uint8]
    spacing: tuple[float, float] | None = None
    """Millimetres a pixel along x and y."""
    image_type: ImageType = ""


@dataclass(frozen=True, eq=False)
class Volume:
    """Axial CT slices from head to foot, front of the patient at the top, her right on the left."""

    voxels: NDArray[np.int16] | NDArray[np.uint8]
    """Hounsfield units as int16, or a teaching file's windowed grey levels as uint8. Axes z, y, x."""
    spacing: tuple[float, float, float] | None = None
    """Millimetres a voxel along z, y and x."""
    top: float = 0
    """Where the first slice lies, in millimetres towards the head."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.voxels.shape

    def slices(self, indexes: Sequence[int]) -> Iterable[NDArray[Any]]:
        return (self.voxels[index] for index in indexes)


class SliceSource(Protocol):
    """A `Volume`, or one whose slices are read only when they are asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def spacing(self) -> tuple[float, float, float] | None: ...

    @property
    def top(self) -> float: ...

    def slices(self, indexes: Sequence[int]) -> Iterable[NDArray[Any]]:
        """The slices at these ascending indexes."""
        ...
