"""Images and volumes, as the methods take them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, TypeAlias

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


@dataclass(frozen=True, eq=False)
class Volume:
    """Axial CT slices from head to foot, front of the patient at the top, her right on the left."""

    voxels: NDArray[np.int16] | NDArray[np.uint8]
    """Hounsfield units as int16, or a teaching file's windowed grey levels as uint8. Axes z, y, x."""
    spacing: tuple[float, float, float] | None = None
    """Millimetres a voxel along z, y and x."""
